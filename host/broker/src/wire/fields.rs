//! What the requests and replies of several providers have in common.

use scorebox_model::ToolRequest;
use serde_json::{Value, json};

use crate::message::{Message, Role};

/// How the id begins that we give a tool call which came without one.
pub(super) const MADE_UP_ID: &str = "unnamed_call_";

pub(super) fn count(tokens: &Value) -> u64 {
    tokens.as_u64().unwrap_or(0).min(u32::MAX.into())
}

/// The text of a list of typed blocks, without reasoning or tool use.
pub(super) fn text_of(blocks: &[Value]) -> String {
    blocks.iter().filter(|block| block["type"] == "text").filter_map(|block| block["text"].as_str()).collect()
}

/// Whether two messages in a row go into one, as the results of calls that were made together must.
pub(super) fn are_results(first: &&Message, second: &&Message) -> bool {
    first.role == Role::Tool && second.role == Role::Tool
}

/// A call's arguments where only an object will do.
pub(super) fn arguments_of(call: &ToolRequest) -> Value {
    if call.arguments.is_object() { call.arguments.clone() } else { json!({ "arguments": call.arguments }) }
}
