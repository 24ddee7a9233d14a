//! A folder may come from anyone, so the memory that reading it takes must be in proportion to what it holds.
//!
//! A few numbers in a manifest multiply to billions of calls, and a sparse file has any length for nothing. So a claim
//! is measured against the bytes that have a checksum.

use std::io::Read;
use std::path::Path;

use scorebox_model::text::grouped;

use crate::log::Frames;
use crate::{Error, RESULTS, ROW_KEYS, Run, TagColumn};

/// The most that is read at once: a frame, a chunk of rows or a file. A row has at most 64 MiB, which JSON may double.
pub const MAX_PIECE_BYTES: u64 = 256 << 20;
/// Any run may have this many calls.
const FREE_CALLS: u64 = 2_000_000;
/// A result takes over ten bytes, so a run that has made a fortieth of its calls always opens.
const CALLS_PER_BYTE: u64 = 4;
/// The least that a row takes in `rows.log`.
const KEY_BYTES: u64 = 11;
/// Any run may have this many pairs of a feedback and a slice.
const FREE_SLICED_METRICS: u64 = 200_000;
/// Any manifest may have this many values.
const FREE_JSON_VALUES: usize = 500_000;
/// The least that a value takes in indented JSON.
const BYTES_PER_JSON_VALUE: usize = 8;

/// The whole file at `path`.
pub fn read_file(path: &Path) -> Result<Vec<u8>, Error> {
    let file = fs_err::File::open(path)?;
    let length = file.metadata()?.len();
    check_file(path, length)?;
    let mut bytes = Vec::with_capacity(length as usize);
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Refuses a file of `length` bytes that is too large to be read whole.
pub fn check_file(path: &Path, length: u64) -> Result<(), Error> {
    // A plugin has at most half of this.
    const MOST: u64 = MAX_PIECE_BYTES / 2;
    if length > MOST {
        return Err(Error::damaged(path, format!("it is larger than {} MiB", MOST >> 20)));
    }
    Ok(())
}

/// Refuses JSON that is packed with empty values, each of which takes over a hundred bytes once it is parsed.
pub fn check_json(path: &Path, text: &[u8]) -> Result<(), Error> {
    let values = text.iter().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count();
    if values > FREE_JSON_VALUES.max(text.len() / BYTES_PER_JSON_VALUE) {
        return Err(Error::damaged(path, format!("it has {} values", grouped(values as u64))));
    }
    Ok(())
}

/// Refuses a run that claims far more calls than it has made. Reading takes memory for each, made or not.
pub fn check_calls(run: &Run) -> Result<(), Error> {
    let manifest = run.manifest();
    let calls_per_row = u64::from(manifest.repeat) * manifest.steps().count().max(1) as u64;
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
pub fn check_slices(run: &Run, tags: &[TagColumn]) -> Result<(), Error> {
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
