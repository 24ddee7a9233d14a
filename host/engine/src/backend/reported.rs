//! The errors that the user's code reports in JSON, in whatever shape its libraries give them.

use scorebox_model::text::excerpt;
use scorebox_model::{Failure, Json, Object, code};
use serde::Deserialize;
use serde_json::Value;

/// What servers and SDKs put beside an `error`. None of these holds an answer.
const ERROR_COMPANIONS: [&str; 18] = [
    "code",
    "detail",
    "details",
    "error_code",
    "error_description",
    "error_type",
    "id",
    "message",
    "ok",
    "path",
    "request_id",
    "retry_after",
    "status",
    "statusCode",
    "status_code",
    "success",
    "timestamp",
    "type",
];

/// The failure that the value of a key `error` stands for. An empty one is how typed languages say that there is none.
pub fn failure_from(error: &Value) -> Option<Failure> {
    if is_empty(error) {
        return None;
    }
    if let Value::String(message) = error {
        return Some(Failure::new(code::SCORER_ERROR, message));
    }
    if let Ok(failure) = Failure::deserialize(error)
        && error.is_object()
    {
        return Some(failure);
    }
    let whole = error.to_string();
    let message = excerpt(error["message"].as_str().unwrap_or(&whole), 500);
    Some(Failure { details: Some(excerpt(&whole, 2000)), ..Failure::new(code::SCORER_ERROR, message) })
}

/// The failure under the key `error` of the JSON object `reply`.
pub fn error_in(reply: &str) -> Option<Failure> {
    #[derive(Deserialize)]
    struct Reply {
        error: Value,
    }
    failure_from(&serde_json::from_str::<Reply>(reply).ok()?.error)
}

/// The failure that an app gave in place of outputs: an object with an `error`, and nothing that could be an answer.
pub fn error_in_place_of(outputs: &Json<'_>) -> Option<Failure> {
    if !outputs.get().starts_with('{') || !outputs.get().contains("\"error\"") {
        return None;
    }
    let fields: Object = outputs.to().ok()?;
    let failure = failure_from(fields.get("error")?)?;
    let could_be_an_answer = |key: &str| key != "error" && !ERROR_COMPANIONS.contains(&key);
    if fields.iter().any(|(key, value)| could_be_an_answer(key) && !is_blank(value)) {
        return None;
    }
    let cause = fields.get("message").and_then(Value::as_str).unwrap_or(&failure.message);
    let message = format!("the app answered with an error: {}", excerpt(cause, 500));
    Some(Failure { details: Some(excerpt(outputs.get(), 2000)), ..Failure::new(code::PREDICT_ERROR, message) })
}

fn is_empty(error: &Value) -> bool {
    is_blank(error) || *error == false || *error == 0
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
