//! Why a trace cannot be read.

use crate::error::Error;

pub(super) fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("the trace cannot be read ({cause}); give it as its tool exports it"))
}

pub(super) fn several(count: usize) -> Error {
    Error::new(format!("a row needs one trace, and this export holds {count}; pass the export itself as the dataset"))
}
