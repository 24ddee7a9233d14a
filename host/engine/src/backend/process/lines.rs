//! Putting the `id` into a request, and telling a reply from whatever else a program prints.

use std::collections::HashMap;

use scorebox_model::text::excerpt;
use scorebox_model::{Failure, Json, Kind, code};

/// Far from any number that a program counts by itself, or finds in a row.
pub const FIRST_ID: u64 = 730_001;
/// Keys by which logging libraries mark their records, which may well hold an `id` and an `error` too.
const LOG_KEYS: [&str; 6] = ["level", "levelname", "log.level", "severity", "msg", "event"];

/// The line for `body`, which is a JSON object with at least one key.
pub fn request(id: u64, body: &str) -> String {
    // Within JSON, a line break can only be white space.
    format!("{{\"id\":{id},{}\n", body[1..].replace(['\n', '\r'], " "))
}

#[derive(Debug, PartialEq)]
pub enum Line {
    Reply(u64),
    /// It may have been meant as a reply. That shows only if no real one follows.
    Flawed(Flaw),
    Log,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    NoId,
    NoResult(u64),
    NotJson,
}

/// `kind_of` says whose request has an id, if one that has it is waiting.
pub fn classify(text: &str, kind_of: impl Fn(u64) -> Option<Kind>) -> Line {
    let text = text.trim();
    if let Some(line) = classify_json(text, &kind_of) {
        return line;
    }
    // Python writes these bare. That is a reply with a bad value, which its reader reports.
    let finite = text.replace("NaN", "0").replace("Infinity", "0");
    match classify_json(&finite, &kind_of) {
        Some(line) => line,
        None if text.starts_with('{') => Line::Flawed(Flaw::NotJson),
        None => Line::Log,
    }
}

fn classify_json(text: &str, kind_of: impl Fn(u64) -> Option<Kind>) -> Option<Line> {
    let Ok(fields) = serde_json::from_str::<HashMap<String, Json<'_>>>(text) else {
        return Json::parse(text).is_ok().then_some(Line::Flawed(Flaw::NoId));
    };
    if LOG_KEYS.iter().any(|key| fields.contains_key(*key)) {
        return Some(Line::Log);
    }
    let Some((id, kind)) = fields.get("id").and_then(read_id).and_then(|id| Some((id, kind_of(id)?))) else {
        return Some(Line::Flawed(Flaw::NoId));
    };
    let has_result = match kind {
        Kind::Scorer => fields.contains_key("value") || fields.contains_key("feedback"),
        // A request that is printed as it came has null there.
        Kind::Adapter => {
            fields.get("outputs").is_some_and(|outputs| !outputs.is_null() || !fields.contains_key("inputs"))
        }
    };
    let has_error = fields.get("error").is_some_and(|error| !error.is_null());
    Some(if has_result || has_error { Line::Reply(id) } else { Line::Flawed(Flaw::NoResult(id)) })
}

/// Some languages give the number back as text, or with a fraction of zero.
fn read_id(id: &Json<'_>) -> Option<u64> {
    let number: f64 = id.to_text().parse().ok()?;
    (number.fract() == 0.0).then_some(number as u64)
}

/// A reply as a program of `kind` writes it.
pub fn example(kind: Kind) -> &'static str {
    match kind {
        Kind::Scorer => r#"{"id": request["id"], "value": …}"#,
        Kind::Adapter => r#"{"id": request["id"], "outputs": …}"#,
    }
}

impl Flaw {
    /// What to change in a program that printed `text` and no reply.
    pub fn explain(self, text: &str, kind: Kind) -> Failure {
        let (code, problem) = match (self, kind) {
            (Self::NoId, _) => (code::SCORER_ERROR, "lacks the request's `id`"),
            (Self::NotJson, _) => (code::SCORER_ERROR, "is not one line of JSON"),
            (Self::NoResult(_), Kind::Scorer) => (code::INVALID_SCORER_VALUE, "has neither `value` nor `error`"),
            (Self::NoResult(_), Kind::Adapter) => (code::SCORER_ERROR, "has neither `outputs` nor `error`"),
        };
        Failure::new(code, format!("its reply {problem}; print {} in place of `{}`", example(kind), excerpt(text, 100)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_result_with_a_waiting_id_is_a_reply() {
        let cases = [
            (r#"{"outputs": "a", "id": 7}"#, Line::Reply(7)),
            ("{\"id\": \"7\", \"outputs\": null}\r", Line::Reply(7)),
            (r#"{"id": 7.0, "error": {"message": "no"}}"#, Line::Reply(7)),
            (r#"{"id": 7, "outputs": -Infinity}"#, Line::Reply(7)),
            (r#"{"id": 7, "inputs": {}, "outputs": "a"}"#, Line::Reply(7)),
            (r#"{"id": 7, "inputs": {}, "outputs": null}"#, Line::Flawed(Flaw::NoResult(7))),
            (r#"{"id": 7, "value": 1, "error": null}"#, Line::Flawed(Flaw::NoResult(7))),
            (r#"{"id": 6, "outputs": "a"}"#, Line::Flawed(Flaw::NoId)),
            (r#"{"outputs": {"id": 7}}"#, Line::Flawed(Flaw::NoId)),
            ("[7]", Line::Flawed(Flaw::NoId)),
            ("{'id': 7, 'outputs': 'a'}", Line::Flawed(Flaw::NotJson)),
            (r#"{"id": 7, "level": "warn", "error": "retrying"}"#, Line::Log),
            (r#"sending {"id": 7, "outputs": "a"}"#, Line::Log),
            ("", Line::Log),
        ];
        for (text, expected) in cases {
            assert_eq!(classify(text, |id| (id == 7).then_some(Kind::Adapter)), expected, "{text}");
        }
    }
}
