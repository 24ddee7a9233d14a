//! OTLP in JSON, also under the older names that Tempo uses.

use std::collections::HashSet;

use indexmap::IndexMap;
use scorebox_model::{Json, Trace};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::assemble::assemble;
use super::errors::{malformed, several};
use super::mlflow;
use super::wire::{Attributes, Encoding, WireSpan, hex_id};
use crate::Error;
use crate::raw::{self, Object};

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct ResourceSpans<'a, S> {
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    resource: Option<&'a RawValue>,
    #[serde(alias = "scope_spans", alias = "instrumentationLibrarySpans", default = "Vec::new")]
    scope_spans: Vec<ScopeSpans<'a, S>>,
}

#[derive(Deserialize, Serialize)]
struct ScopeSpans<'a, S> {
    #[serde(alias = "instrumentationLibrary", borrow, skip_serializing_if = "Option::is_none")]
    scope: Option<&'a RawValue>,
    #[serde(default = "Vec::new")]
    spans: Vec<S>,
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

/// Reads the resources of one trace.
pub fn parse(resources: &str) -> Result<Trace, Error> {
    let mut trace = Trace::default();
    let (mut trace_ids, mut span_ids) = (HashSet::new(), HashSet::new());
    for resource in serde_json::from_str::<Vec<ResourceSpans<WireSpan>>>(resources).map_err(malformed)? {
        if let Some(attributes) = resource.resource.and_then(|resource| raw::at(resource.get(), "attributes")) {
            let attributes: Attributes = serde_json::from_str(attributes).map_err(malformed)?;
            for (key, value) in mlflow::texts(&attributes.plain()) {
                trace.metadata.entry(key).or_insert(value);
            }
        }
        for span in resource.scope_spans.into_iter().flat_map(|scope| scope.spans) {
            trace_ids.insert(hex_id(span.trace_id));
            let span = span.into_span(Encoding::Exported);
            // An exporter that retries sends a span twice.
            if span.id.is_empty() || span_ids.insert((span.id.clone(), span.start_ns, span.name.clone())) {
                trace.spans.push(span);
            }
        }
    }
    if trace_ids.len() != 1 {
        return Err(several(trace_ids.len()));
    }
    let mlflow_id = trace.spans.iter().find_map(|span| span.attributes.get("mlflow.traceRequestId")?.as_str());
    trace.id = mlflow_id.map(String::from).or(trace_ids.into_iter().flatten().next()).unwrap_or_default();
    Ok(assemble(trace))
}

/// The spans of any number of exports, sorted into their traces.
#[derive(Default)]
pub struct Regrouped<'a>(IndexMap<Option<String>, Vec<ResourceSpans<'a, &'a RawValue>>>);

impl<'a> Regrouped<'a> {
    pub fn add(&mut self, export: &'a str) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Owner<'a> {
            #[serde(alias = "traceId", borrow)]
            trace_id: Option<&'a RawValue>,
        }

        let export: Object = serde_json::from_str(export).map_err(malformed)?;
        let listed = resources(&export).ok_or_else(|| Error::new("this is not an OTLP export like the first"))?;
        for ResourceSpans { resource, scope_spans } in serde_json::from_str::<Vec<_>>(listed).map_err(malformed)? {
            for ScopeSpans::<&RawValue> { scope, spans } in scope_spans {
                let mut by_trace = IndexMap::<_, Vec<_>>::new();
                for span in spans {
                    let owner: Owner = serde_json::from_str(span.get()).map_err(malformed)?;
                    by_trace.entry(hex_id(owner.trace_id)).or_default().push(span);
                }
                for (id, spans) in by_trace {
                    let scope_spans = vec![ScopeSpans { scope, spans }];
                    self.0.entry(id).or_default().push(ResourceSpans { resource, scope_spans });
                }
            }
        }
        Ok(())
    }

    /// One export per trace, in the order of their first spans.
    pub fn into_json(self) -> impl Iterator<Item = String> {
        self.0.into_values().map(|resources| format!("{{\"resourceSpans\":{}}}", Json::of(&resources).get()))
    }
}
