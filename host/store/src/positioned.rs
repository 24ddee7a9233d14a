use std::io::{BufReader, Read};
use std::path::Path;

use fs_err::File;

use crate::Error;
use crate::record::{LENGTH_BYTES, Record};

/// A buffered file that keeps its buffer across nearby seeks.
pub(crate) struct Positioned {
    pub file: BufReader<File>,
    position: u64,
    pub bytes: Vec<u8>,
}

impl Positioned {
    pub fn open(path: &Path) -> Result<Self, Error> {
        Ok(Self { file: BufReader::with_capacity(1 << 14, File::open(path)?), position: 0, bytes: Vec::new() })
    }

    pub fn fill(&mut self, start: u64, length: usize) -> Result<(), Error> {
        self.file.seek_relative(start as i64 - self.position as i64)?;
        self.bytes.resize(length, 0);
        self.file.read_exact(&mut self.bytes)?;
        self.position = start + length as u64;
        Ok(())
    }

    pub fn record(&mut self, offset: u64) -> Result<Record, Error> {
        self.fill(offset, LENGTH_BYTES)?;
        let length = u32::from_le_bytes(self.bytes[..].try_into().expect("four bytes were read"));
        self.fill(self.position, length as usize)?;
        postcard::from_bytes(&self.bytes).map_err(|cause| Error::damaged(self.file.get_ref().path(), cause))
    }
}
