//! The calls of tools that a model's span asked for.

use scorebox_model::{Json, Span};

use super::attributes::{first, numbered, part, unpacked};
use crate::raw;

/// Where a model's outputs have a list of calls, or of parts among which are calls.
const LISTS: [&str; 9] = [
    "tool_calls",
    "content",
    "output",
    "choices.0.message.tool_calls",
    "choices.0.message.content",
    "messages[-1].tool_calls",
    "0.tool_calls",
    "0.parts",
    "",
];
const CALL_TYPES: [&str; 4] = ["tool_call", "tool-call", "tool_use", "function_call"];
/// The attributes that a reply is flattened into, and the prefixes of its keys and of its calls' keys.
const FLATTENED: [(&str, &str, &str); 2] =
    [("llm.output_messages.", "message.", "tool_call.function."), ("gen_ai.completion.", "", "")];

pub struct Request {
    pub name: String,
    pub arguments: Option<Json<'static>>,
}

pub fn of_span(span: &Span) -> Vec<Request> {
    let flattened = flattened(span);
    let Some(outputs) = span.outputs.as_ref().filter(|_| flattened.is_empty()) else { return flattened };
    let in_list = |path: &&str| {
        let items = raw::items(raw::at(outputs.get(), path)?)?;
        let calls = items.into_iter().filter_map(|item| request(&item.into(), path.ends_with("tool_calls")));
        Some(calls.collect::<Vec<_>>()).filter(|calls| !calls.is_empty())
    };
    LISTS.iter().find_map(in_list).unwrap_or_default()
}

fn flattened(span: &Span) -> Vec<Request> {
    let mut requests = Vec::new();
    for (prefix, message_prefix, call_prefix) in FLATTENED {
        for message in numbered(&span.attributes, prefix, message_prefix) {
            for call in numbered(&message, "tool_calls.", call_prefix) {
                if let Some(name) = call.get("name") {
                    requests
                        .push(Request { name: name.to_text().into_owned(), arguments: first(&call, &["arguments"]) });
                }
            }
        }
    }
    requests
}

/// `is_call` says that the item's list holds nothing else.
fn request(item: &Json<'_>, is_call: bool) -> Option<Request> {
    let kind = raw::at(item.get(), "type").and_then(raw::string);
    let is_call = is_call || kind.is_some_and(|kind| CALL_TYPES.contains(&kind.as_ref()));
    let call = match part(item, "toolUse") {
        Some(call) => call,
        None if is_call => part(item, "function").unwrap_or_else(|| item.clone().into_owned()),
        None => return None,
    };
    let name = ["name", "toolName"].iter().find_map(|key| raw::string(raw::at(call.get(), key)?))?;
    let arguments = ["arguments", "args", "input"].iter().find_map(|key| part(&call, key));
    Some(Request { name: name.into_owned(), arguments: arguments.as_ref().map(unpacked) })
}
