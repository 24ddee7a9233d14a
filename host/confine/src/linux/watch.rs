//! The limits that the kernel cannot keep for one process: its threads, all of its memory, and all of its files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use walkdir::WalkDir;

use crate::Stop;

pub const INTERVAL: Duration = Duration::from_millis(10);
pub const MAX_SCRATCH_BYTES: u64 = 256 << 20;
const MAX_SCRATCH_FILES: usize = 5000;
const MAX_THREADS: u64 = 256;
/// Counting files takes longer than reading a status.
const FILES_INTERVAL: Duration = Duration::from_millis(100);

pub struct Watch {
    process: u32,
    memory_bytes: u64,
    /// How many files its folder had at the start.
    first_files: usize,
    pub peak_memory: u64,
    status_read: Instant,
    files_counted: Instant,
    first_thread_ended: Option<Instant>,
}

impl Watch {
    pub fn new(process: u32, memory_bytes: u64, first_files: usize) -> Self {
        let now = Instant::now();
        Self {
            process,
            memory_bytes,
            first_files,
            peak_memory: 0,
            status_read: now,
            files_counted: now,
            first_thread_ended: None,
        }
    }

    /// Does those checks whose time has come.
    pub fn check(&mut self, scratch: &Path) -> Result<(), Stop> {
        if self.status_read.elapsed() >= INTERVAL {
            self.status_read = Instant::now();
            self.check_status()?;
        }
        if self.files_counted.elapsed() >= FILES_INTERVAL {
            self.check_files(scratch)?;
            self.files_counted = Instant::now();
        }
        Ok(())
    }

    fn check_status(&mut self) -> Result<(), Stop> {
        let unwatched = |cause| Stop::Ended(format!("cannot be watched: {cause}"));
        let status = fs::read(format!("/proc/{}/status", self.process)).map_err(unwatched)?;
        // The process chooses the name that stands in there.
        let status = String::from_utf8_lossy(&status);
        let field = |name: &str| {
            let line = status.lines().find_map(|line| line.strip_prefix(name));
            line.and_then(|line| line.split_whitespace().next()?.parse::<u64>().ok())
        };
        let threads = field("Threads:").unwrap_or(0);
        if threads > MAX_THREADS {
            return Err(Stop::Holds(format!("{MAX_THREADS} threads")));
        }
        let Some(private) = field("RssAnon:") else {
            // Its first thread has ended, and with it the account of its memory. The others may take a moment to follow.
            let ended = *self.first_thread_ended.get_or_insert_with(Instant::now);
            let runs_on = threads > 1 && ended.elapsed() > FILES_INTERVAL;
            return if runs_on { Err(Stop::Ended("ended its main thread".into())) } else { Ok(()) };
        };
        let others: u64 = ["RssShmem:", "VmSwap:", "VmPTE:"].into_iter().filter_map(field).sum();
        let memory = (private + others) << 10;
        self.peak_memory = self.peak_memory.max(memory);
        if memory > self.memory_bytes { Err(Stop::Memory) } else { Ok(()) }
    }

    fn check_files(&self, scratch: &Path) -> Result<(), Stop> {
        let too_many = || Stop::Holds(format!("{} MiB or {MAX_SCRATCH_FILES} files", MAX_SCRATCH_BYTES >> 20));
        let mut bytes = 0;
        for (count, entry) in WalkDir::new(scratch).into_iter().enumerate() {
            match entry.and_then(|entry| entry.metadata()) {
                Ok(metadata) => bytes += metadata.blocks() * 512,
                Err(error) if error.io_error().is_some_and(|error| error.kind() == std::io::ErrorKind::NotFound) => {}
                // Such as a path too long to follow, below which anything could lie.
                Err(_) => return Err(too_many()),
            }
            if count > self.first_files + MAX_SCRATCH_FILES {
                return Err(too_many());
            }
        }
        // A file that is open takes room even when it has no name.
        let open_files = fs::read_dir(format!("/proc/{}/fd", self.process)).into_iter().flatten().flatten();
        for metadata in open_files.filter_map(|entry| fs::metadata(entry.path()).ok()) {
            if metadata.nlink() == 0 {
                bytes += metadata.blocks() * 512;
            }
        }
        if bytes > MAX_SCRATCH_BYTES { Err(too_many()) } else { Ok(()) }
    }
}
