//! How errors appear in a list of rows.

use scorebox_model::{Failure, OnError, Step};
use scorebox_store::Evaluation;

/// The name that a failed prediction is listed under.
pub(super) const PREDICT: &str = "predict";

pub(super) fn errors_fail(step: &Step) -> bool {
    step.on_error == OnError::Fail
}

pub(super) fn prediction_failure<'a>(evaluation: &'a Evaluation<'_>) -> Option<&'a Failure> {
    evaluation.prediction.as_ref()?.answer.as_ref().err()
}
