//! `POST /chat/completions`.

use scorebox_model::{ToolRequest, assistant_message};
use serde_json::{Value, json};

use super::fields::{count, finish, text_of};
use crate::message::Message;
use crate::prompt::{Finish, Prompt, Reply, Tokens};

pub(super) fn request(model: Option<&str>, prompt: &Prompt, length_key: &str, max_tokens: Option<u64>) -> Value {
    let mut body = model.map_or_else(|| json!({}), |model| json!({ "model": model }));
    body["messages"] = prompt.messages.iter().map(message).collect();
    if !prompt.tools.is_empty() {
        body["tools"] = json!(prompt.tools);
    }
    if let Some(choice) = &prompt.tool_choice {
        body["tool_choice"] = json!(choice);
    }
    if let Some(max_tokens) = max_tokens {
        body[length_key] = max_tokens.into();
    }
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
    let finish_reason = match finish(&choice["finish_reason"]) {
        Finish::Stop if refusal.is_some() => Finish::Filtered,
        Finish::Stop if !message.is_object() => return None,
        // OpenRouter has the cause elsewhere in the reply.
        Finish::Other(reason) if reason == "error" => return None,
        reason => reason,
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
    let cached = [&body["usage"]["prompt_tokens_details"]["cached_tokens"], &body["usage"]["prompt_cache_hit_tokens"]];
    let usage = Tokens { input_tokens, output_tokens, cached_input_tokens: count(cached[0]).max(count(cached[1])) };
    Some(Reply { content, tool_calls, finish_reason, usage, decision: None })
}
