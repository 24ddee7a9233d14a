//! `POST /chat/completions`.

use scorebox_model::{ToolRequest, assistant_message};
use serde_json::{Value, json};

use super::fields::{count, text_of};
use crate::message::Message;
use crate::prompt::{Finish, Prompt, Reply, Tokens};

pub(super) fn request(model: &str, prompt: &Prompt, max_tokens: u64, max_completion_tokens: bool) -> Value {
    let mut body = json!({ "model": model, "messages": Value::from_iter(prompt.messages.iter().map(message)) });
    if !prompt.tools.is_empty() {
        body["tools"] = json!(prompt.tools);
    }
    if let Some(choice) = &prompt.tool_choice {
        body["tool_choice"] = json!(choice);
    }
    body[if max_completion_tokens { "max_completion_tokens" } else { "max_tokens" }] = max_tokens.into();
    if let Some(schema) = &prompt.schema {
        let format = json!({ "name": "reply", "schema": schema, "strict": is_closed(schema) });
        body["response_format"] = json!({ "type": "json_schema", "json_schema": format });
    }
    for (key, value) in &prompt.params {
        body[key] = value.clone();
    }
    body
}

fn message(message: &Message) -> Value {
    if message.tool_calls.is_empty() {
        json!(message)
    } else {
        assistant_message(&message.content, &message.tool_calls)
    }
}

/// Strict mode takes only schemas whose objects require all their properties and allow no others.
fn is_closed(schema: &Value) -> bool {
    match schema {
        Value::Object(object) => {
            let properties = schema["properties"].as_object().map_or(0, |properties| properties.len());
            let required = schema["required"].as_array().map_or(0, Vec::len);
            (schema["type"] != "object" || (schema["additionalProperties"] == false && properties == required))
                && object.values().all(is_closed)
        }
        Value::Array(items) => items.iter().all(is_closed),
        _ => true,
    }
}

pub(super) fn reply(body: &Value) -> Option<Reply> {
    let choice = &body["choices"][0];
    let message = &choice["message"];
    let refusal = message["refusal"].as_str().filter(|refusal| !refusal.is_empty());
    let finish_reason = match choice["finish_reason"].as_str() {
        Some("length") => Finish::Length,
        Some("content_filter") => Finish::Filtered,
        _ if refusal.is_some() => Finish::Filtered,
        Some("error") => return None,
        _ => message.is_object().then_some(Finish::Stop)?,
    };
    let content = match &message["content"] {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => text_of(blocks),
        _ => refusal.unwrap_or_default().to_owned(),
    };
    let input_tokens = count(&body["usage"]["prompt_tokens"]);
    // Some servers count reasoning in the total only.
    let beyond_prompt = count(&body["usage"]["total_tokens"]).saturating_sub(input_tokens);
    let output_tokens = count(&body["usage"]["completion_tokens"]).max(beyond_prompt);
    let tool_calls = message["tool_calls"].as_array().into_iter().flatten().filter_map(ToolRequest::read).collect();
    Some(Reply { content, tool_calls, finish_reason, usage: Tokens { input_tokens, output_tokens } })
}
