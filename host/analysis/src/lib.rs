//! Everything that is computed from a run folder.
//!
//! [`summarize`] gives a run's metrics and judges its [`Gate`]s, and [`Rows`] lists its results. [`compare`] pairs the
//! rows of two runs, [`rank`] orders any number, [`calibrate`] measures a scorer against people, and
//! [`write_html_report`] puts runs on one page.

mod attempts;
mod calibrate;
mod compare;
mod error;
mod gate;
mod markdown;
mod preference;
mod ranking;
mod rare;
mod report;
mod rows;
mod slicing;
mod statistics;
mod summary;
mod verdict;

pub use attempts::check_attempts;
pub use calibrate::{Calibration, Corrected, Disagreement, calibrate, field_labels};
pub use compare::{Answer, Change, Comparison, Flip, Quantity, SliceChanges, Trend, compare};
pub use error::Error;
pub use gate::{Gate, GateResult, Promotion, check_gates, gates_need, judge_promotion};
pub use markdown::{Document, number};
pub use preference::{Preference, Questions, write_questions};
pub use ranking::{Ranking, rank};
pub use report::{Subject, markdown_report, write_html_report};
pub use rows::{Filter, ResultWriter, Rows};
pub use slicing::slice_columns;
pub use statistics::Interval;
pub use statistics::paired::Test;
pub use summary::{FeedbackSummary, FirstError, Slice, Summary, summarize, to_junit};
pub use verdict::Verdict;
