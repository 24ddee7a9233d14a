//! Everything that is computed from a run folder.
//!
//! [`summarize`] gives a run's metrics and judges its [`Gate`]s, and [`compare`] pairs the rows of two runs.

mod compare;
mod error;
mod gate;
mod markdown;
mod slicing;
mod statistics;
mod summary;

pub use compare::{Answer, Change, Comparison, Flip, SliceChanges, compare};
pub use error::Error;
pub use gate::{Gate, GateResult, check_gates, gates_need};
pub use statistics::Interval;
pub use statistics::paired::Test;
pub use summary::{FeedbackSummary, FirstError, Slice, Summary, Verdict, summarize};
