//! Opens a dataset and hands out its records in batches.

use indexmap::IndexMap;

use crate::batch::Batch;
use crate::choose::{self, FirstRows};
use crate::error::Error;
use crate::formats::{self, Extent, Records, Source, Stamp};
use crate::mapper::{Mapper, Picks};
use crate::origin::Origin;
use crate::record::{Record, take};

/// How much of a dataset is read ahead to learn its columns.
pub(crate) const HEAD_ROWS: usize = 1_000;
const HEAD_BYTES: usize = 1 << 20;

/// Which rows of a dataset to read, and how.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// From a place in the row, such as `inputs.question`, to `COLUMN` or `COLUMN:json`.
    pub map: IndexMap<String, String>,
    /// Read only this many rows from the start, and the later turns of their conversations.
    pub limit: Option<u64>,
    /// Of the rows read, keep this many at random, in dataset order; more if that completes a conversation.
    pub sample: Option<u64>,
    /// Decides the sample.
    pub seed: u64,
}

/// Cuts a dataset into batches. Threads take turns at it, so it leaves all parsing to the [`Mapper`].
pub struct Reader {
    name: String,
    /// Records that were read ahead.
    head: std::vec::IntoIter<Record>,
    rest: Records,
    extent: Extent,
    limit: Option<u64>,
    delivered: u64,
    stamp: Option<Stamp>,
}

/// Opens a dataset, and reads enough of it to know its columns.
///
/// # Errors
///
/// If it cannot be read, has no rows, has a malformed row near its start, or lacks a column that `options` maps.
pub fn open(origin: Origin, options: &Options) -> Result<(Reader, Mapper), Error> {
    if options.limit == Some(0) || options.sample == Some(0) {
        return Err(Error::new("a limit or sample of 0 leaves no rows; ask for at least 1"));
    }
    let picks = Picks::new(&options.map)?;
    let name = match &origin {
        Origin::Path(path) => path.display().to_string(),
        Origin::Stdin => "standard input".to_owned(),
        Origin::Stream { name, .. } => name.clone(),
        Origin::Arrow(_) => "the table".to_owned(),
    };
    let (source, stamp) = formats::open(origin, &picks).map_err(|error| error.in_file(&name))?;
    let shards = source.layout.shards.clone();
    read_head(source, stamp, &name, picks, options).map_err(|error| error.in_shards(&shards).in_file(&name))
}

fn read_head(
    source: Source,
    stamp: Option<Stamp>,
    name: &str,
    picks: Picks,
    options: &Options,
) -> Result<(Reader, Mapper), Error> {
    let mut records: Records = Box::new(source.records.fuse());
    if let Some(limit) = options.limit.map(count) {
        let first = take(&mut records, HEAD_ROWS.min(limit), HEAD_BYTES)?;
        let mapper = Mapper::new(name, source.layout.clone(), picks.clone(), &first, false)?;
        records = Box::new(FirstRows::new(Box::new(first.into_iter().map(Ok).chain(records)), mapper, limit));
    }
    let mut rest = records.fuse().peekable();
    let mut head = take(&mut rest, HEAD_ROWS, HEAD_BYTES)?;
    if head.is_empty() {
        return Err(Error::new("the dataset is empty; it needs at least one row"));
    }
    let mut is_whole = rest.peek().is_none();
    let mapper = Mapper::new(name, source.layout, picks, &head, is_whole)?;
    if let Some(size) = options.sample {
        head = choose::sample(head.into_iter().map(Ok).chain(&mut rest), &mapper, count(size), options.seed)?;
        is_whole = true;
    }
    let extent = if is_whole { Extent::Rows(head.len() as u64) } else { source.extent };
    let (head, rest) = (head.into_iter(), Box::new(rest));
    Ok((Reader { name: name.to_owned(), head, rest, extent, limit: options.limit, delivered: 0, stamp }, mapper))
}

fn count(rows: u64) -> usize {
    usize::try_from(rows).unwrap_or(usize::MAX)
}

impl Reader {
    /// The next `max_rows` records, or fewer if they reach `max_bytes` or the end. Nothing after the last.
    ///
    /// # Errors
    ///
    /// If a record cannot be cut out, or at the end of a file that has changed since it was opened.
    pub fn next_batch(&mut self, max_rows: usize, max_bytes: usize) -> Result<Option<Batch>, Error> {
        let records = take(&mut self.head.by_ref().map(Ok).chain(&mut self.rest), max_rows, max_bytes);
        // A change to the file also explains an error in it.
        if !records.as_ref().is_ok_and(|records| !records.is_empty())
            && self.stamp.as_ref().is_some_and(Stamp::is_stale)
        {
            return Err(Error::changed().in_file(&self.name));
        }
        let records = records.map_err(|error| error.in_file(&self.name))?;
        self.delivered += records.len() as u64;
        Ok((!records.is_empty()).then_some(Batch(records)))
    }

    /// The number of rows, if it is known before they are read.
    pub fn rows(&self) -> Option<u64> {
        let Extent::Rows(rows) = self.extent else { return None };
        Some(rows.min(self.limit.unwrap_or(rows)))
    }

    /// The share of the dataset that has been handed out, from 0 to 1, if it can be told.
    pub fn progress(&self) -> Option<f64> {
        let delivered = self.delivered as f64;
        let of_bytes = self.extent.share_read().map(|share| share * delivered / (delivered + self.head.len() as f64));
        let of_rows = self.rows().or(self.limit).map(|rows| delivered / rows as f64);
        of_bytes.into_iter().chain(of_rows).reduce(f64::max).map(|share| share.min(1.0))
    }
}
