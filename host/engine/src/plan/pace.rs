//! How hard one process works at a run. No result depends on it.

use anyhow::{Result, ensure};
use scorebox_model::RunSettings;

const DEFAULT_CONCURRENCY: usize = 16;
const MAX_THREADS_OR_CALLS: usize = 4096;
/// Idle workers spin, so that thousands of them take minutes over one row.
const MAX_THREADS_PER_CORE: usize = 4;

#[derive(Clone, Copy)]
pub struct Pace {
    pub jobs: usize,
    pub concurrency: usize,
    /// Whether the calls that ended in an error are made again.
    pub retry_errors: bool,
}

impl Pace {
    pub fn new(jobs: Option<usize>, settings: &RunSettings) -> Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let jobs = jobs.unwrap_or(cores);
        let concurrency = settings.concurrency.unwrap_or(DEFAULT_CONCURRENCY);
        for (name, value) in [("jobs", jobs), ("concurrency", concurrency)] {
            ensure!((1..=MAX_THREADS_OR_CALLS).contains(&value), "`{name}` must be from 1 to {MAX_THREADS_OR_CALLS}");
        }
        Ok(Self { jobs: jobs.min(cores * MAX_THREADS_PER_CORE), concurrency, retry_errors: false })
    }
}
