//! What each command does. A front end parses its arguments, calls one of these and shows the result.

mod inspect;
mod merge;
mod optimize;
mod publish;
mod run;
mod scorer;
mod test;
mod verify;

pub use inspect::{EntryReport, PluginReport, inspect, inspect_builtins};
pub use merge::{concatenate, merge, plugins_for_parts};
pub use optimize::{Gain, Goal, Optimization, Trial, optimize};
pub use publish::{Update, pull, push, update};
pub use run::{record_refusal, resume, run};
pub use scorer::{Scorer, scorers};
pub use test::{Check, Peak, TestReport, test_plugin};
pub use verify::{Difference, Verification, verify};
