//! Spans as OTLP/JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use scorebox_model::{Event, Fields, Json, Span, Status, digest};
use serde_json::{Value, json};

use crate::text::python_json;

/// `span` of the trace `trace_id`, which starts at `start_ms`.
pub(super) fn encode(span: &Span, trace_id: &str, start_ms: i64) -> Value {
    let time = |offset_ns: i64| start_ms.saturating_mul(1_000_000).saturating_add(offset_ns).max(1).to_string();
    let kind = Json::of(if span.kind.is_empty() { "UNKNOWN" } else { &span.kind });
    let known = [
        ("mlflow.spanType", Some(&kind)),
        ("mlflow.spanInputs", span.inputs.as_ref()),
        ("mlflow.spanOutputs", span.outputs.as_ref()),
    ];
    let attributes = span.attributes.iter().chain(known.into_iter().filter_map(|(key, value)| Some((key, value?))));
    let event = |Event { name, time_ns, attributes }: &Event| json!({ "name": name, "timeUnixNano": time(*time_ns), "attributes": plain_attributes(attributes) });
    let code = match span.status {
        Status::Unset => 0,
        Status::Ok => 1,
        Status::Error => 2,
    };
    json!({
        "traceId": trace_id.trim_start_matches("tr-"),
        "spanId": span_id(&span.id),
        "parentSpanId": span.parent.as_deref().map(span_id).unwrap_or_default(),
        "name": span.name,
        "kind": 1,
        "startTimeUnixNano": time(span.start_ns),
        "endTimeUnixNano": time(span.end_ns.unwrap_or(span.start_ns)),
        "status": { "code": code, "message": span.status_message },
        "attributes": attributes.map(|(key, value)| attribute(key, value)).collect::<Value>(),
        "events": span.events.iter().map(event).collect::<Value>(),
        "links": span.links.iter().filter_map(link).collect::<Value>(),
    })
}

/// `id` as the eight bytes that OTLP wants. An adapter may have named its spans in another way.
pub(super) fn span_id(id: &str) -> String {
    if is_hex(id, 8) { id.to_lowercase() } else { digest(id.as_bytes())[..16].to_owned() }
}

fn is_hex(id: &str, bytes: usize) -> bool {
    id.len() == 2 * bytes && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The server parses a string that holds a JSON string, list or object, but not one that holds a number.
fn attribute(key: &str, value: &Json<'_>) -> Value {
    let text = python_json(value);
    let value = match text.as_str() {
        "null" => json!({}),
        "true" | "false" => json!({ "boolValue": text == "true" }),
        _ if text.starts_with(['"', '[', '{']) => json!({ "stringValue": text }),
        _ if text.contains(['.', 'e']) => json!({ "doubleValue": text }),
        _ => json!({ "intValue": text }),
    };
    json!({ "key": key, "value": value })
}

/// The attributes of events and links, whose strings the server does not parse.
fn plain_attributes(fields: &Fields<'_>) -> Value {
    let plain = |(key, value): (&str, &Json<'_>)| match value.as_str() {
        Some(text) => json!({ "key": key, "value": { "stringValue": text } }),
        None => attribute(key, value),
    };
    fields.iter().map(plain).collect()
}

/// A link in any of the trace formats, which spell ids in hexadecimal or base64.
fn link(link: &Json<'_>) -> Option<Value> {
    let fields: Fields<'_> = link.to().ok()?;
    let id = |keys: [&str; 2], bytes| {
        let id = keys.iter().find_map(|key| fields.get(key))?.as_str()?;
        let id = id.trim_start_matches("tr-");
        let id = if is_hex(id, bytes) { id.to_owned() } else { hex::encode(BASE64_STANDARD.decode(id).ok()?) };
        is_hex(&id, bytes).then_some(id)
    };
    let attributes = fields.get("attributes").and_then(|attributes| match attributes.to::<Fields<'_>>() {
        Ok(named) => Some(plain_attributes(&named)),
        Err(_) => attributes.to().ok().filter(Value::is_array),
    });
    Some(json!({
        "traceId": id(["trace_id", "traceId"], 16)?,
        "spanId": id(["span_id", "spanId"], 8)?,
        "attributes": attributes,
    }))
}
