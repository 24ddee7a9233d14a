//! One row of results as a line of JSON.

use std::collections::HashMap;

use scorebox_model::{Failure, Feedback, Json, Step};
use scorebox_store::{Call, CallResult, Evaluation, Manifest, Scores, Slot};
use serde::Serialize;

use super::failures::{PREDICT, errors_fail, prediction_failure};

/// The feedbacks whose errors count as failures.
#[derive(Default)]
pub struct FailingErrors {
    /// The worst value of each, if it has one.
    worst: HashMap<String, Option<Json<'static>>>,
    /// For each scorer, the names under which a call that failed as a whole is a failure.
    of_failed_calls: HashMap<usize, Vec<String>>,
}

impl FailingErrors {
    pub fn of(manifest: &Manifest, scores: &Scores) -> Self {
        let mut failing = Self::default();
        for column in scores.columns.iter().filter(|column| errors_fail(&manifest.scorers[column.scorer])) {
            let worst = column.worst.as_ref().and_then(|worst| worst.value.to_json()).map(Json::into_owned);
            failing.worst.insert(column.name.clone(), worst);
            if !column.is_rare {
                failing.of_failed_calls.entry(column.scorer).or_default().push(column.name.clone());
            }
        }
        failing
    }
}

/// What a line says of its trace.
pub struct Traces {
    pub id: Option<String>,
    pub are_written: bool,
}

/// Writes the `NAME/…` keys of a line for results that are in no run.
pub struct ResultWriter {
    steps: Vec<Step>,
    failing: FailingErrors,
}

impl ResultWriter {
    /// For the calls of `steps`. A run infers the worst value from its other rows, so here an error has none.
    pub fn new(steps: Vec<Step>) -> Self {
        let mut failing = FailingErrors::default();
        for (scorer, step) in steps.iter().enumerate().filter(|(_, step)| errors_fail(step)) {
            let declared = step.plan.feedback.iter().map(|declared| step.feedback_name(&declared.name).to_owned());
            let names: Vec<String> = declared.chain(step.plan.feedback.is_empty().then(|| step.name.clone())).collect();
            failing.worst.extend(names.iter().map(|name| (name.clone(), None)));
            failing.of_failed_calls.insert(scorer, names);
        }
        Self { steps, failing }
    }

    /// Appends an object with the results of one row, which has a call for each step.
    pub fn write_row(&self, calls: &[Call], out: &mut Vec<u8>) {
        out.push(b'{');
        JsonLine(out).calls(&self.steps, calls.iter().map(Some), &self.failing);
        out.push(b'}');
    }

    /// Appends a list of such objects.
    pub fn write_rows<'a>(&self, rows: impl Iterator<Item = &'a [Call]>, out: &mut Vec<u8>) {
        out.push(b'[');
        for (place, calls) in rows.enumerate() {
            out.extend((place > 0).then_some(b','));
            self.write_row(calls, out);
        }
        out.push(b']');
    }
}

/// A JSON object being written.
struct JsonLine<'a>(&'a mut Vec<u8>);

pub fn write(
    manifest: &Manifest,
    failing: &FailingErrors,
    slot: Slot,
    evaluation: &Evaluation<'_>,
    traces: Traces,
    out: &mut Vec<u8>,
) {
    let row = &evaluation.row;
    out.extend_from_slice(b"{\"row\":");
    let mut line = JsonLine(out);
    line.push(&slot.row);
    if manifest.repeat > 1 {
        line.field("repeat", &slot.repeat);
    }
    line.field("id", &row.id);
    line.field("inputs", &row.inputs);
    line.field("outputs", &row.outputs);
    line.field("expectations", &row.expectations);
    line.field("tags", &row.tags);
    for (name, value) in row.recordings() {
        line.field(name, value);
    }
    if let Some(id) = &traces.id {
        line.field("trace_id", id);
    }
    if traces.are_written {
        line.field("trace", &row.trace);
    }
    if let Some(failure) =
        prediction_failure(evaluation).filter(|_| manifest.scorers.iter().all(|step| step.name != PREDICT))
    {
        line.failure(PREDICT, failure);
    }
    line.calls(&manifest.scorers, evaluation.calls.iter().map(Option::as_ref), failing);
    out.extend_from_slice(b"}\n");
}

