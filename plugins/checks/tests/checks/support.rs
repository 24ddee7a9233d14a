//! Calls the scorers of the plugin under test.

use scorebox_sdk::{Failure, Feedback, Outcome, Result, Row};
use serde_json::Value;

pub fn score(name: &str, config: Value, row: &Row) -> Result<Vec<Feedback>> {
    crate::plugin().scorer(name, config)?.score(row)
}

pub fn refusal(name: &str, config: Value) -> String {
    crate::plugin().scorer(name, config).err().expect("the config is refused").message
}

/// The value of each feedback, as it counts in a mean.
pub fn numbers(feedback: Result<Vec<Feedback>>) -> Vec<f64> {
    let number = |feedback: Feedback| match feedback.outcome {
        Outcome::Boolean(verdict) => verdict.into(),
        Outcome::Integer(integer) => integer.into(),
        Outcome::Number(number) => number,
        Outcome::Label(label) if label == "yes" || label == "no" => (label == "yes").into(),
        other => panic!("{other:?}"),
    };
    feedback.unwrap().into_iter().map(number).collect()
}

pub fn passes(name: &str, config: Value, row: &Row) -> bool {
    numbers(score(name, config, row)) == [1.0]
}

pub fn rationale(name: &str, config: Value, row: &Row) -> String {
    score(name, config, row).unwrap().remove(0).rationale.unwrap()
}

pub fn failure(name: &str, config: Value, row: &Row) -> Failure {
    score(name, config, row).unwrap_err()
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-4, "{found} is not {expected}");
}
