//! Finds a span's type, inputs and outputs among the attributes of MLflow, OpenInference, `gen_ai.*` and OpenLLMetry.

use std::collections::BTreeMap;

use scorebox_model::{Fields, Json, Span};

use crate::raw::{self, Object};

/// Where inputs and outputs are kept, best first. The `gcp` keys are those of Google's Agent Development Kit.
const INPUT_KEYS: [&str; 7] = [
    "input.value",
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.args",
    "gcp.vertex.agent.tool_call_args",
    "gen_ai.input.messages",
    "gen_ai.retrieval.query.text",
    "traceloop.entity.input",
];
const OUTPUT_KEYS: [&str; 7] = [
    "output.value",
    "gen_ai.tool.call.result",
    "gcp.vertex.agent.tool_response",
    "gen_ai.output.messages",
    "gen_ai.retrieval.documents",
    "gen_ai.output",
    "traceloop.entity.output",
];

/// Fills in the span's type, inputs and outputs. Only MLflow's own three attributes are taken out for it.
pub fn apply(mut span: Span) -> Span {
    let attributes = &mut span.attributes;
    let kind = take(attributes, "mlflow.spanType");
    (span.inputs, span.outputs) = (take(attributes, "mlflow.spanInputs"), take(attributes, "mlflow.spanOutputs"));
    if let Some(kind) = kind {
        span.kind = kind.to_text().into_owned();
        return span;
    }
    span.kind = kind_of(attributes);
    span.inputs = span.inputs.or_else(|| inputs(attributes, &span.kind));
    span.outputs = span.outputs.or_else(|| outputs(attributes, &span.kind));
    span
}

/// Removes an attribute, and returns it unless it is null.
pub fn take(attributes: &mut Fields<'static>, key: &str) -> Option<Json<'static>> {
    let index = attributes.0.iter().position(|(name, _)| name == key)?;
    Some(attributes.0.remove(index).1).filter(|value| !value.is_null())
}

/// The conversation that a span says it belongs to.
pub fn session(span: &Span) -> Option<String> {
    let id = [SESSION_KEY, "session.id", "gen_ai.conversation.id"].iter().find_map(|key| span.attributes.get(key))?;
    raw::scalar(id.get()).map(String::from).filter(|id| !id.is_empty())
}

fn kind_of(attributes: &Fields<'_>) -> String {
    let text = |key| attributes.get(key).and_then(Json::as_str);
    if let Some(kind) = text("openinference.span.kind").or_else(|| text("traceloop.span.kind")) {
        return kind.to_uppercase();
    }
    let kind = match text("gen_ai.operation.name").or_else(|| text("llm.request.type")).as_deref() {
        Some("execute_tool") => "TOOL",
        Some("chat") => "CHAT_MODEL",
        Some("text_completion" | "completion" | "generate_content" | "call_llm") => "LLM",
        Some("embeddings" | "embedding") => "EMBEDDING",
        Some("retrieval") => "RETRIEVER",
        Some("rerank") => "RERANKER",
        Some("invoke_agent" | "create_agent") => "AGENT",
        Some("invoke_workflow") => "WORKFLOW",
        _ if text("gen_ai.tool.name").is_some() => "TOOL",
        _ if text("gen_ai.request.model").is_some() => "LLM",
        _ => "UNKNOWN",
    };
    kind.to_owned()
}

fn inputs(attributes: &Fields<'static>, kind: &str) -> Option<Json<'static>> {
    if kind == "TOOL" {
        return first(attributes, &INPUT_KEYS).map(keyword_arguments);
    }
    first(attributes, &INPUT_KEYS)
        .or_else(|| messages(attributes, "gen_ai.prompt.", ""))
        .or_else(|| messages(attributes, "llm.input_messages.", "message."))
        .or_else(|| first(attributes, &["gen_ai.prompt", "gcp.vertex.agent.llm_request"]).filter(is_recorded))
}

fn outputs(attributes: &Fields<'static>, kind: &str) -> Option<Json<'static>> {
    let documents = numbered(attributes, "retrieval.documents.", "document.");
    if !documents.is_empty() {
        return Some(Json::of(&documents));
    }
    first(attributes, &OUTPUT_KEYS)
        .or_else(|| messages(attributes, "gen_ai.completion.", ""))
        .or_else(|| messages(attributes, "llm.output_messages.", "message."))
        .or_else(|| first(attributes, &["gen_ai.completion", "gcp.vertex.agent.llm_response"]).filter(is_recorded))
        // OpenInference writes no attribute for a search that found nothing.
        .or_else(|| {
            let found_nothing = kind == "RETRIEVER" && attributes.get("openinference.span.kind").is_some();
            found_nothing.then(|| Json::of(&documents))
        })
}

/// Google's kit writes `{}` for content that it was told not to record.
fn is_recorded(value: &Json<'_>) -> bool {
    value.get() != "{}"
}

/// The first of `keys` that is there. An attribute cannot be an object, so one comes as JSON in a string.
pub fn first(attributes: &Fields<'static>, keys: &[&str]) -> Option<Json<'static>> {
    keys.iter().find_map(|key| attributes.get(key)).filter(|value| !value.is_null()).map(unpacked)
}

pub fn unpacked(value: &Json<'_>) -> Json<'static> {
    value.as_str().and_then(|text| raw::embedded(&text)).unwrap_or_else(|| value.clone().into_owned())
}

/// A tool's own arguments, where the instrumentation recorded the Python call around them.
fn keyword_arguments(call: Json<'static>) -> Json<'static> {
    let wrapper = Object::parse(call.get()).filter(|call| call.get("args").is_none_or(|args| args == "[]"));
    let keywords = wrapper.and_then(|call| call.raw("kwargs")).filter(|keywords| keywords.get().starts_with('{'));
    keywords.map(|keywords| Json::from(keywords).into_owned()).unwrap_or(call)
}

fn messages(attributes: &Fields<'static>, prefix: &str, inner: &str) -> Option<Json<'static>> {
    let messages = numbered(attributes, prefix, inner);
    (!messages.is_empty()).then(|| Json::of(&BTreeMap::from([("messages", messages)])))
}

/// The list that was flattened into attributes named `{prefix}{index}.{inner}{key}`, in numeric order.
pub fn numbered<'a>(attributes: &'a Fields<'static>, prefix: &str, inner: &str) -> Vec<Fields<'a>> {
    let mut items = BTreeMap::<u64, Fields>::new();
    for (name, value) in attributes.iter() {
        if let Some((index, key)) = name.strip_prefix(prefix).and_then(|rest| rest.split_once('.'))
            && let (Ok(index), Some(key)) = (index.parse(), key.strip_prefix(inner))
        {
            items.entry(index).or_default().0.push((key.into(), value.borrowed()));
        }
    }
    items.into_values().collect()
}

/// The key of MLflow's trace metadata that names the conversation.
pub const SESSION_KEY: &str = "mlflow.trace.session";
