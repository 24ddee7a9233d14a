//! `POST /v1/messages`.

use scorebox_model::{Object, ToolRequest};
use serde_json::{Value, json};

use super::fields::{are_results, arguments_of, as_list, claude_effort, count, finish, text_of};
use crate::image::Image;
use crate::message::{Message, Role};
use crate::prompt::{Prompt, Reply, Tokens};
use crate::tools::{Tool, ToolChoice};

pub(super) fn request(model: &str, prompt: &Prompt, max_tokens: Option<u64>, is_on_vertex: bool) -> Value {
    let (system, messages) = prompt.split_system();
    let messages = Value::from_iter(messages.chunk_by(are_results).map(message));
    // Vertex AI has the model in the address, and the version in no header.
    let (key, value) = if is_on_vertex { ("anthropic_version", "vertex-2023-10-16") } else { ("model", model) };
    let mut body = json!({ key: value, "max_tokens": max_tokens, "messages": messages });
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
    let mut config = Object::new();
    for (key, value) in &prompt.params {
        match key.as_str() {
            "stop" => body["stop_sequences"] = as_list(value),
            "reasoning_effort" => _ = config.insert("effort".into(), claude_effort(value)),
            "output_config" => config.extend(value.as_object().cloned().unwrap_or_default()),
            _ => body[key] = value.clone(),
        }
    }
    if let Some(schema) = &prompt.schema {
        config.insert("format".into(), json!({ "type": "json_schema", "schema": schema }));
    }
    if !config.is_empty() {
        body["output_config"] = config.into();
    }
    body
}

/// One message, or several results of tools.
fn message(group: &[&Message]) -> Value {
    let Message { role, content, images, tool_calls, .. } = group[0];
    if *role == Role::Tool {
        let result = |message: &&Message| json!({ "type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.content });
        return json!({ "role": "user", "content": Value::from_iter(group.iter().map(result)) });
    }
    if tool_calls.is_empty() && images.is_empty() {
        return json!({ "role": role, "content": content });
    }
    let text = group[0].text_part().map(|text| json!({ "type": "text", "text": text }));
    let image = |image: &Image| {
        let source = json!({ "type": "base64", "media_type": image.media_type(), "data": image.data });
        json!({ "type": "image", "source": source })
    };
    let call = |call: &ToolRequest| json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call) });
    let blocks = text.into_iter().chain(images.iter().map(image)).chain(tool_calls.iter().map(call));
    json!({ "role": role, "content": Value::from_iter(blocks) })
}

pub(super) fn reply(body: &Value) -> Option<Reply> {
    let usage = &body["usage"];
    let prompt_parts = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
    let input_tokens = prompt_parts.iter().map(|part| count(&usage[part])).sum();
    let cached_input_tokens = count(&usage["cache_read_input_tokens"]);
    let usage = Tokens { input_tokens, output_tokens: count(&usage["output_tokens"]), cached_input_tokens };
    let blocks = body["content"].as_array()?;
    let tool_calls = blocks.iter().filter(|block| block["type"] == "tool_use").filter_map(ToolRequest::read).collect();
    Some(Reply {
        content: text_of(blocks),
        tool_calls,
        finish_reason: finish(&body["stop_reason"]),
        usage,
        decision: None,
    })
}
