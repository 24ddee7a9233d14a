//! The values and errors of a row, for display.

use scorebox_model::{Failure, Feedback, Outcome, Step};
use scorebox_store::{CallResult, Evaluation, Manifest};

use super::failures::{PREDICT, errors_fail, prediction_failure};

pub(crate) struct Mark<'a> {
    pub name: &'a str,
    pub value: Result<&'a Outcome, &'a Failure>,
    pub passed: Option<bool>,
    pub rationale: Option<&'a str>,
}

impl<'a> Mark<'a> {
    fn of_failure(name: &'a str, failure: &'a Failure, fails: bool) -> Self {
        Self { name, value: Err(failure), passed: fails.then_some(false), rationale: None }
    }

    fn of_feedback(step: &'a Step, feedback: &'a Feedback) -> Self {
        let name = step.feedback_name(&feedback.name);
        match feedback.outcome.failure() {
            Some(failure) => Self::of_failure(name, failure, errors_fail(step)),
            None => Self {
                name,
                value: Ok(&feedback.outcome),
                passed: feedback.passed,
                rationale: feedback.rationale.as_deref(),
            },
        }
    }
}

/// A call that failed as a whole goes under its scorer's name, and a failed prediction stands for the calls that it
/// prevented.
pub(crate) fn marks<'a>(manifest: &'a Manifest, evaluation: &'a Evaluation<'_>) -> impl Iterator<Item = Mark<'a>> {
    if let Some(failure) = prediction_failure(evaluation) {
        return vec![Mark::of_failure(PREDICT, failure, manifest.scorers.iter().any(errors_fail))].into_iter();
    }
    let mut marks = Vec::new();
    for (step, call) in manifest.scorers.iter().zip(&evaluation.calls) {
        match call.as_ref().map(|call| &call.result) {
            Some(CallResult::Failed(failure)) => marks.push(Mark::of_failure(&step.name, failure, errors_fail(step))),
            Some(CallResult::Feedback(all)) => marks.extend(all.iter().map(|one| Mark::of_feedback(step, one))),
            Some(CallResult::LaterTurn) | None => {}
        }
    }
    marks.into_iter()
}
