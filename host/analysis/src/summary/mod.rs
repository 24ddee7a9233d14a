//! A run's metrics and verdict.

mod junit;
mod metrics;
mod text;

use indexmap::IndexMap;
use scorebox_model::text::{counted, grouped};
use scorebox_model::{Failure, OnError, Runtime, Usage};
use scorebox_store::{CallStatus, Column, Manifest, Run, Scores, Status, StepResults};
use serde::Serialize;

pub(crate) use metrics::is_binary;
pub use metrics::{FeedbackSummary, Slice};
pub(crate) use text::{LISTED, write_rest};

use self::metrics::Metrics;
use crate::compare::{Comparison, Side};
use crate::gate::{self, Evidence, GateResult};
use crate::{Error, Gate, slicing};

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
    /// The scorers that `--skip-unavailable` left out, with the reason.
    pub skipped_scorers: IndexMap<String, String>,
    /// Why the run itself is incomplete, and what to do about it.
    pub incomplete: Option<String>,
    /// What else a reader should know.
    pub notes: Vec<String>,
}

/// What a run or a gate comes to. A later variant wins over an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Exit 0.
    Passed,
    /// Exit 1: a gate failed on its value.
    GateFailed,
    /// Exit 3: the run did not finish, it has too many errors, or a gate has nothing to judge.
    Incomplete,
}

impl Verdict {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::GateFailed => "FAILED",
            Self::Incomplete => "INCOMPLETE",
        }
    }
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

/// Computes the metrics of `run` and judges its gates, those on regression against `baseline`.
pub fn summarize(run: &Run, baseline: Option<&Run>) -> Result<Summary, Error> {
    let manifest = run.manifest();
    let mut summary = Summary::of_manifest(manifest);
    if manifest.status == Status::Failed {
        summary.incomplete = Some(format!("The run failed: {}", manifest.error.as_deref().unwrap_or("unknown cause")));
        return Ok(summary);
    }
    let gates = gate::parse_all(manifest)?;
    let scores = run.scores()?;
    let counts_as_error = rows_against_max_errors(manifest, &scores);
    summary.count_calls(manifest, &scores, &counts_as_error);
    summary.add_metrics(run, &scores, &gates, baseline)?;
    let evidence = Evidence { manifest, scores: &scores, counts_as_error: &counts_as_error, summary: &summary };
    summary.gates = gates.iter().map(|gate| evidence.judge(gate)).collect();
    if summary.incomplete.is_none() {
        summary.verdict = summary.gates.iter().map(|gate| gate.verdict).max().unwrap_or(Verdict::Passed);
    }
    Ok(summary)
}

