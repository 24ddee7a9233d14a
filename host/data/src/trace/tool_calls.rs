//! The tools that a trace's app called.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use memchr::memmem::Finder;
use scorebox_model::{Json, Span, Trace};
use serde::Serialize;

use super::attributes::{part, unpacked};
use super::coverage::is_mlflows;
use super::failures::{error, exception};
use super::requests::{self, Request};
use super::tree::Tree;
use crate::raw::{self, Object};

const NAME_KEYS: [&str; 4] = ["gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name"];

#[derive(Serialize)]
pub struct ToolCall<'a> {
    span_id: &'a str,
    name: Cow<'a, str>,
    arguments: Option<Json<'a>>,
    result: Option<&'a Json<'static>>,
    error: Option<Cow<'a, str>>,
}

/// The tool spans at any depth, by start time. Where only the model was traced, the calls that it asked for.
pub fn tool_calls(trace: &Trace) -> Vec<ToolCall<'_>> {
    let mut spans: Vec<&Span> = trace.spans.iter().filter(|span| span.kind == "TOOL").collect();
    spans.sort_by_key(|span| span.start_ns);
    let mut calls: Vec<_> = spans.into_iter().map(of_span).collect();
    // MLflow's own scorers read tool spans as they are, and nothing else.
    if is_mlflows(trace) {
        return calls;
    }
    if calls.is_empty() {
        return requested(trace).into_iter().map(of_request).collect();
    }
    if calls.iter().any(|call| bare_argument(call).is_some()) {
        name_bare_arguments(&mut calls, trace);
    }
    calls
}

fn of_span(span: &Span) -> ToolCall<'_> {
    let (name, arguments) = wrapped(span).unwrap_or_else(|| {
        let named = NAME_KEYS.iter().find_map(|key| span.attributes.get(key)?.as_str());
        (named.unwrap_or(Cow::Borrowed(&span.name)), span.inputs.as_ref().map(Json::borrowed))
    });
    let error = exception(span).or_else(|| error(span));
    ToolCall { span_id: &span.id, name, arguments, result: span.outputs.as_ref(), error }
}

/// The name and arguments in `{"call": {"tool_name", "args"}}`, which is what Pydantic AI's dispatcher is given.
fn wrapped(span: &Span) -> Option<(Cow<'_, str>, Option<Json<'_>>)> {
    static KEY: LazyLock<Finder> = LazyLock::new(|| Finder::new("tool_name"));
    let inputs = span.inputs.as_ref().filter(|inputs| KEY.find(inputs.get().as_bytes()).is_some())?;
    let name = raw::string(raw::at(inputs.get(), "call.tool_name")?)?;
    let arguments = part(inputs, "call.args").or_else(|| part(inputs, "call.arguments"));
    Some((name, arguments.as_ref().map(unpacked)))
}

fn of_request((span, request): (&Span, Request)) -> ToolCall<'_> {
    ToolCall { span_id: &span.id, name: request.name.into(), arguments: request.arguments, result: None, error: None }
}

/// What the innermost model spans asked for, by start time. Those around them repeat it.
fn requested(trace: &Trace) -> Vec<(&Span, Request)> {
    let tree = Tree::of(&trace.spans);
    let mut repeats = vec![false; trace.spans.len()];
    let mut found = Vec::new();
    for &index in tree.order.iter().rev() {
        let span = &trace.spans[index];
        if !repeats[index] && matches!(span.kind.as_str(), "LLM" | "CHAT_MODEL") {
            let requests = requests::of_span(span);
            repeats[index] = !requests.is_empty();
            found.extend(requests.into_iter().map(|request| (index, request)));
        }
        if let Some(parent) = tree.parents[index] {
            repeats[parent] |= repeats[index];
        }
    }
    found.sort_by_key(|(index, _)| (trace.spans[*index].start_ns, *index));
    found.into_iter().map(|(index, request)| (&trace.spans[index], request)).collect()
}

/// The value of a tool's only argument, if it was recorded without its name.
fn bare_argument(call: &ToolCall<'_>) -> Option<String> {
    call.arguments.as_ref().filter(|arguments| !arguments.get().starts_with('{')).map(comparable)
}

/// An attribute holds the number 7 as the text `7`.
fn comparable(value: &Json<'_>) -> String {
    value.as_str().map_or_else(|| raw::respaced(value.get()), Cow::into_owned)
}

/// Takes the names from the model's requests for the same tool with the same value, where those agree.
fn name_bare_arguments(calls: &mut [ToolCall<'_>], trace: &Trace) {
    let mut candidates = HashMap::<_, HashSet<String>>::new();
    for (_, Request { name, arguments }) in requested(trace) {
        let Some(arguments) = arguments else { continue };
        if let Some([(_, only)]) = Object::parse(arguments.get()).as_ref().map(|object| &object.0[..]) {
            candidates.entry((name, comparable(&(*only).into()))).or_default().insert(raw::respaced(arguments.get()));
        }
    }
    for call in calls {
        let agreed = bare_argument(call).and_then(|value| candidates.get(&(call.name.to_string(), value)));
        if let Some(arguments) = agreed.filter(|all| all.len() == 1).and_then(|all| all.iter().next()) {
            call.arguments = Json::parse(arguments).ok().map(Json::into_owned);
        }
    }
}
