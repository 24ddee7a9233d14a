//! Finds a span's type, inputs, outputs and conversation, under the names that each tool gives them.

use scorebox_model::{Fields, Json, Span};

use super::attributes::{first, named, numbered, take, unpacked};
use super::{events, wrappers};
use crate::raw;

/// The key of MLflow's trace metadata that names the conversation.
pub const SESSION_KEY: &str = "mlflow.trace.session";
/// The type of a span that has none that we know.
pub const UNKNOWN: &str = "UNKNOWN";

/// In these tables the best name comes first. `ai.*` is Vercel's SDK, and `gcp.*` Google's Agent Development Kit.
const SESSION_KEYS: [&str; 9] = [
    SESSION_KEY,
    "session.id",
    "gen_ai.conversation.id",
    "langfuse.session.id",
    // `langsmith.trace.session_id` is no such key: it names a project.
    "langsmith.metadata.session_id",
    "langsmith.metadata.thread_id",
    "langsmith.metadata.conversation_id",
    "ai.telemetry.metadata.sessionId",
    "ai.telemetry.metadata.session_id",
];
/// These hold a type's name. They go before the operation, which for LangSmith's retrievers is `embeddings`.
const TYPE_KEYS: [&str; 4] =
    ["openinference.span.kind", "traceloop.span.kind", "langfuse.observation.type", "langsmith.span.kind"];
const OPERATION_KEYS: [&str; 3] = ["ai.operationId", "gen_ai.operation.name", "llm.request.type"];
const INPUT_KEYS: [(&str, Form); 11] = [
    ("input.value", Form::Packed),
    ("langfuse.observation.input", Form::Langfuse),
    ("gen_ai.tool.call.arguments", Form::Packed),
    ("gen_ai.tool.args", Form::Packed),
    ("gcp.vertex.agent.tool_call_args", Form::Packed),
    ("ai.toolCall.args", Form::Json),
    ("ai.value", Form::Json),
    ("ai.values", Form::Packed),
    ("gen_ai.input.messages", Form::Packed),
    ("gen_ai.retrieval.query.text", Form::Packed),
    ("traceloop.entity.input", Form::Packed),
];
const OUTPUT_KEYS: [(&str, Form); 13] = [
    ("output.value", Form::Packed),
    ("langfuse.observation.output", Form::Langfuse),
    ("gen_ai.tool.call.result", Form::Packed),
    ("gcp.vertex.agent.tool_response", Form::Packed),
    ("ai.toolCall.result", Form::Json),
    ("ai.response.object", Form::Json),
    ("ai.result.object", Form::Json),
    ("ai.response.text", Form::Plain),
    ("ai.result.text", Form::Plain),
    ("gen_ai.output.messages", Form::Packed),
    ("gen_ai.retrieval.documents", Form::Packed),
    ("gen_ai.output", Form::Packed),
    ("traceloop.entity.output", Form::Packed),
];

/// What a string in an attribute stands for.
#[derive(Clone, Copy)]
enum Form {
    /// Itself.
    Plain,
    /// A list or an object if it is the JSON of one, else itself.
    Packed,
    /// Whatever it is the JSON of.
    Json,
    /// As `Packed`, but a string may be in quotes too, and arguments within the Python call.
    Langfuse,
}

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
    if span.inputs.is_none() {
        let found = inputs(&span.attributes, &span.kind).or_else(|| events::inputs(&span));
        span.inputs = found.map(if span.kind == "TOOL" { wrappers::tool_arguments } else { wrappers::plain_messages });
    }
    if span.outputs.is_none() {
        let found = outputs(&span.attributes, &span.kind).or_else(|| events::outputs(&span));
        span.outputs = found.map(wrappers::plain_messages);
    }
    span
}

/// Gives the root the input and output that an app told Langfuse are those of the whole trace.
pub fn apply_to_root(spans: &mut [Span]) {
    let stated = |key| spans.iter().find_map(|span| read(&span.attributes, &[(key, Form::Langfuse)]));
    let inputs = stated("langfuse.trace.input").map(wrappers::plain_messages);
    let outputs = stated("langfuse.trace.output").map(wrappers::plain_messages);
    if let Some(root) = spans.iter_mut().find(|span| span.parent.is_none() && !is_lookup(span)) {
        root.inputs = inputs.or(root.inputs.take());
        root.outputs = outputs.or(root.outputs.take());
    }
}

/// Whether the span's inputs and outputs are those of a tool or a search, and so not the app's.
pub fn is_lookup(span: &Span) -> bool {
    matches!(span.kind.as_str(), "TOOL" | "RETRIEVER" | "EMBEDDING" | "RERANKER")
}

/// The conversation that a span says it belongs to.
pub fn session(span: &Span) -> Option<String> {
    let ids = span.attributes.iter().filter_map(|(name, value)| {
        let rank = SESSION_KEYS.iter().position(|key| *key == name)?;
        Some((rank, raw::scalar(value.get()).filter(|id| !id.is_empty())?))
    });
    ids.min().map(|(_, id)| id.into_owned())
}

fn kind_of(attributes: &Fields<'_>) -> String {
    let text = |key: &str| attributes.get(key).and_then(Json::as_str);
    let stated = TYPE_KEYS.iter().find_map(|key| match text(key)?.to_uppercase() {
        kind if matches!(kind.as_str(), "" | UNKNOWN | "SPAN" | "EVENT") => None,
        kind if kind == "GENERATION" => Some("LLM".to_owned()),
        kind => Some(kind),
    });
    stated.unwrap_or_else(|| {
        let kind = match OPERATION_KEYS.iter().find_map(|key| kind_of_operation(&text(key)?)) {
            Some(kind) => kind,
            None if text("gen_ai.tool.name").is_some() => "TOOL",
            None if text("gen_ai.request.model").is_some() => "LLM",
            None => UNKNOWN,
        };
        kind.to_owned()
    })
}

