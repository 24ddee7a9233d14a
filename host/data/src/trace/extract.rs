//! What many scorers read from a trace, in the shapes of `docs/interface.md`.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use scorebox_model::{Json, Span, Status, Trace};
use serde::Serialize;

use super::first_token::first_token_ms;
use super::tree::Tree;
use super::{TraceUsage, conventions, trace_usage};
use crate::error::listed;
use crate::raw::{self, Object};

#[derive(Serialize)]
pub struct ToolCall<'a> {
    span_id: &'a str,
    name: Cow<'a, str>,
    arguments: Option<&'a Json<'static>>,
    result: Option<&'a Json<'static>>,
    error: Option<Cow<'a, str>>,
}

/// The tool spans at any depth, by start time.
pub fn tool_calls(trace: &Trace) -> Vec<ToolCall<'_>> {
    let mut spans: Vec<&Span> = trace.spans.iter().filter(|span| span.kind == "TOOL").collect();
    spans.sort_by_key(|span| span.start_ns);
    let calls = spans.into_iter().map(|span| ToolCall {
        span_id: &span.id,
        name: tool_name(span),
        arguments: span.inputs.as_ref(),
        result: span.outputs.as_ref(),
        error: exception(span).or_else(|| error(span)),
    });
    calls.collect()
}

fn tool_name(span: &Span) -> Cow<'_, str> {
    static KEY: LazyLock<Finder> = LazyLock::new(|| Finder::new("tool_name"));
    let inputs = span.inputs.as_ref().map(Json::get).filter(|inputs| KEY.find(inputs.as_bytes()).is_some());
    let called = inputs.and_then(|inputs| raw::string(raw::at(inputs, "call.tool_name")?));
    let keys = ["gen_ai.tool.name", "tool.name", "traceloop.entity.name"];
    let named = || keys.iter().find_map(|key| span.attributes.get(key)?.as_str());
    called.or_else(named).unwrap_or(Cow::Borrowed(&span.name))
}

fn exception(span: &Span) -> Option<Cow<'_, str>> {
    let event = span.events.iter().find(|event| event.name == "exception")?;
    let text = |key| event.attributes.get(key)?.as_str().filter(|text| !text.is_empty());
    Some(text("exception.message").or_else(|| text("exception.type")).unwrap_or(Cow::Borrowed("exception")))
}

/// Why a span failed, if it did.
fn error(span: &Span) -> Option<Cow<'_, str>> {
    let stated = Some(Cow::Borrowed(span.status_message.as_str())).filter(|message| !message.is_empty());
    (span.status == Status::Error).then(|| stated.or_else(|| exception(span)).unwrap_or(Cow::Borrowed("error")))
}

/// Why the whole trace failed, if it did.
pub fn failure(trace: &Trace) -> Option<Cow<'_, str>> {
    (trace.state == "ERROR").then(|| trace.root().and_then(error).unwrap_or(Cow::Borrowed("error")))
}

/// The tool definitions that any model call was offered, each once.
pub fn tools(trace: &Trace) -> Vec<Json<'static>> {
    let mut seen = HashSet::new();
    let calls = trace.spans.iter().filter(|span| matches!(span.kind.as_str(), "LLM" | "CHAT_MODEL" | "AGENT"));
    calls.flat_map(offered).filter(|tool| seen.insert(tool.get().to_owned())).collect()
}

fn offered(span: &Span) -> Vec<Json<'static>> {
    let list = |json: &str| Some(raw::items(json)?.into_iter().map(|tool| Json::from(tool).into_owned()).collect());
    let declared = conventions::first(&span.attributes, &["mlflow.chat.tools", "gen_ai.tool.definitions"]);
    let flattened = || {
        let schemas = conventions::numbered(&span.attributes, "llm.tools.", "tool.");
        let schemas = schemas.iter().filter_map(|tool| tool.get("json_schema").map(conventions::unpacked));
        let functions = conventions::numbered(&span.attributes, "llm.request.functions.", "");
        let functions = functions.into_iter().map(|mut function| {
            function.0.iter_mut().for_each(|(_, value)| *value = conventions::unpacked(value));
            Json::of(&function)
        });
        Some(schemas.chain(functions).collect::<Vec<_>>()).filter(|tools| !tools.is_empty())
    };
    let passed = || list(raw::at(span.inputs.as_ref().filter(|_| span.kind != "AGENT")?.get(), "tools")?);
    declared.and_then(|tools| list(tools.get())).or_else(flattened).or_else(passed).unwrap_or_default()
}

#[derive(Serialize)]
pub struct Retrieval<'a> {
    span_id: &'a str,
    query: Option<Cow<'a, str>>,
    documents: Vec<Document<'a>>,
}

#[derive(Serialize)]
struct Document<'a> {
    text: Cow<'a, str>,
    id: Option<Cow<'a, str>>,
    uri: Option<String>,
    metadata: Json<'static>,
}

/// What each retriever span that is not within another one found, by start time.
///
/// It fails rather than let a scorer take documents that could not be read for an empty context.
pub fn retrievals(trace: &Trace) -> Result<Vec<Retrieval<'_>>, String> {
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
    outermost.into_iter().map(retrieval).collect()
}

fn retrieval(span: &Span) -> Result<Retrieval<'_>, String> {
    let documents = match &span.outputs {
        Some(outputs) => documents(outputs.get()),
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

fn documents(outputs: &str) -> Result<Vec<Document<'_>>, String> {
    let wrapped = || Object::parse(outputs)?.get("documents").and_then(raw::items);
    match raw::items(outputs).or_else(wrapped) {
        Some(items) => items.into_iter().map(|item| document(item.get())).collect(),
        None => document(outputs).map(|only| vec![only]),
    }
}

fn document(json: &str) -> Result<Document<'_>, String> {
    let object = Object::parse(json).unwrap_or_default();
    let text = raw::string(json)
        .or_else(|| raw::first_string(&object, &["page_content", "content", "text"]))
        .ok_or_else(|| {
            let keys = listed(object.keys());
            format!("returned a document with no text under `page_content`, `content` or `text`; its keys are {keys}")
        })?;
    let metadata = object.raw("metadata").map(|metadata| conventions::unpacked(&metadata.into()));
    let metadata = metadata.filter(|metadata| metadata.get().starts_with('{'));
    let metadata = metadata.unwrap_or_else(|| Json::of(&scorebox_model::Object::new()));
    let in_metadata =
        Object::parse(metadata.get()).and_then(|metadata| raw::first_string(&metadata, &["doc_uri", "source"]));
    let uri = in_metadata.or_else(|| raw::first_string(&object, &["doc_uri", "uri"])).map(Cow::into_owned);
    Ok(Document { text, id: object.get("id").and_then(raw::scalar), uri, metadata })
}

#[derive(Serialize)]
pub struct Summary<'a> {
    duration_ms: Option<f64>,
    first_token_ms: Option<f64>,
    state: &'a str,
    spans: usize,
    usage: Option<TraceUsage>,
    errors: Vec<SpanError<'a>>,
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
    }
}
