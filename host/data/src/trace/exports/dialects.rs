//! What Langfuse, LangSmith and Phoenix call the parts of a span in their exports.
//!
//! Each list is of paths, and the first that a record has counts. Langfuse's API writes camel case, and its Python
//! SDK snake case.

use crate::raw::{self, Object};

type Paths = &'static [&'static str];

/// One kind of record.
pub struct Dialect {
    /// For messages, with an article.
    pub what: &'static str,
    pub is_record: fn(&Object<'_>) -> bool,
    /// Whether the record describes a whole trace, and is no span of it.
    pub is_header: bool,
    pub trace_id: Paths,
    pub id: Paths,
    pub parent: Paths,
    pub start: Paths,
    pub end: Paths,
    pub status: Paths,
    pub status_message: Paths,
    /// A failure's text, whose presence marks the span as failed.
    pub error: Paths,
    /// Lists of the records below this one, or of their ids.
    pub children: Paths,
    /// Whether a span's parent is always in the same tool, so that its absence means a gap in the export.
    pub has_all_parents: bool,
    /// The attribute that each value becomes. These are the ones that the tool's SDK writes in OTLP.
    pub attributes: &'static [(&'static str, Paths)],
    /// Objects whose members become attributes, with the prefix that they get.
    pub spread: &'static [(&'static str, &'static str)],
}

pub const DIALECTS: [&Dialect; 5] =
    [&LANGFUSE_OBSERVATION, &LANGFUSE_TRACE, &LANGSMITH_RUN, &PHOENIX_SPAN, &JAVASCRIPT_SPAN];

const NONE: Dialect = Dialect {
    what: "",
    is_record: |_| false,
    is_header: false,
    trace_id: &[],
    id: &["id"],
    parent: &[],
    start: &["start_time", "startTime"],
    end: &["end_time", "endTime"],
    status: &[],
    status_message: &["status_message", "statusMessage"],
    error: &[],
    children: &[],
    has_all_parents: false,
    attributes: &[],
    spread: &[],
};

const LANGFUSE_OBSERVATION: Dialect = Dialect {
    what: "a Langfuse observation",
    is_record: is_observation,
    trace_id: &["traceId", "trace_id"],
    parent: &["parentObservationId", "parent_observation_id"],
    status: &["level"],
    attributes: &[
        ("langfuse.observation.type", &["type"]),
        ("langfuse.observation.input", &["input"]),
        ("langfuse.observation.output", &["output"]),
        ("langfuse.observation.metadata", &["metadata"]),
        ("langfuse.observation.model.name", &["model", "providedModelName", "provided_model_name"]),
        ("langfuse.observation.completion_start_time", &["completionStartTime", "completion_start_time"]),
        ("langfuse.observation.usage_details", &["usageDetails", "usage_details", "usage"]),
        ("langfuse.observation.cost_details", &["costDetails", "cost_details"]),
        ("gen_ai.usage.cost", &["totalCost", "total_cost", "calculatedTotalCost", "calculated_total_cost"]),
        // Langfuse keeps the attributes of another tool's span here, and may not have typed it from them.
        ("gen_ai.operation.name", &["metadata.attributes.gen_ai.operation.name"]),
        ("gen_ai.tool.name", &["metadata.attributes.gen_ai.tool.name"]),
        ("openinference.span.kind", &["metadata.attributes.openinference.span.kind"]),
        ("tool.name", &["metadata.attributes.tool.name"]),
        ("ai.operationId", &["metadata.attributes.ai.operationId"]),
        ("ai.toolCall.name", &["metadata.attributes.ai.toolCall.name"]),
        ("session.id", &["sessionId", "session_id"]),
        ("user.id", &["userId", "user_id"]),
    ],
    ..NONE
};

const LANGFUSE_TRACE: Dialect = Dialect {
    what: "a Langfuse trace",
    is_record: is_langfuse_trace,
    is_header: true,
    trace_id: &["id"],
    start: &["timestamp"],
    children: &["observations"],
    attributes: &[
        ("langfuse.trace.input", &["input"]),
        ("langfuse.trace.output", &["output"]),
        ("langfuse.trace.metadata", &["metadata"]),
        ("session.id", &["sessionId", "session_id"]),
        ("user.id", &["userId", "user_id"]),
    ],
    ..NONE
};

