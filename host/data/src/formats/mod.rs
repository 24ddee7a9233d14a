//! Each file format as a stream of records.

mod arrow;
mod delimited;
mod documents;
mod export_file;
mod json;
mod otlp_file;
mod sheet;
mod source;
mod spill;
mod text;
mod values;
mod xlsx;
mod yaml;

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use flate2::read::MultiGzDecoder;
use fs_err::File;
use source::Source;
pub use source::{Extent, Layout, Records};
use text::text;

use crate::mapper::Picks;
use crate::{Error, Origin};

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

pub fn open(origin: Origin, picks: &Picks) -> Result<(Source, Option<Stamp>), Error> {
    let source = match origin {
        Origin::Path(path) => return open_file(&path, picks),
        Origin::Stdin => json::open(text(io::stdin()), false, picks)?,
        Origin::Stream { reader, .. } => json::open(text(reader), false, picks)?,
        Origin::Arrow(batches) => arrow::open(batches),
    };
    Ok((source, None))
}

fn open_file(path: &Path, picks: &Picks) -> Result<(Source, Option<Stamp>), Error> {
    if path.is_dir() {
        return Err(Error::new("this is a folder; name a dataset file in it"));
    }
    let file = File::open(path)?;
    let stamp = Stamp::of(&file)?;
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let (name, is_gzip) = name.strip_suffix(".gz").map_or((name.as_str(), false), |inner| (inner, true));
    let read = Arc::new(AtomicU64::new(0));
    let as_text = |file| {
        let counted = Counted { file, read: read.clone() };
        if is_gzip { text(MultiGzDecoder::new(counted)) } else { text(counted) }
    };
    let mut source = match name.rsplit_once('.').map_or("", |(_, extension)| extension) {
        "parquet" | "pq" => arrow::open_parquet(file)?,
        "xlsx" | "xlsm" => xlsx::open(file, picks)?,
        "csv" => delimited::open(as_text(file), b',', picks)?,
        "tsv" | "tab" => delimited::open(as_text(file), b'\t', picks)?,
        "yaml" | "yml" => yaml::open(as_text(file), picks)?,
        extension => json::open(as_text(file), extension == "json", picks)?,
    };
    if let (Extent::Unknown, Some(stamp)) = (&source.extent, &stamp) {
        source.extent = Extent::Bytes { read, total: stamp.state.0 };
    }
    Ok((source, stamp))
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