impl JsonLine<'_> {
    fn push(&mut self, value: &(impl Serialize + ?Sized)) {
        serde_json::to_writer(&mut *self.0, value).expect("results have a JSON form");
    }

    fn field(&mut self, key: &(impl Serialize + ?Sized), value: &impl Serialize) {
        if self.0.last() != Some(&b'{') {
            self.0.push(b',');
        }
        self.push(key);
        self.0.push(b':');
        self.push(value);
    }

    fn part(&mut self, name: &str, part: &str, value: Option<impl Serialize>) {
        if let Some(value) = value {
            self.field(&format_args!("{name}/{part}"), &value);
        }
    }

    fn calls<'c>(&mut self, steps: &[Step], calls: impl Iterator<Item = Option<&'c Call>>, failing: &FailingErrors) {
        for (scorer, (step, call)) in steps.iter().zip(calls).enumerate() {
            match call.map(|call| &call.result) {
                Some(CallResult::Feedback(feedback)) => self.call(step, feedback, failing),
                Some(CallResult::Failed(failure)) => {
                    let declared = step.plan.feedback.iter().map(|declared| step.feedback_name(&declared.name));
                    for name in failing.of_failed_calls.get(&scorer).into_iter().flatten() {
                        self.part(name, "value", failing.worst[name].as_ref());
                        self.part(name, "passed", Some(false));
                    }
                    self.failure(&step.name, failure);
                    declared.filter(|name| *name != step.name).for_each(|name| self.failure(name, failure));
                }
                Some(CallResult::LaterTurn) | None => {}
            }
        }
    }

    fn call(&mut self, step: &Step, all: &[Feedback], failing: &FailingErrors) {
        if let [only] = all {
            return self.feedback(step.feedback_name(&only.name), &[only], failing);
        }
        let mut by_name = indexmap::IndexMap::<&str, Vec<&Feedback>>::new();
        all.iter().for_each(|feedback| by_name.entry(step.feedback_name(&feedback.name)).or_default().push(feedback));
        by_name.iter().for_each(|(name, feedback)| self.feedback(name, feedback, failing));
    }

    /// All the feedback of one name.
    fn feedback(&mut self, name: &str, all: &[&Feedback], failing: &FailingErrors) {
        let first = all[0];
        let failure = all.iter().find_map(|feedback| feedback.outcome.failure());
        let failing = failure.and_then(|_| failing.worst.get(name));
        let worst = failing.and_then(Option::as_ref);
        self.part(name, "value", first.outcome.to_json().as_ref().or(worst));
        self.part(name, "rationale", first.rationale.as_ref());
        let passed =
            if failing.is_some() { Some(false) } else { all.iter().filter_map(|feedback| feedback.passed).min() };
        self.part(name, "passed", passed.filter(|_| all.len() > 1 || passed != first.outcome.verdict()));
        self.part(name, "metadata", first.decode_extra().ok().and_then(|extra| extra.metadata));
        if all.len() > 1 {
            let values = all.iter().map(|feedback| feedback.outcome.to_json().or(worst.cloned()));
            self.part(name, "values", Some(Vec::from_iter(values)));
            let rationales = Vec::from_iter(all.iter().map(|feedback| &feedback.rationale));
            self.part(
                name,
                "rationales",
                rationales.iter().any(|rationale| rationale.is_some()).then_some(&rationales),
            );
        }
        if let Some(failure) = failure {
            self.failure(name, failure);
        }
    }

    fn failure(&mut self, name: &str, failure: &Failure) {
        self.part(name, "error_code", Some(&failure.code));
        self.part(name, "error_message", Some(&failure.message));
        self.part(name, "error_details", failure.details.as_ref());
    }
}
