//! A few numbers in a manifest multiply to billions of calls, and a sparse file has any length for nothing. So a claim
//! is measured against the bytes that have a checksum.

use scorebox_model::text::grouped;

use crate::log::Frames;
use crate::{Error, RESULTS, ROW_KEYS, Run, TagColumn};

/// Any run may have this many calls.
const FREE_CALLS: u64 = 2_000_000;
/// A result takes over ten bytes, so a run that has made a fortieth of its calls always opens.
const CALLS_PER_BYTE: u64 = 4;
/// The least that a row takes in `rows.log`.
const KEY_BYTES: u64 = 11;
/// Any run may have this many pairs of a feedback and a slice.
const FREE_SLICED_METRICS: u64 = 200_000;

/// Refuses a run that claims far more calls than it has made. Reading takes memory for each, made or not.
pub fn check_calls(run: &Run) -> Result<(), Error> {
    let manifest = run.manifest();
    let calls_per_row = u64::from(manifest.repeat) * manifest.steps_with_results().count().max(1) as u64;
    // A row's label in a slice takes about as much.
    let claims_per_row = calls_per_row + manifest.slices.len() as u64;
    if run.is_being_written || claims_per_row <= KEY_BYTES * CALLS_PER_BYTE {
        return Ok(());
    }
    let rows = run.chunks()?.rows();
    manifest.slots(rows)?;
    let claims = rows as u64 * claims_per_row;
    if claims <= FREE_CALLS {
        return Ok(());
    }
    let stored_bytes = checksummed_bytes(run, ROW_KEYS)? + checksummed_bytes(run, RESULTS)?;
    if claims > FREE_CALLS + stored_bytes * CALLS_PER_BYTE {
        return Err(hollow(run, format!("{} calls and slice labels", grouped(claims))));
    }
    Ok(())
}

/// Refuses a run that claims far more metrics of the slices in `tags` than it has results.
fn check_slices(run: &Run, tags: &[TagColumn]) -> Result<(), Error> {
    let names: usize = run.manifest().scorers.iter().map(|step| step.plan.feedback.len().max(1)).sum();
    let slices: usize = tags.iter().map(|tag| tag.labels.len()).sum();
    let metrics = names as u64 * slices as u64;
    if run.is_being_written || metrics <= FREE_SLICED_METRICS {
        return Ok(());
    }
    if metrics > FREE_SLICED_METRICS + checksummed_bytes(run, RESULTS)? {
        return Err(hollow(run, format!("{} metrics (feedback names × slices)", grouped(metrics))));
    }
    Ok(())
}

fn checksummed_bytes(run: &Run, log: &str) -> Result<u64, Error> {
    let mut frames = Frames::open(&run.folder().join(log), 0)?;
    while frames.next()?.is_some() {}
    Ok(frames.end)
}

fn hollow(run: &Run, claim: String) -> Error {
    Error::Hollow { path: run.folder().to_owned(), claim }
}

impl Run {
    /// The label of each row under each of `tags`.
    pub fn tag_columns(&self, tags: &[String]) -> Result<Vec<TagColumn>, Error> {
        let columns = TagColumn::read(&self.folder, tags)?;
        check_slices(self, &columns)?;
        Ok(columns)
    }
}
