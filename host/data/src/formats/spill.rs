//! Sorts the pieces of a file into their traces on disk, so that memory holds only a few words for each trace.

use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use indexmap::IndexMap;
use tempfile::SpooledTempFile;
use xxhash_rust::xxh3::xxh3_128;

use crate::{Error, MAX_ROW_BYTES};

/// A file up to this size needs no temporary folder.
const IN_MEMORY_BYTES: usize = 4 << 20;
/// Before each piece: where the trace's previous piece is, and its own kind.
const HEADER_BYTES: usize = 13;

/// Where a piece is, with its header. A length of zero stands for none.
#[derive(Clone, Copy, Default)]
struct Extent {
    start: u64,
    length: u32,
}

struct Group {
    /// The pieces of a trace are chained from the last to the first.
    last: Extent,
    is_row: bool,
}

/// Part of a trace. Its `kind` is the caller's to define.
pub struct Piece {
    pub kind: u8,
    pub json: String,
}

pub struct Spill {
    file: BufWriter<SpooledTempFile>,
    written: u64,
    /// By the hash of the trace's id, in the order of their first pieces.
    groups: IndexMap<u128, Group>,
}

impl Spill {
    pub fn new() -> Self {
        let file = BufWriter::with_capacity(128 << 10, SpooledTempFile::new(IN_MEMORY_BYTES));
        Self { file, written: 0, groups: IndexMap::new() }
    }

    /// The number of the trace with this id. It becomes a row only if some caller says that it `is_row`.
    pub fn trace(&mut self, id: &str, is_row: bool) -> usize {
        let entry = self.groups.entry(xxh3_128(id.as_bytes()));
        let number = entry.index();
        entry.or_insert(Group { last: Extent::default(), is_row }).is_row |= is_row;
        number
    }

    pub fn add(&mut self, trace: usize, kind: u8, json: &str) -> Result<(), Error> {
        let length = u32::try_from(HEADER_BYTES + json.len()).map_err(|_| Error::too_large())?;
        let previous = std::mem::replace(&mut self.groups[trace].last, Extent { start: self.written, length });
        for bytes in [&previous.start.to_le_bytes()[..], &previous.length.to_le_bytes(), &[kind], json.as_bytes()] {
            self.file.write_all(bytes).map_err(unusable)?;
        }
        self.written += u64::from(length);
        Ok(())
    }

    /// The number of rows, and the pieces of each in the order in which they were added.
    pub fn into_traces(self) -> Result<(u64, impl Iterator<Item = Result<Vec<Piece>, Error>> + Send), Error> {
        let mut file = self.file.into_inner().map_err(|error| unusable(error.into_error()))?;
        let ends: Vec<Extent> =
            self.groups.into_values().filter(|group| group.is_row).map(|group| group.last).collect();
        Ok((ends.len() as u64, ends.into_iter().map(move |last| read_chain(&mut file, last))))
    }
}

fn read_chain(file: &mut SpooledTempFile, mut next: Extent) -> Result<Vec<Piece>, Error> {
    let (mut pieces, mut total) = (Vec::new(), 0);
    while next.length > 0 {
        total += next.length as usize;
        if total > MAX_ROW_BYTES {
            let limit = MAX_ROW_BYTES >> 20;
            return Err(Error::new(format!("the trace is larger than the limit of {limit} MiB; leave it out")));
        }
        let mut bytes = vec![0; next.length as usize];
        file.seek(SeekFrom::Start(next.start)).and_then(|_| file.read_exact(&mut bytes)).map_err(unusable)?;
        next.start = u64::from_le_bytes(bytes[..8].try_into().expect("these are 8 bytes"));
        next.length = u32::from_le_bytes(bytes[8..12].try_into().expect("these are 4 bytes"));
        let kind = bytes[12];
        bytes.drain(..HEADER_BYTES);
        pieces.push(Piece { kind, json: String::from_utf8(bytes).map_err(|_| Error::not_utf8())? });
    }
    pieces.reverse();
    Ok(pieces)
}

fn unusable(error: io::Error) -> Error {
    let fix = "set TMPDIR to a folder with room for a copy of it";
    io::Error::new(error.kind(), format!("cannot sort the file's spans in a temporary file ({error}); {fix}")).into()
}
