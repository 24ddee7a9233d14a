//! `POST /v1beta/models/NAME:generateContent`.

use scorebox_model::ToolRequest;
use serde_json::{Value, json};

use super::fields::{MADE_UP_ID, are_results, arguments_of, count};
use crate::message::{Message, Role};
use crate::prompt::{Finish, Prompt, Reply, Tokens};
use crate::tools::{Tool, ToolChoice};

pub(super) fn request(prompt: &Prompt, max_tokens: u64) -> Value {
    let (system, messages) = prompt.split_system();
    let mut body = json!({ "contents": contents(&messages) });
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
    let mut config = json!({ "maxOutputTokens": max_tokens });
    if let Some(schema) = &prompt.schema {
        config["responseMimeType"] = "application/json".into();
        config["responseJsonSchema"] = schema.clone();
    }
    // The API takes each field under its snake_case name too, so `top_p` and `thinking_config` pass as they are.
    for (key, value) in &prompt.params {
        match (key.as_str(), value) {
            ("stop", Value::String(_)) => config["stopSequences"] = json!([value]),
            ("stop", _) => config["stopSequences"] = value.clone(),
            ("safety_settings" | "safetySettings", _) => body["safetySettings"] = value.clone(),
            _ => config[key] = value.clone(),
        }
    }
    body["generationConfig"] = config;
    body
}

fn contents(messages: &[&Message]) -> Vec<Value> {
    let mut contents = Vec::new();
    let mut open_calls: &[ToolRequest] = &[];
    for group in messages.chunk_by(are_results) {
        let Message { role, content, tool_calls, .. } = group[0];
        let parts: Value = if *role == Role::Tool {
            group.iter().map(|result| result_part(result, open_calls)).collect()
        } else {
            let text = (tool_calls.is_empty() || !content.is_empty()).then(|| json!({ "text": content }));
            text.into_iter().chain(tool_calls.iter().map(call_part)).collect()
        };
        contents.push(json!({ "role": if *role == Role::Assistant { "model" } else { "user" }, "parts": parts }));
        open_calls = tool_calls;
    }
    contents
}

fn call_part(call: &ToolRequest) -> Value {
    let mut part = json!({ "functionCall": about(call, "args", arguments_of(call)) });
    if let Some(signature) = &call.signature {
        part["thoughtSignature"] = signature.as_str().into();
    }
    part
}

/// Gemini knows a result by its tool's name.
fn result_part(result: &Message, open_calls: &[ToolRequest]) -> Value {
    let call = open_calls.iter().find(|call| Some(&call.id) == result.tool_call_id.as_ref());
    let response = json!({ "output": result.content });
    json!({ "functionResponse": about(call.unwrap_or(&ToolRequest::default()), "response", response) })
}

fn about(call: &ToolRequest, key: &str, value: Value) -> Value {
    let mut about = json!({ "name": call.name, key: value });
    if !call.id.is_empty() && !call.id.starts_with(MADE_UP_ID) {
        about["id"] = call.id.as_str().into();
    }
    about
}

pub(super) fn reply(body: &Value) -> Option<Reply> {
    let candidate = &body["candidates"][0];
    let finish_reason = match candidate["finishReason"].as_str() {
        None if body["promptFeedback"]["blockReason"].is_string() => Finish::Filtered,
        None => candidate.is_object().then_some(Finish::Stop)?,
        Some("STOP") => Finish::Stop,
        Some("MAX_TOKENS") => Finish::Length,
        Some(_) => Finish::Filtered,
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
    Some(Reply {
        content,
        tool_calls,
        finish_reason,
        usage: Tokens { input_tokens: count(&usage["promptTokenCount"]), output_tokens },
    })
}
