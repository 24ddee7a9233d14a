//! `POST /v1/messages`.

use serde_json::{Value, json};

use super::fields::{count, text_of};
use crate::prompt::{Finish, Prompt, Reply, Tokens};

pub(super) fn request(model: &str, prompt: &Prompt, max_tokens: u64) -> Value {
    let (system, messages) = prompt.split_system();
    let mut body = json!({ "model": model, "max_tokens": max_tokens, "messages": messages.collect::<Vec<_>>() });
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
    Some(Reply { content: text_of(body["content"].as_array()?), finish_reason, usage })
}
