//! Keeps secrets out of what scorers and adapters report.

use scorebox_model::{Failure, Redactor, Secret, Step};
use scorebox_store::{Call, CallResult};
use serde_json::Value;

/// Takes the secrets out of every text of `call`.
#[inline]
pub fn redact_call(call: &mut Call) {
    match &mut call.result {
        CallResult::Feedback(feedback) => {
            for one in feedback {
                Redactor::global().redact_feedback(one);
            }
        }
        CallResult::Failed(failure) => Redactor::global().redact_failure(failure),
        CallResult::LaterTurn => {}
    }
}

/// `failure` without the header and query values of `step`, which a server's error page may repeat.
pub fn without_echoes(step: &Step, mut failure: Failure) -> Failure {
    const SHORTEST_KEY: usize = 8;
    let mut values = Vec::new();
    if let Some(Value::Object(headers)) = step.config.get("headers") {
        values.extend(headers.values().filter_map(Value::as_str));
    }
    if let Some((_, query)) = step.config.get("url").and_then(Value::as_str).and_then(|url| url.split_once('?')) {
        values.extend(query.split('&').filter_map(|pair| Some(pair.split_once('=')?.1)));
    }
    let sent = Redactor::default();
    for value in values.into_iter().filter(|value| value.len() >= SHORTEST_KEY) {
        sent.learn_even_placeholder(&Secret::new(value));
    }
    sent.redact_failure(&mut failure);
    failure
}
