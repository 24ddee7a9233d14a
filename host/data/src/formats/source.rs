//! What every format gives when it is opened.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::Error;
use crate::record::Record;

pub type Records = Box<dyn Iterator<Item = Result<Record, Error>> + Send>;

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
    /// Whether the records were put together from spans, of which another file may have more.
    pub is_of_spans: bool,
    /// The names of the files, if there are several.
    pub shards: Arc<[String]>,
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
    pub(super) fn streaming(
        records: impl Iterator<Item = Result<Record, Error>> + Send + 'static,
        layout: Layout,
    ) -> Self {
        Self { records: Box::new(records), extent: Extent::Unknown, layout }
    }

    pub(super) fn in_memory(records: Vec<Record>, layout: Layout) -> Self {
        Self { extent: Extent::Rows(records.len() as u64), records: Box::new(records.into_iter().map(Ok)), layout }
    }
}
