use scorebox_store::{Manifest, Scores};

use crate::Summary;

/// What gates are judged on.
pub(crate) struct Evidence<'a> {
    pub manifest: &'a Manifest,
    pub scores: &'a Scores,
    /// For each row, whether it counts against `--max-errors`.
    pub counts_as_error: &'a [bool],
    pub summary: &'a Summary,
}
