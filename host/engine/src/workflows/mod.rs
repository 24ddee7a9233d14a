//! What each command does. A front end parses its arguments, calls one of these and shows the result.

mod calibrate;
mod compare;
mod datasets;
mod inspect;
mod matrix;
mod merge;
mod optimize;
pub mod output_file;
mod pairwise;
mod prompts;
mod publish;
mod report;
mod rows;
mod run;
mod sync;
mod test;
mod verify;
mod watch;

pub use calibrate::calibrate;
pub use compare::{CompareOptions, Compared, compare};
pub use datasets::{DatasetRows, create_dataset, export_dataset, merge_into_dataset};
pub use inspect::{EntryReport, PluginReport, inspect, inspect_builtins};
pub use matrix::{FinishedMatrix, resume_matrix, run_matrix};
pub use merge::{concatenate, merge, plugins_for_parts};
pub use optimize::{Gain, Goal, Optimization, Trial, optimize};
pub use pairwise::{DEFAULT_JUDGE, judge_spec};
pub use prompts::{promote_prompt, register_prompt};
pub use publish::{Update, pull, push, update};
pub use report::{ReportOptions, report};
pub use rows::write_rows;
pub use run::{find_local_run, find_matrix, record_refusal, resume, run};
pub use sync::{SyncOptions, sync};
pub use test::{Check, Peak, TestReport, test_plugin};
pub use verify::{Difference, Verification, verify};
pub use watch::{WatchOptions, watch};
