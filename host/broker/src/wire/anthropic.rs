//! `POST /v1/messages`.

use scorebox_model::ToolRequest;
use serde_json::{Value, json};

use super::fields::{are_results, arguments_of, count, text_of};
use crate::message::{Message, Role};
use crate::prompt::{Finish, Prompt, Reply, Tokens};
use crate::tools::{Tool, ToolChoice};

pub(super) fn request(model: &str, prompt: &Prompt, max_tokens: u64) -> Value {
    let (system, messages) = prompt.split_system();
    let messages = Value::from_iter(messages.chunk_by(are_results).map(message));
    let mut body = json!({ "model": model, "max_tokens": max_tokens, "messages": messages });
    if !prompt.tools.is_empty() {
        let tool = |tool: &Tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters });
        body["tools"] = prompt.tools.iter().map(tool).collect();
    }
    if let Some(choice) = &prompt.tool_choice {
        body["tool_choice"] = match choice {
            ToolChoice::Auto => json!({ "type": "auto" }),
            ToolChoice::None => json!({ "type": "none" }),
            ToolChoice::Required => json!({ "type": "any" }),
            ToolChoice::Named(name) => json!({ "type": "tool", "name": name }),
        };
    }
    if let Some(system) = system {
        body["system"] = system.into();
    }
    for (key, value) in &prompt.params {
        match (key.as_str(), value) {
            ("stop", Value::String(_)) => body["stop_sequences"] = json!([value]),
            ("stop", _) => body["stop_sequences"] = value.clone(),
            _ => body[key] = value.clone(),
        }
    }
    if let Some(schema) = &prompt.schema {
        let mut config = body["output_config"].as_object().cloned().unwrap_or_default();
        config.insert("format".into(), json!({ "type": "json_schema", "schema": schema }));
        body["output_config"] = config.into();
    }
    body
}

/// One message, or several results of tools.
fn message(group: &[&Message]) -> Value {
    let Message { role, content, tool_calls, .. } = group[0];
    if *role == Role::Tool {
        let result = |message: &&Message| json!({ "type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.content });
        return json!({ "role": "user", "content": Value::from_iter(group.iter().map(result)) });
    }
    if tool_calls.is_empty() {
        return json!({ "role": role, "content": content });
    }
    let text = (!content.trim().is_empty()).then(|| json!({ "type": "text", "text": content }));
    let call = |call: &ToolRequest| json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call) });
    json!({ "role": role, "content": Value::from_iter(text.into_iter().chain(tool_calls.iter().map(call))) })
}

pub(super) fn reply(body: &Value) -> Option<Reply> {
    let finish_reason = match body["stop_reason"].as_str() {
        Some("max_tokens" | "model_context_window_exceeded") => Finish::Length,
        Some("refusal") => Finish::Filtered,
        _ => Finish::Stop,
    };
    let usage = &body["usage"];
    let prompt_parts = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
    let input_tokens = prompt_parts.iter().map(|part| count(&usage[part])).sum();
    let usage = Tokens { input_tokens, output_tokens: count(&usage["output_tokens"]) };
    let blocks = body["content"].as_array()?;
    let tool_calls = blocks.iter().filter(|block| block["type"] == "tool_use").filter_map(ToolRequest::read).collect();
    Some(Reply { content: text_of(blocks), tool_calls, finish_reason, usage })
}
