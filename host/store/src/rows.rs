//! A run's rows: `rows.jsonl` has their text, and `rows.log` a frame of keys for each chunk.
//!
//! A row counts as stored once its frame is. The frames also fix the chunk boundaries for every later pass.

use std::borrow::Cow;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use fs_err::File;
use indexmap::IndexSet;
use scorebox_model::{Fields, Row};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::log::{Frame, Frames};
use crate::size::MAX_PIECE_BYTES;
use crate::{Error, ROW_KEYS, ROWS};

/// What statistics need of a row, so that they never parse `rows.jsonl`.
#[derive(Serialize, Deserialize)]
pub(crate) struct RowKey<'a> {
    pub line_bytes: u64,
    id: Option<[u8; 8]>,
    inputs: [u8; 8],
    /// A JSON object, or nothing.
    tags: &'a [u8],
}

/// Rows that are stored together, and that share an instance of each pure scorer.
#[derive(Debug, Default)]
pub struct Chunk {
    pub(crate) text: Vec<u8>,
    pub(crate) keys: Frame,
    /// For each row, a hash of what it asks and expects.
    pub(crate) cases: Vec<u64>,
}

impl Chunk {
    /// An empty chunk with room for `bytes` of rows.
    pub fn with_capacity(bytes: usize) -> Self {
        // A trace's row repeats its inputs and outputs, and outgrowing the buffer would copy all of it.
        Self { text: Vec::with_capacity(bytes + bytes / 4), ..Self::default() }
    }

    /// Adds a row.
    pub fn push(&mut self, row: &Row<'_>) {
        let start = self.text.len();
        let tags = row.write_line(&mut self.text);
        let id = row.id_hash();
        let inputs = row.inputs_hash();
        self.keys.push(&RowKey {
            line_bytes: (self.text.len() - start) as u64,
            id: id.map(u64::to_le_bytes),
            inputs: inputs.to_le_bytes(),
            tags: &self.text[tags],
        });
        let texts = row.expectations.iter().flat_map(|(name, value)| [name, value.get()]);
        let identity = inputs ^ id.unwrap_or(0).rotate_left(32);
        self.cases.push(texts.fold(identity, |hash, text| xxh3_64_with_seed(text.as_bytes(), hash)));
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.cases.len()
    }

    /// The rows as JSON Lines.
    pub fn text(&self) -> &[u8] {
        &self.text
    }
}

/// Where a stored chunk lies.
#[derive(Clone, Debug)]
pub struct StoredChunk {
    /// Its rows' places in the dataset.
    pub rows: Range<usize>,
    bytes: Range<u64>,
}

/// The chunks of a run, in order.
#[derive(Debug, Default)]
pub struct Chunks {
    rows_path: PathBuf,
    /// Each stored chunk.
    pub list: Vec<StoredChunk>,
    pub(crate) log_bytes: u64,
}

