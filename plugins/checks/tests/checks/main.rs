//! The scorers, compiled natively. `tests/test_checks*.py` runs them in the sandbox beside the packages that they match.

mod json;
mod matching;
mod properties;
mod similarity;

use scorebox_sdk::{Failure, Feedback, Outcome, Result, Row, json};
use serde_json::Value;

fn score(name: &str, config: Value, row: &Row) -> Result<Vec<Feedback>> {
    checks::plugin().scorer(name, config)?.score(row)
}

fn refusal(name: &str, config: Value) -> String {
    checks::plugin().scorer(name, config).err().expect("the config is refused").message
}

fn pair(answer: &str, reference: impl Into<Value>) -> Row {
    Row::default().with("answer", answer).with("expectations.expected_response", reference)
}

/// The value of each feedback, as it counts in a mean.
fn numbers(feedback: Result<Vec<Feedback>>) -> Vec<f64> {
    let number = |feedback: Feedback| match feedback.outcome {
        Outcome::Boolean(verdict) => verdict.into(),
        Outcome::Integer(integer) => integer.into(),
        Outcome::Number(number) => number,
        Outcome::Label(label) if label == "yes" || label == "no" => (label == "yes").into(),
        other => panic!("{other:?}"),
    };
    feedback.unwrap().into_iter().map(number).collect()
}

fn value(name: &str, answer: &str, reference: impl Into<Value>) -> f64 {
    numbers(score(name, json!({}), &pair(answer, reference)))[0]
}

fn passes(name: &str, config: Value, row: &Row) -> bool {
    numbers(score(name, config, row)) == [1.0]
}

fn rationale(name: &str, config: Value, row: &Row) -> String {
    score(name, config, row).unwrap().remove(0).rationale.unwrap()
}

fn failure(name: &str, config: Value, row: &Row) -> Failure {
    score(name, config, row).unwrap_err()
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-4, "{found} is not {expected}");
}
