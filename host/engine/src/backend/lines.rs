//! Requests and replies as lines of JSON, for programs and interpreters alike. `docs/guides/command.md` gives the shapes.

use scorebox_model::text::excerpt;
use scorebox_model::{Arguments, Extra, Failure, Feedback, Field, Json, Outcome, Value, code};
use serde::Deserialize;

use super::prediction::AppReply;
use super::reported::failure_from;

/// The arguments as one JSON object, with the context's fields at the top.
pub fn request(arguments: &Arguments<'_>) -> String {
    requests(std::iter::once(arguments.clone()))
}

/// The same for several rows, a line for each.
pub fn requests<'a>(rows: impl Iterator<Item = Arguments<'a>>) -> String {
    let mut out = Vec::new();
    for arguments in rows {
        if !out.is_empty() {
            out.push(b'\n');
        }
        out.extend(b"{\"inputs\":{");
        write_fields(&arguments.inputs, &mut out);
        out.extend(b"},\"outputs\":");
        write_value(arguments.outputs.unwrap_or(Value::Json("null")), &mut out);
        out.extend(b",\"expectations\":{");
        write_fields(&arguments.expectations, &mut out);
        out.push(b'}');
        if !arguments.context.is_empty() {
            out.push(b',');
            write_fields(&arguments.context, &mut out);
        }
        out.push(b'}');
    }
    String::from_utf8(out).expect("only text was written")
}

fn write_fields(fields: &[Field<'_>], out: &mut Vec<u8>) {
    for (place, field) in fields.iter().enumerate() {
        if place > 0 {
            out.push(b',');
        }
        write_value(Value::Text(field.name), out);
        out.push(b':');
        write_value(field.value, out);
    }
}

fn write_value(value: Value<'_>, out: &mut Vec<u8>) {
    match value {
        Value::Text(text) => serde_json::to_writer(out, text).expect("text has a JSON form"),
        // Within JSON, a line break is only ever white space.
        Value::Json(text) => {
            out.extend(text.bytes().map(|byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }))
        }
    }
}

/// The request for the `aggregate` or the `total` called `name`.
pub fn reduction(kind: &str, name: &str, values: &[f64]) -> String {
    serde_json::json!({ kind: name, "values": values }).to_string()
}

pub fn read_number(line: &str) -> Result<f64, Failure> {
    let value = read_scorer_reply(line)?.own.value.and_then(|value| value.as_f64());
    value.ok_or_else(|| Failure::new(code::SCORER_ERROR, "its `value` is not a number"))
}

pub fn read_feedback(line: &str) -> Result<Vec<Feedback>, Failure> {
    if let Some(outcome) = bare_outcome(line) {
        return Ok(vec![Feedback::new(outcome)]);
    }
    let reply = read_scorer_reply(line)?;
    let listed = match reply.feedback {
        Some(listed) => listed,
        None => vec![reply.own],
    };
    listed.into_iter().filter_map(FeedbackReply::into_feedback).collect()
}

/// The commonest reply, a verdict or a number and nothing else, is read without building a map.
fn bare_outcome(line: &str) -> Option<Outcome> {
    let value = line.strip_prefix("{\"value\":")?.strip_suffix('}')?;
    let value: serde_json::Value = serde_json::from_str(value).ok()?;
    (value.is_boolean() || value.is_number()).then(|| value.into())
}

fn read_scorer_reply(line: &str) -> Result<ScorerReply, Failure> {
    let reply: ScorerReply = serde_json::from_str(line).map_err(|cause| Failure {
        details: Some(excerpt(line, 2000)),
        ..Failure::new(code::INVALID_SCORER_VALUE, format!("its reply cannot be read as feedback: {cause}"))
    })?;
    // An error beside a name is that feedback's alone.
    let is_one_named_feedback = reply.own.name.is_some() && reply.feedback.is_none();
    match failure_from(&reply.own.error) {
        Some(failure) if !is_one_named_feedback => Err(failure),
        _ if reply.feedback.is_some() && reply.own.value.as_ref().is_some_and(|value| !value.is_null()) => {
            Err(Failure::new(code::INVALID_SCORER_VALUE, "its reply has both `value` and `feedback`; give one"))
        }
        _ => Ok(reply),
    }
}

pub fn read_prediction(line: String) -> AppReply {
    #[derive(Deserialize)]
    struct Line<'a> {
        #[serde(borrow)]
        outputs: Option<Json<'a>>,
        #[serde(default)]
        error: serde_json::Value,
    }
    let reply: Line<'_> = match serde_json::from_str(&line) {
        Ok(reply) => reply,
        Err(cause) => {
            let message = format!("its reply is not JSON ({cause}): {}", excerpt(&line, 200));
            return AppReply { outputs: Err(Failure::new(code::PREDICT_ERROR, message)), extra: None };
        }
    };
    let outputs = match failure_from(&reply.error) {
        Some(failure) => Err(failure),
        None => Ok(reply.outputs.map_or_else(|| Json::of(&()), Json::into_owned)),
    };
    AppReply { outputs, extra: Some(line) }
}

/// Tells a key that holds null from one that is absent.
fn present<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// One feedback, or a list of them.
#[derive(Deserialize)]
struct ScorerReply {
    feedback: Option<Vec<FeedbackReply>>,
    #[serde(flatten)]
    own: FeedbackReply,
}

#[derive(Deserialize)]
struct FeedbackReply {
    name: Option<String>,
    #[serde(default, deserialize_with = "present")]
    value: Option<serde_json::Value>,
    rationale: Option<String>,
    #[serde(default)]
    error: serde_json::Value,
    #[serde(flatten)]
    extra: Extra,
}

impl FeedbackReply {
    fn into_feedback(self) -> Option<Result<Feedback, Failure>> {
        let outcome = match (failure_from(&self.error), self.value) {
            (Some(failure), _) => Outcome::Failed(Box::new(failure)),
            (None, Some(serde_json::Value::Null)) => return None,
            (None, Some(value)) => value.into(),
            (None, None) => {
                return Some(Err(Failure::new(
                    code::INVALID_SCORER_VALUE,
                    "its reply has neither `value` nor `error`",
                )));
            }
        };
        let extra = (self.extra != Extra::default()).then(|| self.extra.encode());
        Some(Ok(Feedback { name: self.name, outcome, rationale: self.rationale, extra, passed: None }))
    }
}