impl Chunks {
    /// Reads the key log of the run in `folder`, passing each key to `visit`.
    pub(crate) fn scan(folder: &Path, mut visit: impl FnMut(&RowKey<'_>)) -> Result<Self, Error> {
        let path = folder.join(ROW_KEYS);
        let mut frames = Frames::open(&path, 0)?;
        let mut chunks = Self { rows_path: folder.join(ROWS), ..Self::default() };
        // Text is written before its keys, so this is read after the log's length.
        let text_bytes = fs_err::metadata(&chunks.rows_path)?.len();
        while let Some((start, mut payload)) = frames.next()? {
            chunks.log_bytes = start + payload.len() as u64;
            let (mut row, mut byte) = (chunks.rows(), chunks.text_bytes());
            while !payload.is_empty() {
                let key: RowKey<'_>;
                (key, payload) = postcard::take_from_bytes(payload).map_err(|cause| Error::damaged(&path, cause))?;
                row += 1;
                byte = byte.saturating_add(key.line_bytes);
                if byte > text_bytes {
                    return Err(Error::damaged(&chunks.rows_path, format!("it ends within row {}", row - 1)));
                }
                visit(&key);
            }
            if byte - chunks.text_bytes() > MAX_PIECE_BYTES {
                return Err(Error::damaged(&path, format!("row {} is longer than any row can be", row - 1)));
            }
            chunks.list.push(StoredChunk { rows: chunks.rows()..row, bytes: chunks.text_bytes()..byte });
        }
        Ok(chunks)
    }

    /// The number of stored rows.
    pub fn rows(&self) -> usize {
        self.list.last().map_or(0, |chunk| chunk.rows.end)
    }

    pub(crate) fn text_bytes(&self) -> u64 {
        self.list.last().map_or(0, |chunk| chunk.bytes.end)
    }

    /// The JSON Lines of `chunk`, to pass to [`Chunks::parse`].
    pub fn read(&self, chunk: &StoredChunk) -> Result<String, Error> {
        let mut file = File::open(&self.rows_path)?;
        file.seek(SeekFrom::Start(chunk.bytes.start))?;
        let mut bytes = vec![0; (chunk.bytes.end - chunk.bytes.start) as usize];
        file.read_exact(&mut bytes)?;
        String::from_utf8(bytes).map_err(|cause| Error::damaged(&self.rows_path, cause))
    }

    /// Each row of `chunk` with its place in the dataset, given the chunk's `text`.
    pub fn parse<'t>(
        &self,
        chunk: &StoredChunk,
        text: &'t str,
    ) -> impl Iterator<Item = Result<(usize, Row<'t>), Error>> {
        let mut lines = text.lines();
        chunk.rows.clone().map(move |row| Ok((row, parse_row(&self.rows_path, row, lines.next().unwrap_or(""))?)))
    }
}

pub(crate) fn parse_row<'t>(path: &Path, row: usize, line: &'t str) -> Result<Row<'t>, Error> {
    Row::parse(line).map_err(|cause| Error::damaged(path, format!("row {row}: {cause}")))
}

/// What identifies each row across runs, by its place in the dataset.
#[derive(Debug, Default)]
pub struct RowKeys {
    /// The hash of its id, where it has one.
    pub ids: Vec<Option<u64>>,
    /// The hash of its inputs.
    pub inputs: Vec<u64>,
}

impl RowKeys {
    pub(crate) fn read(folder: &Path) -> Result<Self, Error> {
        let mut keys = Self::default();
        Chunks::scan(folder, |key| {
            keys.ids.push(key.id.map(u64::from_le_bytes));
            keys.inputs.push(u64::from_le_bytes(key.inputs));
        })?;
        Ok(keys)
    }
}

/// One tag's label on every row.
#[derive(Debug)]
pub struct TagColumn {
    /// The tag.
    pub tag: String,
    /// Its distinct values as text, in order of appearance.
    pub labels: IndexSet<String>,
    /// For each row, a position in `labels`.
    pub rows: Vec<u32>,
}

impl TagColumn {
    /// The label of the rows that lack the tag, so that slices add up to the run.
    pub const UNTAGGED: &str = "(none)";

    pub(crate) fn read(folder: &Path, tags: &[String]) -> Result<Vec<Self>, Error> {
        let empty = |tag: &String| Self { tag: tag.clone(), labels: IndexSet::new(), rows: Vec::new() };
        let mut columns: Vec<Self> = tags.iter().map(empty).collect();
        if columns.is_empty() {
            return Ok(columns);
        }
        Chunks::scan(folder, |key| {
            let fields: Fields<'_> = serde_json::from_slice(key.tags).unwrap_or_default();
            for column in &mut columns {
                let value = fields.get(&column.tag).filter(|value| !value.is_null());
                let label = value.map_or(Cow::Borrowed(Self::UNTAGGED), |value| value.to_text());
                let known = column.labels.get_index_of(label.as_ref());
                let position = known.unwrap_or_else(|| column.labels.insert_full(label.into_owned()).0);
                column.rows.push(position as u32);
            }
        })?;
        Ok(columns)
    }
}
