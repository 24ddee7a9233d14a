//! An append-only file of checksummed frames: length, CRC-32, payload.
//!
//! A kill or a full disk can only tear the last frame. Readers stop before it, and the next writer cuts it off.

use std::io::{BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use fs_err::File;

use crate::Error;

const HEADER_BYTES: usize = 8;

/// A frame being filled, with room for its header in front so that it is written in one call.
#[derive(Debug)]
pub struct Frame(pub Vec<u8>);

impl Default for Frame {
    fn default() -> Self {
        Self(vec![0; HEADER_BYTES])
    }
}

impl Frame {
    pub fn payload_len(&self) -> usize {
        self.0.len() - HEADER_BYTES
    }

    pub fn push<T: serde::Serialize>(&mut self, value: &T) {
        self.0 = postcard::to_extend(value, std::mem::take(&mut self.0)).expect("a vector has room");
    }

    /// Writes the frame and empties it.
    pub fn append_to(&mut self, file: &mut File) -> std::io::Result<()> {
        let (header, payload) = self.0.split_at_mut(HEADER_BYTES);
        header[..4].copy_from_slice(&u32::try_from(payload.len()).map_err(std::io::Error::other)?.to_le_bytes());
        header[4..].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
        file.write_all(&self.0)?;
        self.0.truncate(HEADER_BYTES);
        Ok(())
    }
}

/// Reads the frames that were whole when it was opened.
pub struct Frames {
    file: BufReader<File>,
    file_len: u64,
    /// Where the last whole frame ended.
    pub end: u64,
    payload: Vec<u8>,
}

impl Frames {
    pub fn open(path: &Path, start: u64) -> Result<Self, Error> {
        let mut file = File::open(path)?;
        let file_len = file.metadata()?.len();
        file.seek(SeekFrom::Start(start))?;
        Ok(Self { file: BufReader::with_capacity(1 << 16, file), file_len, end: start, payload: Vec::new() })
    }

    /// Another reader of the same frames, even if the file has grown since.
    pub fn reopen(&self) -> Result<Self, Error> {
        Ok(Self { file_len: self.file_len, ..Self::open(self.file.get_ref().path(), self.end)? })
    }

    /// The next payload and its place in the file.
    pub fn next(&mut self) -> Result<Option<(u64, &[u8])>, Error> {
        let start = self.end + HEADER_BYTES as u64;
        if start > self.file_len {
            return Ok(None);
        }
        let mut header = [[0; 4]; 2];
        self.file.read_exact(header.as_flattened_mut())?;
        let [length, checksum] = header.map(u32::from_le_bytes);
        // After a power cut, a file may end in zeros.
        if length == 0 || start + u64::from(length) > self.file_len {
            self.file_len = self.end;
            return Ok(None);
        }
        self.payload.resize(length as usize, 0);
        self.file.read_exact(&mut self.payload)?;
        if crc32fast::hash(&self.payload) != checksum {
            return Err(Error::damaged(self.file.get_ref().path(), format!("wrong checksum at byte {}", self.end)));
        }
        self.end = start + u64::from(length);
        Ok(Some((start, &self.payload)))
    }
}
