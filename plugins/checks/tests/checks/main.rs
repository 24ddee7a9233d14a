//! The scorers, compiled natively. `tests/test_checks*.py` runs them in the sandbox beside the packages that they match.

mod json;
mod matching;
mod properties;
mod similarity;
mod support;

use checks::plugin;
use scorebox_sdk::{Feedback, Row, json};
use serde_json::Value;
use support::{assert_close, failure, numbers, passes, rationale, refusal, score};

fn pair(answer: &str, reference: impl Into<Value>) -> Row {
    Row::default().with("answer", answer).with("expectations.expected_response", reference)
}

fn value(name: &str, answer: &str, reference: impl Into<Value>) -> f64 {
    numbers(score(name, json!({}), &pair(answer, reference)))[0]
}
