//! What many scorers read from a trace, in the shapes of `docs/reference/interface.md`.

use std::borrow::Cow;
use std::collections::HashSet;

use scorebox_model::{Json, Span, Status, Trace};
use serde::Serialize;

use super::failures::error;
pub use super::failures::failure;
use super::first_token::first_token_ms;
pub use super::tool_calls::tool_calls;
use super::tree::Tree;
use super::usage::{TraceUsage, trace_usage};
use super::{attributes, coverage};
use crate::error::listed;
use crate::raw::{self, Object};

/// The tool definitions that any model call was offered, each once.
pub fn tools(trace: &Trace) -> Vec<Json<'static>> {
    let mut seen = HashSet::new();
    let calls = trace.spans.iter().filter(|span| matches!(span.kind.as_str(), "LLM" | "CHAT_MODEL" | "AGENT"));
    calls.flat_map(offered).filter(|tool| seen.insert(tool.get().to_owned())).collect()
}

fn offered(span: &Span) -> Vec<Json<'static>> {
    let list =
        |json: &str| Some(raw::items(json)?.into_iter().map(|tool| attributes::unpacked(&tool.into())).collect());
    let declared =
        attributes::first(&span.attributes, &["mlflow.chat.tools", "gen_ai.tool.definitions", "ai.prompt.tools"]);
    let flattened = || {
        let schemas = attributes::numbered(&span.attributes, "llm.tools.", "tool.");
        let schemas = schemas.iter().filter_map(|tool| tool.get("json_schema").map(attributes::unpacked));
        let functions = attributes::numbered(&span.attributes, "llm.request.functions.", "");
        let functions = functions.into_iter().map(|mut function| {
            function.0.iter_mut().for_each(|(_, value)| *value = attributes::unpacked(value));
            Json::of(&function)
        });
        Some(schemas.chain(functions).collect::<Vec<_>>()).filter(|tools| !tools.is_empty())
    };
    let passed = || list(raw::at(span.inputs.as_ref().filter(|_| span.kind != "AGENT")?.get(), "tools")?);
    // Langfuse's handler for LangChain adds each definition to the messages.
    let among_messages = || {
        span.attributes.get("langfuse.observation.input")?;
        let messages = raw::items(span.inputs.as_ref()?.get())?.into_iter().map(Json::from);
        let contents = messages.filter_map(|message| attributes::part(&message, "content"));
        Some(contents.filter(|content| raw::at(content.get(), "function.name").is_some()).collect())
    };
    let declared = declared.and_then(|tools| list(tools.get()));
    declared.or_else(flattened).or_else(passed).or_else(among_messages).unwrap_or_default()
}

#[derive(Serialize)]
pub struct Retrieval<'a> {
    span_id: &'a str,
    query: Option<Cow<'a, str>>,
    documents: Vec<Document<'a>>,
}

#[derive(Serialize)]
struct Document<'a> {
    text: Option<Cow<'a, str>>,
    id: Option<Cow<'a, str>>,
    uri: Option<String>,
    metadata: Json<'static>,
}

/// The [`rankings`], if every document has its text.
///
/// It fails rather than let a scorer take documents that could not be read for an empty context.
pub fn retrievals(trace: &Trace) -> Result<Vec<Retrieval<'_>>, String> {
    found(trace, true)
}

/// What each retriever span that is not within another one found, by start time. A document may be just an id.
pub fn rankings(trace: &Trace) -> Result<Vec<Retrieval<'_>>, String> {
    found(trace, false)
}

fn found(trace: &Trace, needs_text: bool) -> Result<Vec<Retrieval<'_>>, String> {
    let tree = Tree::of(&trace.spans);
    let mut is_within = vec![false; trace.spans.len()];
    let mut outermost = Vec::new();
    for &index in &tree.order {
        let has_outer = tree.parents[index].is_some_and(|parent| is_within[parent]);
        is_within[index] = has_outer || trace.spans[index].kind == "RETRIEVER";
        if is_within[index] && !has_outer {
            outermost.push(&trace.spans[index]);
        }
    }
    if outermost.is_empty() {
        return Err("the trace has no RETRIEVER span; give that type to the span that looks up documents".to_owned());
    }
    outermost.sort_by_key(|span| span.start_ns);
    outermost.into_iter().map(|span| retrieval(span, needs_text)).collect()
}

