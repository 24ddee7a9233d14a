//! Spans as OTLP/JSON, and as MLflow's client writes them into a file.

use base64::prelude::{BASE64_STANDARD, Engine};
use scorebox_model::{Event, Fields, Json, Span, Status, digest};
use serde_json::{Value, json};

use crate::text::python_json;

/// `span` of the trace `trace_id`, which starts at `start_ms`.
pub(super) fn encode(span: &Span, trace_id: &str, start_ms: i64) -> Value {
    let time = |offset_ns: i64| time(start_ms, offset_ns).to_string();
    let kind = kind_of(span);
    let attributes = attributes_of(span, &kind);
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

/// The same for a trace's file.
pub(super) fn encode_for_file(span: &Span, trace_id: &str, start_ms: i64) -> Value {
    let base64 = |id: &str| BASE64_STANDARD.encode(hex::decode(id).unwrap_or_default());
    let (kind, request_id) = (kind_of(span), Json::of(trace_id));
    let attributes = attributes_of(span, &kind).chain([("mlflow.traceRequestId", &request_id)]);
    let event = |Event { name, time_ns, attributes }: &Event| json!({ "name": name, "time_unix_nano": time(start_ms, *time_ns), "attributes": attributes });
    let code = match span.status {
        Status::Unset => "STATUS_CODE_UNSET",
        Status::Ok => "STATUS_CODE_OK",
        Status::Error => "STATUS_CODE_ERROR",
    };
    json!({
        "trace_id": base64(trace_id.trim_start_matches("tr-")),
        "span_id": base64(&span_id(&span.id)),
        "parent_span_id": span.parent.as_deref().map(|parent| base64(&span_id(parent))),
        "name": span.name,
        "start_time_unix_nano": time(start_ms, span.start_ns),
        "end_time_unix_nano": time(start_ms, span.end_ns.unwrap_or(span.start_ns)),
        "status": { "code": code, "message": span.status_message },
        "attributes": attributes.map(|(key, value)| (key, python_json(value))).collect::<Value>(),
        "events": span.events.iter().map(event).collect::<Value>(),
    })
}

fn time(start_ms: i64, offset_ns: i64) -> i64 {
    start_ms.saturating_mul(1_000_000).saturating_add(offset_ns).max(1)
}

fn kind_of(span: &Span) -> Json<'static> {
    Json::of(if span.kind.is_empty() { "UNKNOWN" } else { &span.kind })
}

fn attributes_of<'s>(span: &'s Span, kind: &'s Json<'static>) -> impl Iterator<Item = (&'s str, &'s Json<'static>)> {
    let known = [
        ("mlflow.spanType", Some(kind)),
        ("mlflow.spanInputs", span.inputs.as_ref()),
        ("mlflow.spanOutputs", span.outputs.as_ref()),
    ];
    span.attributes.iter().chain(known.into_iter().filter_map(|(key, value)| Some((key, value?))))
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
