//! Computes a [`Summary`] from a run folder.

use indexmap::IndexMap;
use scorebox_model::text::{counted, grouped};
use scorebox_model::{OnError, Played, Runtime, Usage, code, spelled};
use scorebox_store::{CallStatus, Column, Manifest, Run, Scores, Status};

use super::metrics::{Metrics, Slice};
use super::{FirstError, Summary, error_slots, failed_slots, steps};
use crate::attempts::Tasks;
use crate::compare::{Comparison, Side};
use crate::gate::{self, Evidence};
use crate::verdict::Verdict;
use crate::{Error, Gate, slicing};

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
    summary.add_simulated_user(run)?;
    summary.add_metrics(run, &scores, &gates, baseline)?;
    let evidence = Evidence { manifest, scores: &scores, counts_as_error: &counts_as_error, summary: &summary };
    summary.gates = gates.iter().map(|gate| evidence.judge(gate)).collect();
    if summary.incomplete.is_none() {
        summary.verdict = summary.gates.iter().map(|gate| gate.verdict).max().unwrap_or(Verdict::Passed);
    }
    Ok(summary)
}

impl Summary {
    fn of_manifest(manifest: &Manifest) -> Self {
        let unsandboxed = manifest.steps().filter(|step| !step.runtime.is_contained());
        let confined = manifest.steps().filter(|step| step.runtime == Runtime::Confined);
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
            confined: confined.map(|step| step.name.clone()).collect(),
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
        if let Some(predictions) = scores.predictions.as_ref().filter(|predictions| !predictions.cut_off.is_empty()) {
            let answers = counted(predictions.cut_off.len() as u64, "answer");
            self.notes.push(format!("`max_tokens` cut off {answers}; what came before the cut was scored."));
        }
        for (step, results) in manifest.steps_with_results().zip(steps(scores)) {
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
        self.incomplete = self.shortfall(manifest, count(counts_as_error));
    }

    /// Its model calls are kept with each conversation.
    fn add_simulated_user(&mut self, run: &Run) -> Result<(), Error> {
        let Some(user) = &run.manifest().user else { return Ok(()) };
        let index = run.index()?;
        let mut reader = index.reader()?;
        let mut usage = Usage::default();
        let mut capped = 0;
        for slot in index.slots() {
            let Some(prediction) = reader.prediction(slot)? else { continue };
            if let Some((played, _)) = Played::read(&prediction.trace) {
                usage += played.user_usage;
                capped += u64::from(prediction.answer.is_ok() && played.ending.is_none());
            }
        }
        self.usage.extend((usage.calls > 0).then(|| (user.name.clone(), usage)));
        if capped > 0 {
            let option = spelled!("--max-turns", "max_turns=");
            self.notes.push(format!("{} reached `{option}` before the goal.", counted(capped, "conversation")));
        }
        Ok(())
    }

    fn shortfall(&self, manifest: &Manifest, error_rows: u64) -> Option<String> {
        let id = &self.run_id;
        match self.status {
            Status::Running => Some("The run is still going; these are its results so far.".to_owned()),
            Status::Interrupted => Some(format!(
                "The run was interrupted. Finish it with `{resume}`.",
                resume = spelled!("scorebox resume {id}", "scorebox.resume(\"{id}\")")
            )),
            _ if manifest.max_errors.allows(error_rows, self.rows) => None,
            _ => Some(format!(
                "Errors on {} of {} are more than `{option}` allows. {}",
                grouped(error_rows),
                counted(self.rows, "row"),
                advice_on_errors(manifest, &self.errors),
                option = spelled!("--max-errors", "max_errors="),
            )),
        }
    }

    fn add_metrics(&mut self, run: &Run, scores: &Scores, gates: &[Gate], baseline: Option<&Run>) -> Result<(), Error> {
        let manifest = run.manifest();
        let tags = slicing::read_tags(run, &manifest.slices, &mut self.notes)?;
        let tasks = Tasks::of(run)?;
        let metrics = Metrics::new(manifest, scores, &tasks, gates);
        Slice { metrics: self.metrics, feedback: self.feedback, .. } = metrics.whole();
        self.slices = tags.iter().map(|tag| (tag.tag.clone(), metrics.by(tag))).collect();

        self.notes.extend(crate::rare::notes(manifest, scores));
        for column in scores.columns.iter().filter(|column| !column.is_rare) {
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
        if feedback.short_tasks > 0 {
            let tasks = counted(feedback.short_tasks, "task");
            self.notes
                .push(format!("`{name}` has a verdict on fewer than k attempts at {tasks}, which that k leaves out."));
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

/// A retry gives the same again where a row lacks a field, or where a scorer's result follows from the row alone.
fn advice_on_errors(manifest: &Manifest, errors: &[FirstError]) -> String {
    let id = &manifest.id;
    let needs_more = |error: &FirstError| {
        error.failure.is_limit() || [code::BUDGET_EXHAUSTED, code::ABANDONED].contains(&error.failure.code.as_str())
    };
    let may_pass = |error: &FirstError| {
        let is_pure = manifest.scorers.iter().any(|step| step.name == error.step && step.is_pure());
        let is_settled = [code::MISSING_FIELD, code::DENIED].contains(&error.failure.code.as_str());
        !needs_more(error) && !is_pure && !is_settled
    };
    let resume = spelled!("scorebox resume {id} --errors", "scorebox.resume(\"{id}\", errors=True)");
    if errors.iter().any(may_pass) {
        format!("Retry them with `{resume}`.")
    } else if errors.iter().any(needs_more) {
        format!("Retry them with `{resume}`, and raise there the limit that their error names.")
    } else {
        "A retry would give the same: mend the rows or the scorer, and run it again.".to_owned()
    }
}

/// For each row, whether it has an error that does not count as a failure instead.
fn rows_against_max_errors(manifest: &Manifest, scores: &Scores) -> Vec<bool> {
    let counted = manifest.steps_with_results().zip(steps(scores)).filter(|(step, _)| step.on_error == OnError::Error);
    let statuses = counted.flat_map(|(_, results)| results.statuses.iter().enumerate());
    mark_rows(scores, statuses.filter(|(_, status)| status.has_error()).map(|(slot, _)| slot))
}

fn mark_rows(scores: &Scores, slots: impl Iterator<Item = usize>) -> Vec<bool> {
    let mut marked = vec![false; scores.rows];
    for slot in slots {
        marked[slot / scores.repeat as usize] = true;
    }
    marked
}
