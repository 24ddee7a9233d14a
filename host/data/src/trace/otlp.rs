//! OTLP in JSON, also under the older names that Tempo uses.

use std::collections::{HashMap, HashSet};

use scorebox_model::{Event, Trace};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::assemble::assemble;
use super::errors::{malformed, several};
use super::wire::{Attributes, Encoding, WireLog, WireSpan, hex_id};
use super::{conventions, mlflow};
use crate::Error;
use crate::raw::{self, Object};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resource<'a> {
    #[serde(borrow)]
    resource: Option<&'a RawValue>,
    #[serde(alias = "scope_spans", alias = "instrumentationLibrarySpans", default)]
    scope_spans: Vec<Scope<'a>>,
    #[serde(alias = "scope_logs", default)]
    scope_logs: Vec<Scope<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Scope<'a> {
    #[serde(borrow, default)]
    spans: Vec<WireSpan<'a>>,
    #[serde(alias = "log_records", default)]
    log_records: Vec<&'a RawValue>,
}

/// The list of resources, if `document` is an OTLP export.
pub fn resources<'a>(document: &Object<'a>) -> Option<&'a str> {
    resources_by(|key| document.get(key))
}

/// The same, given the JSON under each of its keys.
pub fn resources_by<'a>(get: impl Fn(&str) -> Option<&'a str>) -> Option<&'a str> {
    // `batches` is a word that any dataset might use.
    let is_tempo = |batches: &&str| {
        let first = raw::at(batches, "0").and_then(Object::parse).unwrap_or_default();
        first.get("scopeSpans").or(first.get("instrumentationLibrarySpans")).is_some()
    };
    get("resourceSpans").or_else(|| get("resource_spans")).or_else(|| get("batches").filter(is_tempo))
}

/// The id of the trace that a span belongs to.
pub fn trace_id(span: &str) -> Result<Option<String>, Error> {
    #[derive(Deserialize)]
    struct Owner<'a> {
        #[serde(alias = "traceId", borrow)]
        trace_id: Option<&'a RawValue>,
    }

    Ok(hex_id(serde_json::from_str::<Owner>(span).map_err(malformed)?.trace_id))
}

/// Whether a log record is an event of the `gen_ai` conventions. Those hold a model call's messages.
pub fn is_gen_ai_event(record: &str) -> bool {
    let may_be = memchr::memmem::find(record.as_bytes(), b"gen_ai.").is_some();
    may_be && serde_json::from_str::<WireLog>(record).is_ok_and(|log| log.into_event().is_some())
}

/// Reads the export of one trace, given its list of resources.
pub fn parse(export: &Object<'_>, resources: &str) -> Result<Trace, Error> {
    let mut trace = Trace::default();
    let mut logged = logged_events(export)?;
    let (mut trace_ids, mut span_ids) = (HashSet::new(), HashSet::new());
    for resource in serde_json::from_str::<Vec<Resource>>(resources).map_err(malformed)? {
        if let Some(attributes) = resource.resource.and_then(|resource| raw::at(resource.get(), "attributes")) {
            let attributes: Attributes = serde_json::from_str(attributes).map_err(malformed)?;
            for (key, value) in mlflow::texts(&attributes.plain()) {
                trace.metadata.entry(key).or_insert(value);
            }
        }
        for span in resource.scope_spans.into_iter().flat_map(|scope| scope.spans) {
            trace_ids.insert(hex_id(span.trace_id));
            let mut span = span.into_span(Encoding::Exported);
            // An exporter that retries sends a span twice.
            if span.id.is_empty() || span_ids.insert((span.id.clone(), span.start_ns, span.name.clone())) {
                span.events.extend(logged.remove(&span.id).unwrap_or_default());
                trace.spans.push(conventions::apply(span));
            }
        }
    }
    if trace_ids.len() != 1 {
        return Err(several(trace_ids.len()));
    }
    let mlflow_id = trace.spans.iter().find_map(|span| span.attributes.get("mlflow.traceRequestId")?.as_str());
    trace.id = mlflow_id.map(String::from).or(trace_ids.into_iter().flatten().next()).unwrap_or_default();
    conventions::apply_to_root(&mut trace.spans);
    Ok(assemble(trace))
}

/// The `gen_ai` events among the export's log records, in time order, by the id of their span.
fn logged_events(export: &Object<'_>) -> Result<HashMap<String, Vec<Event>>, Error> {
    let mut events = HashMap::<_, Vec<Event>>::new();
    let Some(resources) = export.get("resourceLogs").or(export.get("resource_logs")) else { return Ok(events) };
    let resources: Vec<Resource> = serde_json::from_str(resources).map_err(malformed)?;
    let mut seen = HashSet::new();
    for record in resources.iter().flat_map(|resource| &resource.scope_logs).flat_map(|scope| &scope.log_records) {
        if seen.insert(record.get())
            && let Some((span, event)) = serde_json::from_str::<WireLog>(record.get()).map_err(malformed)?.into_event()
        {
            events.entry(span).or_default().push(event);
        }
    }
    for of_one_span in events.values_mut() {
        of_one_span.sort_by_key(|event| event.time_ns);
    }
    Ok(events)
}
