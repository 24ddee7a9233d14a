//! `POST /v1beta/models/NAME:generateContent`.

use scorebox_model::ToolRequest;
use serde_json::{Value, json};

use super::fields::{MADE_UP_ID, are_results, arguments_of, as_list, count, finish};
use crate::image::Image;
use crate::message::{Message, Role};
use crate::prompt::{Finish, Prompt, Reply, Tokens};
use crate::tools::{Tool, ToolChoice};

pub(super) fn request(model: &str, prompt: &Prompt, max_tokens: Option<u64>, is_on_vertex: bool) -> Value {
    let (system, messages) = prompt.split_system();
    let mut body = json!({ "contents": contents(&messages, is_on_vertex) });
    if !prompt.tools.is_empty() {
        let function = |tool: &Tool| json!({ "name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters });
        body["tools"] = json!([{ "functionDeclarations": Value::from_iter(prompt.tools.iter().map(function)) }]);
    }
    if let Some(choice) = &prompt.tool_choice {
        body["toolConfig"]["functionCallingConfig"] = match choice {
            ToolChoice::Auto => json!({ "mode": "AUTO" }),
            ToolChoice::None => json!({ "mode": "NONE" }),
            ToolChoice::Required => json!({ "mode": "ANY" }),
            ToolChoice::Named(name) => json!({ "mode": "ANY", "allowedFunctionNames": [name] }),
        };
    }
    if let Some(system) = system {
        body["systemInstruction"] = json!({ "parts": [{ "text": system }] });
    }
    let mut config = max_tokens.map_or_else(|| json!({}), |tokens| json!({ "maxOutputTokens": tokens }));
    if let Some(schema) = &prompt.schema {
        config["responseMimeType"] = "application/json".into();
        config["responseJsonSchema"] = schema.clone();
    }
    // The API takes each field under its snake_case name too, so `top_p` and `thinking_config` pass as they are.
    for (key, value) in &prompt.params {
        match key.as_str() {
            "stop" => config["stopSequences"] = as_list(value),
            "reasoning_effort" => {
                if let Some(thinking) = thinking(&model.to_lowercase(), value.as_str().unwrap_or_default()) {
                    config["thinkingConfig"] = thinking;
                }
            }
            "safety_settings" | "safetySettings" => body["safetySettings"] = value.clone(),
            _ => config[key] = value.clone(),
        }
    }
    body["generationConfig"] = config;
    body
}

/// OpenAI's `reasoning_effort`, as MLflow translates it. Pro models cannot go as low as others.
fn thinking(model: &str, effort: &str) -> Option<Value> {
    let is_pro = model.contains("pro");
    if model.contains("gemini-1.") || model.contains("gemini-2.0") {
        return None;
    }
    if model.contains("gemini-2.5") {
        let budget = match effort {
            "none" if is_pro => 128,
            "none" => 0,
            "minimal" | "low" => 1024,
            "medium" => 8192,
            "high" | "xhigh" | "max" => 24_576,
            _ => return None,
        };
        return Some(json!({ "thinkingBudget": budget }));
    }
    let level = match effort {
        "none" | "minimal" if is_pro => "low",
        "none" => "minimal",
        "xhigh" | "max" => "high",
        other => other,
    };
    Some(json!({ "thinkingLevel": level }))
}

fn contents(messages: &[&Message], is_on_vertex: bool) -> Vec<Value> {
    let mut contents = Vec::new();
    let mut open_calls: &[ToolRequest] = &[];
    for group in messages.chunk_by(are_results) {
        let Message { role, images, tool_calls, .. } = group[0];
        let parts: Value = if *role == Role::Tool {
            group.iter().map(|result| result_part(result, open_calls, is_on_vertex)).collect()
        } else {
            let text = group[0].text_part().map(|text| json!({ "text": text }));
            let image = |image: &Image| json!({ "inlineData": { "mimeType": image.media_type(), "data": image.data } });
            let calls = tool_calls.iter().map(|call| call_part(call, is_on_vertex));
            text.into_iter().chain(images.iter().map(image)).chain(calls).collect()
        };
        contents.push(json!({ "role": if *role == Role::Assistant { "model" } else { "user" }, "parts": parts }));
        open_calls = tool_calls;
    }
    contents
}

fn call_part(call: &ToolRequest, is_on_vertex: bool) -> Value {
    let mut part = json!({ "functionCall": about(call, "args", arguments_of(call), is_on_vertex) });
    if let Some(signature) = &call.signature {
        part["thoughtSignature"] = signature.as_str().into();
    }
    part
}

/// Gemini knows a result by its tool's name.
fn result_part(result: &Message, open_calls: &[ToolRequest], is_on_vertex: bool) -> Value {
    let call = open_calls.iter().find(|call| Some(&call.id) == result.tool_call_id.as_ref());
    let response = json!({ "output": result.content });
    json!({ "functionResponse": about(call.unwrap_or(&ToolRequest::default()), "response", response, is_on_vertex) })
}

/// Vertex AI refuses ids.
fn about(call: &ToolRequest, key: &str, value: Value, is_on_vertex: bool) -> Value {
    let mut about = json!({ "name": call.name, key: value });
    if !is_on_vertex && !call.id.is_empty() && !call.id.starts_with(MADE_UP_ID) {
        about["id"] = call.id.as_str().into();
    }
    about
}

pub(super) fn reply(body: &Value) -> Option<Reply> {
    let candidate = &body["candidates"][0];
    let finish_reason = if body["promptFeedback"]["blockReason"].is_string() {
        Finish::Filtered
    } else {
        candidate.is_object().then(|| finish(&candidate["finishReason"]))?
    };
    let parts = candidate["content"]["parts"].as_array().into_iter().flatten();
    let call = |part: &Value| {
        let signature = part["thoughtSignature"].as_str().map(String::from);
        Some(ToolRequest { signature, ..ToolRequest::read(&part["functionCall"])? })
    };
    let tool_calls = parts.clone().filter_map(call).collect();
    let content = parts.filter(|part| part["thought"] != true).filter_map(|part| part["text"].as_str()).collect();
    let usage = &body["usageMetadata"];
    let output_tokens = count(&usage["candidatesTokenCount"]) + count(&usage["thoughtsTokenCount"]);
    let cached_input_tokens = count(&usage["cachedContentTokenCount"]);
    let usage = Tokens { input_tokens: count(&usage["promptTokenCount"]), output_tokens, cached_input_tokens };
    Some(Reply { content, tool_calls, finish_reason, usage, decision: None })
}
