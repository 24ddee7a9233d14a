//! A run's metrics and verdict.

mod compute;
mod junit;
mod metrics;
mod text;

pub use compute::summarize;
use indexmap::IndexMap;
pub use junit::to_junit;
pub use metrics::{FeedbackSummary, Slice};
pub(crate) use metrics::{Metrics, is_binary};
use scorebox_model::{Failure, Usage};
use scorebox_store::{Scores, Status, StepResults};
use serde::Serialize;
pub(crate) use text::{LISTED, write_rest};

use crate::Interval;
use crate::compare::Comparison;
use crate::gate::GateResult;
use crate::verdict::Verdict;

/// What a run found. Its JSON form is what `run --json` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The run's id.
    pub run_id: String,
    /// What the user called it.
    pub name: Option<String>,
    /// How far it got.
    pub status: Status,
    verdict: Verdict,
    /// The rows of the dataset, however often each was repeated.
    pub rows: u64,
    /// The rows that failed some check.
    pub failed_rows: u64,
    /// The rows that have some error. `--max-errors` counts them, but for those of a scorer with `on_error = "fail"`.
    pub error_rows: u64,
    /// The run in MLflow, which the engine fills in.
    pub mlflow_run_id: Option<String>,
    /// Every metric, under MLflow's key.
    pub metrics: IndexMap<String, f64>,
    /// What stands behind the metrics of each feedback.
    pub feedback: IndexMap<String, FeedbackSummary>,
    /// The same by tag and value.
    pub slices: IndexMap<String, IndexMap<String, Slice>>,
    /// Each gate, in order.
    pub gates: Vec<GateResult>,
    /// The changes since the baseline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Comparison>,
    /// The model calls of each step that made any.
    pub usage: IndexMap<String, Usage>,
    /// The first error of each kind.
    pub errors: Vec<FirstError>,
    /// The steps that ran outside the sandbox.
    pub unsandboxed: Vec<String>,
    /// The steps that ran in a confined process.
    pub confined: Vec<String>,
    /// The scorers that `--skip-unavailable` left out, with the reason.
    pub skipped_scorers: IndexMap<String, String>,
    /// Why the run itself is incomplete, and what to do about it.
    pub incomplete: Option<String>,
    /// What else a reader should know.
    pub notes: Vec<String>,
}

/// The calls of one step that failed with one code.
#[derive(Clone, Debug, Serialize)]
pub struct FirstError {
    /// The scorer or adapter.
    pub step: String,
    /// How many calls failed so.
    pub count: u64,
    /// The row of the first.
    pub row: u32,
    /// The first.
    #[serde(flatten)]
    pub failure: Failure,
}

impl Summary {
    /// What decides the exit code.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The 95% interval of each metric that has one, but for those of rare names.
    pub fn intervals(&self) -> IndexMap<String, Interval> {
        let mut intervals = IndexMap::new();
        for (name, feedback) in self.feedback.iter().filter(|(_, feedback)| !feedback.is_rare) {
            intervals.extend(feedback.ci95.map(|ends| (format!("{name}/mean"), ends)));
            intervals.extend(feedback.attempts_ci95.iter().map(|(suffix, ends)| (format!("{name}/{suffix}"), *ends)));
        }
        intervals.retain(|key, ends| self.metrics.contains_key(key) && ends.iter().all(|end| end.is_finite()));
        intervals
    }

    /// The verdict in a word. Without gates there is nothing to pass.
    pub(crate) fn outcome(&self) -> &'static str {
        if self.gates.is_empty() && self.verdict == Verdict::Passed { "finished" } else { self.verdict.word() }
    }
}

/// In the order of [`Manifest::steps`].
pub(super) fn steps(scores: &Scores) -> impl Iterator<Item = &StepResults> {
    scores.predictions.iter().chain(&scores.scorers)
}

/// The slots that failed a check, once for each check.
pub(crate) fn failed_slots(scores: &Scores) -> impl Iterator<Item = usize> {
    let entries = scores.columns.iter().flat_map(|column| &column.entries);
    entries.filter(|entry| entry.passed == Some(false)).map(|entry| entry.slot as usize)
}

/// The slots with an error, once for each step.
pub(crate) fn error_slots(scores: &Scores) -> impl Iterator<Item = usize> {
    let statuses = steps(scores).flat_map(|results| results.statuses.iter().enumerate());
    statuses.filter(|(_, status)| status.has_error()).map(|(slot, _)| slot)
}
