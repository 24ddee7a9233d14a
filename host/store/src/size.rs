//! A folder may come from anyone, so the memory that reading it takes must be in proportion to what it holds.

use std::io::Read;
use std::path::Path;

use scorebox_model::text::grouped;

use crate::Error;

/// The most that is read at once: a frame, a chunk of rows or a file. A row has at most 64 MiB, which JSON may double.
pub const MAX_PIECE_BYTES: u64 = 256 << 20;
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
    // The largest plugin.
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
