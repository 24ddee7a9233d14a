//! What the requests and replies of several providers have in common.

use scorebox_model::ToolRequest;
use serde_json::{Value, json};

use crate::message::{Message, Role};
use crate::prompt::Finish;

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

/// A setting that is one text or several, as a list.
pub(super) fn as_list(value: &Value) -> Value {
    if value.is_string() { json!([value]) } else { value.clone() }
}

/// OpenAI's `reasoning_effort` for Claude, whose lowest is `low`.
pub(super) fn claude_effort(effort: &Value) -> Value {
    if effort == "none" || effort == "minimal" { "low".into() } else { effort.clone() }
}

/// Why a reply ended, in any provider's words. Some servers give no reason.
pub(super) fn finish(reason: &Value) -> Finish {
    let reason = reason.as_str().unwrap_or_default();
    match reason.to_lowercase().as_str() {
        "" | "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" | "end" | "complete" | "completed" => {
            Finish::Stop
        }
        "tool_calls" | "tool_call" | "tool_use" | "function_call" => Finish::Stop,
        "length" | "max_tokens" => Finish::Length,
        "model_length" | "model_context_window_exceeded" => Finish::ContextFull,
        "content_filter" | "content_filtered" | "guardrail_intervened" | "refusal" | "sensitive" => Finish::Filtered,
        "safety" | "recitation" | "language" | "blocklist" | "prohibited_content" | "spii" | "escalation" => {
            Finish::Filtered
        }
        "image_safety" | "image_prohibited_content" | "image_recitation" | "model_armor" => Finish::Filtered,
        _ => Finish::Other(reason.to_owned()),
    }
}
