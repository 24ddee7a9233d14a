//! `POST /v1beta/models/NAME:generateContent`.

use serde_json::{Value, json};

use super::fields::count;
use crate::prompt::{Finish, Message, Prompt, Reply, Role, Tokens};

pub(super) fn request(prompt: &Prompt, max_tokens: u64) -> Value {
    let (system, messages) = prompt.split_system();
    let content = |message: &Message| {
        let role = if message.role == Role::Assistant { "model" } else { "user" };
        json!({ "role": role, "parts": [{ "text": message.content }] })
    };
    let mut body = json!({ "contents": messages.map(content).collect::<Vec<_>>() });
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
    let content = parts.filter(|part| part["thought"] != true).filter_map(|part| part["text"].as_str()).collect();
    let usage = &body["usageMetadata"];
    let output_tokens = count(&usage["candidatesTokenCount"]) + count(&usage["thoughtsTokenCount"]);
    Some(Reply {
        content,
        finish_reason,
        usage: Tokens { input_tokens: count(&usage["promptTokenCount"]), output_tokens },
    })
}