impl Summary {
    /// What decides the exit code.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The verdict in a word. Without gates there is nothing to pass.
    pub(crate) fn outcome(&self) -> &'static str {
        if self.gates.is_empty() && self.verdict == Verdict::Passed { "finished" } else { self.verdict.word() }
    }

    fn of_manifest(manifest: &Manifest) -> Self {
        let unsandboxed = manifest.steps().filter(|step| step.runtime != Runtime::Sandbox);
        Self {
            run_id: manifest.id.clone(),
            name: manifest.name.clone(),
            status: manifest.status,
            verdict: Verdict::Incomplete,
            rows: 0,
            failed_rows: 0,
            error_rows: 0,
            mlflow_run_id: None,
            metrics: IndexMap::new(),
            feedback: IndexMap::new(),
            slices: IndexMap::new(),
            gates: Vec::new(),
            baseline: None,
            usage: IndexMap::new(),
            errors: Vec::new(),
            unsandboxed: unsandboxed.map(|step| step.name.clone()).collect(),
            skipped_scorers: manifest.left_out.iter().map(|out| (out.name.clone(), out.reason.clone())).collect(),
            incomplete: None,
            notes: Vec::new(),
        }
    }

    fn count_calls(&mut self, manifest: &Manifest, scores: &Scores, counts_as_error: &[bool]) {
        let count = |rows: &[bool]| rows.iter().filter(|row| **row).count() as u64;
        self.rows = scores.rows as u64;
        self.error_rows = count(&mark_rows(scores, error_slots(scores)));
        self.failed_rows = count(&mark_rows(scores, failed_slots(scores)));
        self.incomplete = self.shortfall(manifest, count(counts_as_error));
        for (step, results) in manifest.steps().zip(steps(scores)) {
            if results.usage.calls > 0 {
                *self.usage.entry(step.name.clone()).or_default() += results.usage;
            }
            // Each scorer repeats the adapter's error, which is listed once.
            let is_own =
                |slot: usize| scores.predictions.is_none() || results.statuses[slot] != CallStatus::Unpredicted;
            let own = results.errors.iter().filter(|kind| is_own(kind.slot.position(scores.repeat)));
            self.errors.extend(own.map(|kind| FirstError {
                step: step.name.clone(),
                count: kind.count,
                row: kind.slot.row,
                failure: kind.first.clone(),
            }));
        }
    }

    fn shortfall(&self, manifest: &Manifest, error_rows: u64) -> Option<String> {
        let id = &self.run_id;
        match self.status {
            Status::Running => Some("The run is still going; these are its results so far.".to_owned()),
            Status::Interrupted => Some(format!("The run was interrupted. Finish it with `scorebox resume {id}`.")),
            _ if manifest.max_errors.allows(error_rows, self.rows) => None,
            _ => Some(format!(
                "Errors on {} of {} are more than `--max-errors` allows. \
                 Retry them with `scorebox resume {id} --errors`.",
                grouped(error_rows),
                counted(self.rows, "row"),
            )),
        }
    }

    fn add_metrics(&mut self, run: &Run, scores: &Scores, gates: &[Gate], baseline: Option<&Run>) -> Result<(), Error> {
        let manifest = run.manifest();
        let tags = slicing::read_tags(run, &manifest.slices, &mut self.notes)?;
        let metrics = Metrics::new(manifest, scores, gates);
        Slice { metrics: self.metrics, feedback: self.feedback, .. } = metrics.whole();
        self.slices = tags.iter().map(|tag| (tag.tag.clone(), metrics.by(tag))).collect();

        for column in &scores.columns {
            self.note_what_the_mean_holds(column, manifest.scorers[column.scorer].on_error);
        }
        let failed_totals = manifest.totals.iter().filter(|total| total.slice.is_none());
        self.notes.extend(failed_totals.filter_map(|total| {
            total.value.as_ref().err().map(|cause| format!("The metric `{}` has no value: {cause}", total.metric))
        }));
        let comparison = baseline.map(|baseline| {
            crate::error::require_results(baseline)?;
            Comparison::new(Side { run: baseline, scores: &baseline.scores()? }, Side { run, scores }, &tags, 0)
        });
        // A bad baseline leaves its gates with nothing to judge, but must not cost the run its summary.
        match comparison.transpose() {
            Ok(comparison) => self.baseline = comparison,
            Err(cause) => self.notes.push(format!("The baseline cannot be used: {cause}")),
        }
        Ok(())
    }

    fn note_what_the_mean_holds(&mut self, column: &Column, on_error: OnError) {
        let name = &column.name;
        let feedback = &self.feedback[name];
        if feedback.mean.is_some() && feedback.unaveraged_values > 0 {
            let values = counted(feedback.unaveraged_values, "value");
            self.notes.push(format!("The mean of `{name}` leaves out {values} that cannot be averaged."));
        }
        if on_error == OnError::Fail && feedback.errors > 0 {
            let errors = counted(feedback.errors, "error");
            self.notes.push(match column.worst.as_ref().and_then(|worst| worst.value.number()) {
                Some(worst) => format!("`{name}` counts {errors} as failed, with the value {worst}."),
                None => format!(
                    "`{name}` counts {errors} as failed, but in no metric: its scorer declares no range to take a \
                     worst value from."
                ),
            });
        }
    }
}

/// In the order of [`Manifest::steps`].
fn steps(scores: &Scores) -> impl Iterator<Item = &StepResults> {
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

/// For each row, whether it has an error that does not count as a failure instead.
fn rows_against_max_errors(manifest: &Manifest, scores: &Scores) -> Vec<bool> {
    let counted = manifest.steps().zip(steps(scores)).filter(|(step, _)| step.on_error == OnError::Error);
    let statuses = counted.flat_map(|(_, results)| results.statuses.iter().enumerate());
    mark_rows(scores, statuses.filter(|(_, status)| status.has_error()).map(|(slot, _)| slot))
}

fn mark_rows(scores: &Scores, slots: impl Iterator<Item = usize>) -> Vec<bool> {
    let mut marked = vec![false; scores.rows];
    slots.for_each(|slot| marked[slot / scores.repeat as usize] = true);
    marked
}