const LANGSMITH_RUN: Dialect = Dialect {
    what: "a LangSmith run",
    is_record: is_run,
    trace_id: &["trace_id", "parent_run_ids.0"],
    id: &["id", "run_id"],
    parent: &["parent_run_id", "parent_run_ids[-1]"],
    status: &["status"],
    error: &["error"],
    children: &["child_runs", "child_run_ids", "direct_child_run_ids"],
    has_all_parents: true,
    attributes: &[
        ("langsmith.span.kind", &["run_type"]),
        ("gen_ai.prompt", &["inputs"]),
        ("gen_ai.completion", &["outputs"]),
        ("gen_ai.tool.definitions", &["extra.invocation_params.tools"]),
        ("gen_ai.usage.input_tokens", &["prompt_tokens", "extra.metadata.usage_metadata.input_tokens"]),
        ("gen_ai.usage.output_tokens", &["completion_tokens", "extra.metadata.usage_metadata.output_tokens"]),
        ("gen_ai.usage.total_tokens", &["total_tokens", "extra.metadata.usage_metadata.total_tokens"]),
        ("gen_ai.usage.cost", &["total_cost", "extra.metadata.usage_metadata.total_cost"]),
        ("langsmith.first_token_time", &["first_token_time"]),
        // A run's own `session_id` names its project.
        ("langsmith.metadata.thread_id", &["thread_id"]),
    ],
    spread: &[("extra.metadata", "langsmith.metadata."), ("metadata", "langsmith.metadata.")],
    ..NONE
};

/// Also what OpenTelemetry's console exporter prints.
const PHOENIX_SPAN: Dialect = Dialect {
    what: "a Phoenix span",
    is_record: is_phoenix_span,
    trace_id: &["context.trace_id", "trace_id"],
    id: &["context.span_id", "span_id"],
    parent: &["parent_id", "parent.span_id"],
    status: &["status_code", "status.status_code"],
    status_message: &["status_message", "status.description"],
    attributes: &[("openinference.span.kind", &["span_kind"])],
    spread: &[("attributes", "")],
    ..NONE
};

/// A span of OpenTelemetry's JavaScript SDK, which is how those of Vercel's are saved without a collector.
const JAVASCRIPT_SPAN: Dialect = Dialect {
    what: "an OpenTelemetry span",
    is_record: |record| has_any(record, &["spanContext", "_spanContext"]) && has_any(record, &["startTime"]),
    trace_id: &["spanContext.traceId", "_spanContext.traceId"],
    id: &["spanContext.spanId", "_spanContext.spanId"],
    parent: &["parentSpanContext.spanId", "parentSpanId"],
    status: &["status.code"],
    status_message: &["status.message"],
    spread: &[("attributes", "")],
    ..NONE
};

fn has_any(record: &Object<'_>, keys: &[&str]) -> bool {
    keys.iter().any(|key| record.member(key).is_some())
}

fn is_observation(record: &Object<'_>) -> bool {
    const TYPES: [&str; 10] =
        ["SPAN", "GENERATION", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"];
    let is_typed = raw::first_string(record, &["type"]).is_some_and(|kind| TYPES.contains(&kind.as_ref()));
    is_typed && has_any(record, &["id"]) && has_any(record, &["startTime", "start_time"])
}

fn is_langfuse_trace(record: &Object<'_>) -> bool {
    // A log of one's own may well have an id, a time, a session and tags, so it takes a rarer key.
    let is_marked = has_any(record, &["htmlPath", "html_path", "bookmarked"])
        || (has_any(record, &["release", "observations"])
            && has_any(record, &["sessionId", "session_id"])
            && has_any(record, &["tags"]));
    let nests = record.get("observations").and_then(|list| Object::parse(raw::at(list, "0")?));
    has_any(record, &["id"])
        && has_any(record, &["timestamp"])
        && (is_marked || nests.is_some_and(|first| is_observation(&first)))
}

fn is_run(record: &Object<'_>) -> bool {
    const TYPES: [&str; 7] = ["chain", "llm", "tool", "retriever", "embedding", "prompt", "parser"];
    let kind = raw::first_string(record, &["run_type"]);
    kind.is_some_and(|kind| TYPES.contains(&kind.to_lowercase().as_str())) && has_any(record, &["id", "run_id"])
}

fn is_phoenix_span(record: &Object<'_>) -> bool {
    let has_id = |key: &str| {
        has_any(record, &[&format!("context.{key}")])
            || record.get("context").is_some_and(|ids| raw::at(ids, key).is_some())
    };
    let is_flat = ["trace_id", "span_id", "name", "attributes"].iter().all(|key| has_any(record, &[key]));
    has_any(record, &["start_time"]) && (is_flat || (has_id("trace_id") && has_id("span_id")))
}
