//! Run folders, the only source of truth about a run.
//!
//! A [`Store`] holds runs. A [`Writer`] appends rows and results to one; a [`Run`] reads it back as compact
//! [`Scores`] and [`RowKeys`] for statistics, or row by row through an [`Index`] and its [`Reader`].
//! `docs/reference/run-folder.md` describes the files.

mod claims;
mod digest;
mod error;
mod index;
mod integrity;
mod log;
mod manifest;
mod manifest_file;
mod positioned;
mod predictions;
pub mod private;
mod record;
mod rows;
mod run;
mod scores;
mod shared_rows;
mod size;
mod spending;
mod store;
mod writer;

pub use digest::RowsDigest;
pub use error::Error;
pub use index::{Evaluation, Index, Reader};
pub use manifest::{Dataset, LeftOut, MAX_SCORERS, MAX_SLICE_TAGS, Manifest, MatrixPlace, Part, Status, Total, new_id};
pub use predictions::{PredictionReader, Predictions};
pub use record::{Answer, CUT_OFF, Call, CallResult, Prediction, Records, Slot};
pub use rows::{Chunk, Chunks, RowKeys, StoredChunk, TagColumn};
pub use run::Run;
pub use scores::{CallStatus, Column, EntryValue, ErrorKind, ScoreEntry, Scores, StepResults, is_rare_name};
pub use spending::SpendingRecorder;
pub use store::Store;
pub use writer::Writer;

const RUNS: &str = "runs";
/// For the digest of each large dataset, a file with the id of its last run.
const ROWS_INDEX: &str = "rows";

const MANIFEST: &str = "manifest.json";
const ROWS: &str = "rows.jsonl";
const ROW_KEYS: &str = "rows.log";
const RESULTS: &str = "results.log";
const PLUGINS: &str = "plugins";
const SPENDING: &str = "spending";
const LOCK: &str = "lock";

/// The most calls in a run. Reading one takes memory for each, even for those that have not been made.
const MAX_CALLS: u64 = 200_000_000;
