//! Each file format as a stream of records.

pub mod arrow;
mod delimited;
mod documents;
mod json;
mod sheet;
mod xlsx;
mod yaml;

use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use fs_err::File;

use crate::mapper::Picks;
use crate::record::Record;
use crate::{Error, Origin};

pub type Records = Box<dyn Iterator<Item = Result<Record, Error>> + Send>;
type Text = BufReader<Box<dyn Read + Send>>;

/// An opened dataset.
pub struct Source {
    pub records: Records,
    pub extent: Extent,
    pub layout: Layout,
}

/// What a format knows about its records before any is parsed.
#[derive(Clone, Default)]
pub struct Layout {
    /// The columns, if every record has the same.
    pub header: Vec<String>,
    /// Whether a null stands for a missing key, because the format cannot leave one out.
    pub pads_with_null: bool,
    /// What was passed over on the way to the records.
    pub notes: Vec<String>,
}

/// How much there is to read.
pub enum Extent {
    Unknown,
    Rows(u64),
    Bytes { read: Arc<AtomicU64>, total: u64 },
}

impl Extent {
    pub fn share_read(&self) -> Option<f64> {
        let Self::Bytes { read, total } = self else { return None };
        Some(read.load(Ordering::Relaxed) as f64 / *total as f64)
    }
}

impl Source {
    fn streaming(records: impl Iterator<Item = Result<Record, Error>> + Send + 'static, layout: Layout) -> Self {
        Self { records: Box::new(records), extent: Extent::Unknown, layout }
    }

    fn in_memory(records: Vec<Record>, layout: Layout) -> Self {
        Self { extent: Extent::Rows(records.len() as u64), records: Box::new(records.into_iter().map(Ok)), layout }
    }
}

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

/// Honours a byte order mark. UTF-8 passes through unchecked, as the workers check it.
fn text(bytes: impl Read + Send + 'static) -> Text {
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    BufReader::with_capacity(128 << 10, Box::new(decoded))
}

/// The first `bytes` bytes or so, and the text again from its start.
fn peek(mut text: Text, bytes: u64) -> io::Result<(Vec<u8>, Text)> {
    let mut start = Vec::new();
    text.by_ref().take(bytes).read_to_end(&mut start)?;
    let capacity = text.capacity();
    let whole = io::Cursor::new(start.clone()).chain(text);
    Ok((start, BufReader::with_capacity(capacity, Box::new(whole))))
}

fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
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
