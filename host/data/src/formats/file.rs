//! Opens one file, in the format that its name gives.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use flate2::read::MultiGzDecoder;
use fs_err::File;

use super::kind::{Compression, Kind};
use super::source::{Extent, Records, Source};
use super::text::{Text, text};
use super::{arrow, delimited, json, span_table, workbook, yaml};
use crate::Error;
use crate::mapper::Picks;

/// The size and age that a file had when it was opened.
pub struct Stamp {
    file: File,
    state: (u64, Option<SystemTime>),
}

impl Stamp {
    /// Nothing for a pipe.
    fn of(file: &File) -> io::Result<Option<Self>> {
        let metadata = file.metadata()?;
        let state = (metadata.len(), metadata.modified().ok());
        metadata.is_file().then(|| Ok(Self { file: file.try_clone()?, state })).transpose()
    }

    pub fn is_stale(&self) -> bool {
        self.file.metadata().is_ok_and(|now| (now.len(), now.modified().ok()) != self.state)
    }
}

pub fn open(path: &Path, picks: &Picks) -> Result<(Source, Option<Stamp>), Error> {
    let file = File::open(path)?;
    let stamp = Stamp::of(&file)?;
    let read = Arc::new(AtomicU64::new(0));
    let as_text = |file| unpacked(Counted { file, read: read.clone() }, Compression::of(path));
    let source = match Kind::of(path).unwrap_or(Kind::JsonLines) {
        Kind::Parquet => arrow::open_parquet(file)?,
        Kind::Arrow => arrow::open_ipc(file)?,
        Kind::Xlsx => workbook::open_xlsx(file, picks)?,
        Kind::Xls => workbook::open_xls(file, picks)?,
        Kind::Ods => workbook::open_ods(file, picks)?,
        Kind::Csv => delimited::open(as_text(file)?, b',', picks)?,
        Kind::Tsv => delimited::open(as_text(file)?, b'\t', picks)?,
        Kind::Yaml => yaml::open(as_text(file)?, picks)?,
        kind @ (Kind::Json | Kind::JsonLines) => json::open(as_text(file)?, kind == Kind::Json, picks)?,
    };
    let mut source = span_table::unpack(source, picks)?;
    if let (Extent::Unknown, Some(stamp)) = (&source.extent, &stamp)
        && read.load(Ordering::Relaxed) > 0
    {
        source.extent = Extent::Bytes { read, total: stamp.state.0 };
    }
    Ok((source, stamp))
}

/// The lines or values of a JSON file, before any is taken for a row.
pub fn json_records(path: &Path) -> Result<Records, Error> {
    let file = File::open(path)?;
    let stamp = Stamp::of(&file)?;
    let text = unpacked(Counted { file, read: Arc::default() }, Compression::of(path))?;
    let records = json::records(text, Kind::of(path) == Some(Kind::Json))?;
    let change = stamp.into_iter().filter(Stamp::is_stale).map(|_| Err(Error::changed()));
    Ok(Box::new(records.chain(change)))
}

fn unpacked(bytes: Counted, compression: Option<Compression>) -> io::Result<Text> {
    Ok(match compression {
        Some(Compression::Gzip) => text(MultiGzDecoder::new(bytes)),
        Some(Compression::Zstandard) => text(zstd::Decoder::new(bytes)?),
        None => text(bytes),
    })
}

struct Counted {
    file: File,
    read: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.read.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}
