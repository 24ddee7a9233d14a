//! The JSON that Jaeger's interface downloads and its API returns.

use scorebox_model::{Event, Fields, Json, Span, Status, Trace};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::assemble::assemble;
use super::attributes::take;
use super::errors::malformed;
use super::{conventions, wire};
use crate::Error;
use crate::raw::{self, Object};

#[derive(Deserialize)]
struct JaegerTrace<'a> {
    #[serde(rename = "traceID")]
    id: String,
    #[serde(borrow)]
    spans: Vec<JaegerSpan<'a>>,
}

/// Its times are in microseconds.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JaegerSpan<'a> {
    #[serde(rename = "spanID")]
    id: String,
    operation_name: String,
    references: Option<Vec<Reference>>,
    start_time: i64,
    duration: Option<i64>,
    #[serde(borrow)]
    tags: Option<Vec<Tag<'a>>>,
    logs: Option<Vec<Log<'a>>>,
}

#[derive(Deserialize)]
struct Reference {
    #[serde(rename = "refType")]
    kind: String,
    #[serde(rename = "spanID")]
    span: String,
}

#[derive(Deserialize)]
struct Tag<'a> {
    key: String,
    #[serde(borrow)]
    value: Json<'a>,
}

#[derive(Deserialize)]
struct Log<'a> {
    timestamp: i64,
    #[serde(borrow)]
    fields: Option<Vec<Tag<'a>>>,
}

/// The traces, if `document` is a Jaeger export.
pub fn traces<'a>(document: &Object<'a>) -> Option<Vec<&'a RawValue>> {
    let traces = raw::items(document.get("data")?)?;
    let first = Object::parse(traces.first()?.get())?;
    first.get("traceID").and(first.get("spans")).map(|_| traces)
}

/// Reads one of those traces.
pub fn parse(json: &str) -> Result<Trace, Error> {
    let JaegerTrace { id, spans } = serde_json::from_str(json).map_err(malformed)?;
    Ok(assemble(Trace { id, spans: spans.into_iter().map(span).collect(), ..Trace::default() }))
}

fn span(span: JaegerSpan<'_>) -> Span {
    let attributes = wire::decode_mlflow(fields(span.tags));
    let text = |key| attributes.get(key).map(|value| value.to_text().into_owned());
    let status = match text("error").as_deref() {
        Some("true") => Status::Error,
        _ => wire::status_of(&text("otel.status_code").unwrap_or_default()),
    };
    let parent = span.references.into_iter().flatten().min_by_key(|reference| reference.kind != "CHILD_OF");
    let kind = text("span.kind").filter(|kind| kind != "internal");
    conventions::apply(Span {
        id: span.id,
        parent: parent.map(|reference| reference.span),
        name: span.operation_name,
        otel_kind: kind.map(|kind| format!("SPAN_KIND_{}", kind.to_uppercase())),
        start_ns: span.start_time.saturating_mul(1000),
        end_ns: span.duration.map(|duration| span.start_time.saturating_add(duration).saturating_mul(1000)),
        status,
        status_message: text("otel.status_description").unwrap_or_default(),
        events: span.logs.into_iter().flatten().map(event).collect(),
        attributes,
        ..Span::default()
    })
}

fn event(log: Log<'_>) -> Event {
    let mut attributes = fields(log.fields);
    let name = take(&mut attributes, "event").map(|name| name.to_text().into_owned());
    Event { name: name.unwrap_or_default(), time_ns: log.timestamp.saturating_mul(1000), attributes }
}

fn fields(tags: Option<Vec<Tag<'_>>>) -> Fields<'static> {
    Fields(tags.into_iter().flatten().map(|tag| (tag.key.into(), tag.value.into_owned())).collect())
}
