//! An append-only file of checksummed frames: length, CRC-32, payload.
//!
//! A kill or a full disk can only tear the last frame. Readers stop before it, and the next writer cuts it off. No
//! checksum covers a frame's length, so a frame that seems to run past the end of the file is examined before it is
//! taken for a torn one.

use std::io::{BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use fs_err::File;

use crate::Error;
use crate::size::MAX_PIECE_BYTES;

const HEADER_BYTES: usize = 8;
/// How far past a doubtful header to look for a whole frame. Each paid result is a small frame of its own.
const SEARCHED_BYTES: usize = 128 << 10;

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
        if payload.len() as u64 > MAX_PIECE_BYTES {
            let (path, most) = (file.path().display(), MAX_PIECE_BYTES >> 20);
            let message = format!("{path} takes at most {most} MiB for one row; have the app and scorers return less");
            return Err(std::io::Error::other(message));
        }
        header[..4].copy_from_slice(&(payload.len() as u32).to_le_bytes());
        header[4..].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
        file.write_all(&self.0)?;
        self.0.truncate(HEADER_BYTES);
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Header {
    length: u32,
    checksum: u32,
}

impl Header {
    fn parse(bytes: [u8; HEADER_BYTES]) -> Self {
        let both = u64::from_le_bytes(bytes);
        Self { length: both as u32, checksum: (both >> 32) as u32 }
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
        let mut header = [0; HEADER_BYTES];
        self.file.read_exact(&mut header)?;
        let header = Header::parse(header);
        let length = u64::from(header.length);
        if length == 0 || start + length > self.file_len {
            self.check_is_torn(header, self.file_len - start)?;
            self.file_len = self.end;
            return Ok(None);
        }
        if length > MAX_PIECE_BYTES {
            return Err(self.damage("wrong length"));
        }
        self.payload.resize(length as usize, 0);
        self.file.read_exact(&mut self.payload)?;
        if crc32fast::hash(&self.payload) != header.checksum {
            return Err(self.damage("wrong checksum"));
        }
        self.end = start + length;
        Ok(Some((start, &self.payload)))
    }

    /// Checks that `header` and the `rest_bytes` after it are what an unfinished write leaves.
    fn check_is_torn(&mut self, header: Header, rest_bytes: u64) -> Result<(), Error> {
        if rest_bytes > MAX_PIECE_BYTES {
            return Err(self.damage("wrong length"));
        }
        let mut rest = Vec::with_capacity(rest_bytes as usize);
        self.file.by_ref().take(rest_bytes).read_to_end(&mut rest)?;
        let is_torn = if header.length == 0 {
            // After a power cut, a file may end in zeros.
            header.checksum == 0 && rest.iter().all(|byte| *byte == 0)
        } else {
            !starts_with_own_payload(&rest, header) && !holds_whole_frame(&rest)
        };
        if is_torn { Ok(()) } else { Err(self.damage("wrong length")) }
    }

    fn damage(&self, what: &str) -> Error {
        Error::damaged(self.file.get_ref().path(), format!("{what} at byte {}", self.end))
    }
}

/// Whether the checksum in `header` fits all of `rest`, or as much as the length says with one of its bytes changed.
fn starts_with_own_payload(rest: &[u8], header: Header) -> bool {
    let mut lengths = vec![rest.len()];
    for shift in [0, 8, 16, 24] {
        lengths.extend((1..=255).map(|change| (header.length ^ (change << shift)) as usize));
    }
    lengths.retain(|length| (1..=rest.len()).contains(length));
    lengths.sort_unstable();

    let mut hasher = crc32fast::Hasher::new();
    let mut hashed = 0;
    for length in lengths {
        hasher.update(&rest[hashed..length]);
        hashed = length;
        if hasher.clone().finalize() == header.checksum {
            return true;
        }
    }
    false
}

/// Whether a whole frame lies in the first part of `rest`. Nothing is ever written after a torn one.
fn holds_whole_frame(rest: &[u8]) -> bool {
    let searched = &rest[..rest.len().min(SEARCHED_BYTES)];
    (0..searched.len()).any(|start| starts_with_frame(&searched[start..]))
}

fn starts_with_frame(bytes: &[u8]) -> bool {
    let Some((header, rest)) = bytes.split_first_chunk() else { return false };
    let header = Header::parse(*header);
    let payload = rest.get(..header.length as usize).unwrap_or_default();
    !payload.is_empty() && crc32fast::hash(payload) == header.checksum
}