fn kind_of_operation(operation: &str) -> Option<&'static str> {
    // Vercel's `ai.generateText.doGenerate` is one request of `ai.generateText`.
    let name = operation.strip_prefix("ai.").and_then(|rest| rest.split('.').next()).unwrap_or(operation);
    Some(match name {
        "execute_tool" | "toolCall" => "TOOL",
        "chat" | "chat.completions" => "CHAT_MODEL",
        "text_completion" | "completion" | "generate_content" | "call_llm" => "LLM",
        "generateText" | "streamText" | "generateObject" | "streamObject" => "LLM",
        "embeddings" | "embedding" | "embed" | "embedMany" => "EMBEDDING",
        "retrieval" => "RETRIEVER",
        "rerank" => "RERANKER",
        "invoke_agent" | "create_agent" => "AGENT",
        "invoke_workflow" => "WORKFLOW",
        _ => return None,
    })
}

fn inputs(attributes: &Fields<'static>, kind: &str) -> Option<Json<'static>> {
    let found = read(attributes, &INPUT_KEYS);
    if kind == "TOOL" {
        return found.or_else(|| first(attributes, &["gen_ai.prompt"]));
    }
    found
        .or_else(|| first(attributes, &["ai.prompt.messages"]).map(|messages| named("messages", messages)))
        .or_else(|| first(attributes, &["ai.prompt"]).map(wrappers::vercel_prompt))
        .or_else(|| messages(attributes, "gen_ai.prompt.", ""))
        .or_else(|| messages(attributes, "llm.input_messages.", "message."))
        .or_else(|| first(attributes, &["gen_ai.prompt", "gcp.vertex.agent.llm_request"]).filter(is_recorded))
}

fn outputs(attributes: &Fields<'static>, kind: &str) -> Option<Json<'static>> {
    let documents = numbered(attributes, "retrieval.documents.", "document.");
    if !documents.is_empty() {
        return Some(Json::of(&Vec::from_iter(documents.into_iter().map(with_whole_metadata))));
    }
    let found = read(attributes, &OUTPUT_KEYS);
    if let Some(calls) = first(attributes, &["ai.response.toolCalls", "ai.result.toolCalls"]) {
        let message = [("role", Some(Json::of("assistant"))), ("content", found), ("tool_calls", Some(calls))];
        return Some(Json::of(&indexmap::IndexMap::from(message)));
    }
    let whole = || {
        let whole = first(attributes, &["gen_ai.completion", "gcp.vertex.agent.llm_response"]).filter(is_recorded)?;
        if attributes.get("langsmith.span.kind").is_some() { wrappers::langsmith_output(whole) } else { Some(whole) }
    };
    found
        .or_else(|| messages(attributes, "gen_ai.completion.", ""))
        .or_else(|| messages(attributes, "llm.output_messages.", "message."))
        .or_else(whole)
        // OpenInference writes no attribute for a search that found nothing.
        .or_else(|| {
            let found_nothing = kind == "RETRIEVER" && attributes.get("openinference.span.kind").is_some();
            found_nothing.then(|| Json::of(&documents))
        })
}

fn read(attributes: &Fields<'_>, keys: &[(&str, Form)]) -> Option<Json<'static>> {
    let present = |&(key, form): &(&str, Form)| Some((attributes.get(key).filter(|value| !value.is_null())?, form));
    let (value, form) = keys.iter().find_map(present)?;
    Some(match form {
        Form::Plain => value.clone().into_owned(),
        Form::Packed => unpacked(value),
        Form::Json => decoded(value).unwrap_or_else(|| value.clone().into_owned()),
        Form::Langfuse => {
            // Its downloads put what the SDK had made JSON into JSON once more.
            wrappers::python_arguments(unquoted(unquoted(value.clone().into_owned())))
        }
    })
}

/// The string, list or object of which `value` is the JSON text, else `value`.
fn unquoted(value: Json<'static>) -> Json<'static> {
    decoded(&value).filter(|json| json.get().starts_with(['"', '{', '['])).unwrap_or(value)
}

fn decoded(value: &Json<'_>) -> Option<Json<'static>> {
    Json::parse(&value.as_str()?).ok().map(Json::into_owned)
}

/// `{}` is what Google's kit writes for content that it was told not to record, and LangSmith for a failed run.
fn is_recorded(value: &Json<'_>) -> bool {
    value.get() != "{}"
}

fn messages(attributes: &Fields<'static>, prefix: &str, inner: &str) -> Option<Json<'static>> {
    let messages = numbered(attributes, prefix, inner);
    (!messages.is_empty()).then(|| named("messages", messages))
}

/// Phoenix gives each key of a document's metadata an attribute of its own.
fn with_whole_metadata(document: Fields<'_>) -> Fields<'_> {
    let (mut whole, mut metadata) = (Fields::default(), Fields::default());
    for (name, value) in document.0 {
        match name.strip_prefix("metadata.") {
            Some(key) => metadata.0.push((key.to_owned().into(), value)),
            None => whole.0.push((name, value)),
        }
    }
    if !metadata.is_empty() {
        whole.set("metadata", Json::of(&metadata));
    }
    whole
}
