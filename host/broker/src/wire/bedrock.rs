//! `POST /model/NAME/converse`.

use scorebox_model::ToolRequest;
use serde_json::{Value, json};

use super::fields::{arguments_of, as_list, claude_effort, count, finish};
use crate::image::Image;
use crate::message::{Message, Role};
use crate::prompt::{Prompt, Reply, Tokens};
use crate::tools::{Tool, ToolChoice};

/// The settings that are the API's own. Any other is the model's.
const OWN_SETTINGS: [&str; 4] = ["guardrailConfig", "performanceConfig", "requestMetadata", "serviceTier"];

pub(super) fn request(model: &str, prompt: &Prompt, max_tokens: Option<u64>) -> Value {
    let (system, messages) = prompt.split_system();
    // The user and the assistant must take turns.
    let turns = messages.chunk_by(|first, second| role(first) == role(second));
    let turn = |turn: &[&Message]| json!({ "role": role(turn[0]), "content": Value::from_iter(turn.iter().flat_map(|message| blocks(message))) });
    let mut body = json!({ "messages": Value::from_iter(turns.map(turn)) });
    if let Some(system) = system {
        body["system"] = json!([{ "text": system }]);
    }
    if let Some(max_tokens) = max_tokens {
        body["inferenceConfig"]["maxTokens"] = max_tokens.into();
    }
    if let Some(tools) = tool_config(prompt) {
        body["toolConfig"] = tools;
    }
    if let Some(schema) = &prompt.schema {
        let structure = json!({ "jsonSchema": { "name": "reply", "schema": schema.to_string() } });
        body["outputConfig"]["textFormat"] = json!({ "type": "json_schema", "structure": structure });
    }
    for (key, value) in &prompt.params {
        match key.as_str() {
            "temperature" => body["inferenceConfig"]["temperature"] = value.clone(),
            "top_p" => body["inferenceConfig"]["topP"] = value.clone(),
            "stop" => body["inferenceConfig"]["stopSequences"] = as_list(value),
            "reasoning_effort" if model.contains("claude") => body["outputConfig"]["effort"] = claude_effort(value),
            own if OWN_SETTINGS.contains(&own) => body[key] = value.clone(),
            _ => body["additionalModelRequestFields"][key] = value.clone(),
        }
    }
    body
}

fn role(message: &Message) -> Role {
    if message.role == Role::Assistant { Role::Assistant } else { Role::User }
}

fn blocks(message: &Message) -> Vec<Value> {
    if message.role == Role::Tool {
        let result = json!({ "toolUseId": message.tool_call_id, "content": [{ "text": message.content }] });
        return vec![json!({ "toolResult": result })];
    }
    let text = message.text_part().map(|text| json!({ "text": text }));
    let image = |image: &Image| json!({ "image": { "format": image.format, "source": { "bytes": image.data } } });
    let call = |call: &ToolRequest| json!({ "toolUse": { "toolUseId": call.id, "name": call.name, "input": arguments_of(call) } });
    text.into_iter().chain(message.images.iter().map(image)).chain(message.tool_calls.iter().map(call)).collect()
}

/// The API cannot forbid calls, and wants the tools once one has been called. Until then they can be left out.
fn tool_config(prompt: &Prompt) -> Option<Value> {
    let has_calls = prompt.messages.iter().any(|message| !message.tool_calls.is_empty());
    if prompt.tools.is_empty() || (prompt.tool_choice == Some(ToolChoice::None) && !has_calls) {
        return None;
    }
    let tool = |tool: &Tool| {
        let mut spec = json!({ "name": tool.name, "inputSchema": { "json": tool.parameters } });
        if !tool.description.is_empty() {
            spec["description"] = tool.description.as_str().into();
        }
        json!({ "toolSpec": spec })
    };
    let mut config = json!({ "tools": Value::from_iter(prompt.tools.iter().map(tool)) });
    match &prompt.tool_choice {
        Some(ToolChoice::Required) => config["toolChoice"] = json!({ "any": {} }),
        Some(ToolChoice::Named(name)) => config["toolChoice"] = json!({ "tool": { "name": name } }),
        _ => {}
    }
    Some(config)
}

pub(super) fn reply(body: &Value) -> Option<Reply> {
    let blocks = body["output"]["message"]["content"].as_array()?;
    let call = |block: &Value| {
        let call = &block["toolUse"];
        ToolRequest::read(&json!({ "id": call["toolUseId"], "name": call["name"], "input": call["input"] }))
    };
    let usage = &body["usage"];
    let prompt_parts = ["inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"];
    Some(Reply {
        content: blocks.iter().filter_map(|block| block["text"].as_str()).collect(),
        tool_calls: blocks.iter().filter_map(call).collect(),
        finish_reason: finish(&body["stopReason"]),
        usage: Tokens {
            input_tokens: prompt_parts.iter().map(|part| count(&usage[part])).sum(),
            output_tokens: count(&usage["outputTokens"]),
            cached_input_tokens: count(&usage["cacheReadInputTokens"]),
        },
        decision: None,
    })
}