fn retrieval(span: &Span, needs_text: bool) -> Result<Retrieval<'_>, String> {
    let documents = match &span.outputs {
        Some(outputs) => documents(outputs.get(), needs_text),
        None if span.status == Status::Error => Ok(Vec::new()),
        None => Err("recorded no output".to_owned()),
    };
    let documents = documents.map_err(|cause| format!("the retriever span {} {cause}", listed([&span.name])))?;
    Ok(Retrieval { span_id: &span.id, query: span.inputs.as_ref().and_then(|inputs| query(inputs.get())), documents })
}

fn query(inputs: &str) -> Option<Cow<'_, str>> {
    let Some(object) = Object::parse(inputs) else { return raw::string(inputs) };
    raw::first_string(&object, &["query", "question", "input"])
        .or_else(|| object.0.iter().find_map(|(_, v)| raw::string(v.get())))
}

fn documents(outputs: &str, needs_text: bool) -> Result<Vec<Document<'_>>, String> {
    let wrapped = || Object::parse(outputs)?.get("documents").and_then(raw::items);
    match raw::items(outputs).or_else(wrapped) {
        Some(items) => items.into_iter().map(|item| document(item.get(), needs_text)).collect(),
        None => document(outputs, needs_text).map(|only| vec![only]),
    }
}

fn document(json: &str, needs_text: bool) -> Result<Document<'_>, String> {
    let object = Object::parse(json).unwrap_or_default();
    // LangChain serialises a document as the call that makes it.
    let object = object.get("lc").and(object.get("kwargs")).and_then(Object::parse).unwrap_or(object);
    let text =
        raw::string(json).or_else(|| raw::first_string(&object, &["page_content", "pageContent", "content", "text"]));
    let metadata = object.raw("metadata").map(|metadata| attributes::unpacked(&metadata.into()));
    let metadata = metadata.filter(|metadata| metadata.get().starts_with('{'));
    let metadata = metadata.unwrap_or_else(|| Json::of(&scorebox_model::Object::new()));
    let in_metadata =
        Object::parse(metadata.get()).and_then(|metadata| raw::first_string(&metadata, &["doc_uri", "source"]));
    let uri = in_metadata.or_else(|| raw::first_string(&object, &["doc_uri", "uri"])).map(Cow::into_owned);
    let id = object.get("id").and_then(raw::scalar);
    if text.is_none() && (needs_text || (id.is_none() && uri.is_none())) {
        let keys = listed(object.keys());
        return Err(format!(
            "returned a document with no text under `page_content`, `content` or `text`; its keys are {keys}"
        ));
    }
    Ok(Document { text, id, uri, metadata })
}

#[derive(Serialize)]
pub struct Summary<'a> {
    duration_ms: Option<f64>,
    first_token_ms: Option<f64>,
    state: &'a str,
    spans: usize,
    usage: Option<TraceUsage>,
    errors: Vec<SpanError<'a>>,
    /// Whether the export left spans out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
}

#[derive(Serialize)]
struct SpanError<'a> {
    span_id: &'a str,
    name: &'a str,
    message: Cow<'a, str>,
}

pub fn summary(trace: &Trace) -> Summary<'_> {
    let errors = trace
        .spans
        .iter()
        .filter_map(|span| Some(SpanError { span_id: &span.id, name: &span.name, message: error(span)? }));
    Summary {
        duration_ms: trace.duration_ms,
        first_token_ms: first_token_ms(trace),
        state: &trace.state,
        spans: trace.spans.len(),
        usage: trace_usage(trace),
        errors: errors.collect(),
        partial: coverage::is_partial(trace),
    }
}
