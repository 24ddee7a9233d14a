//! Every trace format in one shape, and what scorers want to know about a trace.

mod assemble;
mod attributes;
mod conventions;
mod coverage;
mod errors;
mod events;
pub mod exports;
pub mod extract;
mod failures;
pub mod first_token;
pub mod jaeger;
mod mlflow;
pub mod otlp;
mod requests;
mod tool_calls;
mod tree;
mod usage;
mod wire;
mod wrappers;

pub use conventions::SESSION_KEY;
pub use coverage::{searchable, with_spans};
use errors::{malformed, several};
use scorebox_model::{Json, Row, Span, Trace};
use tree::Tree;
pub use usage::{TraceUsage, span_usage, trace_usage};

use crate::error::{Error, listed};
use crate::raw::{self, Object};

/// The keys of our own shape.
pub const OUR_KEYS: [&str; 10] =
    ["id", "state", "start_ms", "duration_ms", "session", "metadata", "tags", "assessments", "info", "spans"];

/// The row's trace in our shape, or why it cannot be read. It is parsed once, by whoever asks first.
pub fn trace_of<'r>(row: &'r Row<'_>) -> Result<Option<&'r Trace>, &'r str> {
    let parsed = match (row.normalised_trace.get(), &row.trace) {
        (Some(parsed), _) => parsed,
        (None, Some(json)) => {
            let parse = || parse_trace(&json.to_text()).map(Box::new).map_err(|error| error.to_string());
            row.normalised_trace.get_or_init(parse)
        }
        (None, None) => return Ok(None),
    };
    parsed.as_deref().map(Some).map_err(String::as_str)
}

/// Reads one trace in any format of `docs/concepts/traces.md`, or a JSON string that holds one.
///
/// # Errors
///
/// If `json` is none of those, or holds several traces.
pub fn parse_trace(json: &str) -> Result<Trace, Error> {
    let json = raw::string(json.trim()).unwrap_or(json.into());
    if let Some(trace) = parse_if_mlflow(&json) {
        return Ok(trace);
    }
    if json.starts_with('[')
        && let Some(trace) = exports::parse(&json)?
    {
        return Ok(trace);
    }
    let document: Object = serde_json::from_str(&json).map_err(malformed)?;
    if let Some(resources) = otlp::resources(&document) {
        otlp::parse(&document, resources)
    } else if let Some(traces) = jaeger::traces(&document) {
        let [trace] = traces[..] else { return Err(several(traces.len())) };
        jaeger::parse(trace.get())
    } else if document.get("traceID").is_some() {
        jaeger::parse(&json)
    } else if document.get("info").or(document.get("trace_info")).is_some() && document.get("start_ms").is_none() {
        mlflow::parse(&json)
    } else if document.get("start_ms").is_none()
        && let Some(trace) = exports::parse(&json)?
    {
        Ok(trace)
    } else if let Some(inner) = document.get("trace").filter(|inner| raw::at(inner, "trace").is_none()) {
        // MLflow's and Tempo's replies to a request for one trace.
        parse_trace(inner)
    } else if document.get("spans").is_some() {
        parse_ours(&json)
    } else {
        let keys = listed(document.keys());
        let formats = "MLflow, OTLP, Jaeger, Langfuse, LangSmith and Phoenix";
        Err(Error::new(format!("the trace is in none of the formats of {formats}; its keys are {keys}")))
    }
}

/// Reads `json` in one pass if it starts as MLflow's traces do and is nothing but one.
pub fn parse_if_mlflow(json: &str) -> Option<Trace> {
    let first_key = json.strip_prefix('{')?.trim_ascii_start();
    (first_key.starts_with("\"info\"") || first_key.starts_with("\"trace_info\"")).then(|| mlflow::parse_bare(json))?
}

fn parse_ours(json: &str) -> Result<Trace, Error> {
    let trace: Trace = serde_json::from_str(json).map_err(malformed)?;
    // Read leniently, the spans of some other format would pass for a trace in which nothing happened.
    match trace.spans.iter().find(|span| span.kind.is_empty()) {
        Some(span) => Err(malformed(format!("the span {} has no `type`", listed([&span.name])))),
        None => Ok(trace),
    }
}

/// Whether an object with this key may be a trace: a quick test before [`is_trace`].
pub fn is_mark(key: &str) -> bool {
    matches!(key, "info" | "spans" | "resourceSpans" | "resource_spans" | "batches")
}

/// Whether this key of an object that is a trace belongs to the trace.
pub fn is_own_key(key: &str) -> bool {
    is_mark(key) || matches!(key, "data" | "trace_info" | "traceID" | "processes" | "warnings")
}

/// Whether a record is a trace rather than a row, given the JSON under each of its keys.
pub fn is_trace<'a>(get: impl Fn(&str) -> Option<&'a str>) -> bool {
    let has = |key| get(key).is_some();
    !has("trace")
        && ((has("spans") && (has("trace_info") || has("traceID") || has("start_ms")))
            || (has("info") && get("data").is_some_and(|data| raw::at(data, "spans").is_some()))
            || otlp::resources_by(&get).is_some())
}

/// What the app was asked and what it answered: the root span's inputs and outputs.
///
/// A root that records neither, such as an HTTP server's, is looked through: to the first agent or model span that
/// has inputs, and unless the trace failed, to the last that has outputs. The same goes for an agent's
/// model calls that were recorded with no span around them.
pub fn exchange(trace: &Trace) -> (Option<&Json<'static>>, Option<&Json<'static>>) {
    let speaks = |span: &&Span| matches!(span.kind.as_str(), "AGENT" | "CHAIN" | "WORKFLOW" | "LLM" | "CHAT_MODEL");
    let has_several_roots = trace.spans.iter().filter(|span| span.parent.is_none()).filter(speaks).count() > 1;
    if !has_several_roots
        && let Some(root) = trace.root().or_else(|| only_orphan(trace))
        && (root.inputs.is_some() || root.outputs.is_some())
    {
        return (root.inputs.as_ref(), root.outputs.as_ref());
    }
    let spans = || trace.spans.iter().filter(speaks);
    let first = spans().filter(|span| span.inputs.is_some()).min_by_key(|span| span.start_ns);
    let last = spans().filter(|span| span.outputs.is_some() && trace.state != "ERROR").max_by_key(|span| span.end_ns);
    (first.and_then(|span| span.inputs.as_ref()), last.and_then(|span| span.outputs.as_ref()))
}

/// The app's outermost span, where its parent was another service's or was not exported.
fn only_orphan(trace: &Trace) -> Option<&Span> {
    let [orphan] = Vec::from_iter(Tree::of(&trace.spans).roots())[..] else { return None };
    Some(&trace.spans[orphan]).filter(|span| !conventions::is_lookup(span))
}
