//! A plugin's chat request, rebuilt from known keys so that it cannot name a model or an address.

use scorebox_model::{Failure, Object, ToolRequest, code};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::SetupError;
use crate::message::{Message, Role};
use crate::tools::{Tool, ToolChoice};

/// The longest reply that a plugin may ask for, and our own cap where one is needed. It leaves room to reason.
pub(crate) const DEFAULT_REPLY_TOKENS: u64 = 8192;
/// What an image counts as in a budget. Providers take 1,000 to 5,000 tokens for a large one.
const IMAGE_BYTES: u64 = 6000;
const MAX_CHOICES: usize = 255;
const LENGTH_KEYS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
const SAMPLING_KEYS: [&str; 8] =
    ["temperature", "top_p", "top_k", "stop", "seed", "presence_penalty", "frequency_penalty", "reasoning_effort"];
/// These would change what is called, or the shape of the reply.
const RESERVED_KEYS: [&str; 5] = ["model", "messages", "contents", "stream", "n"];

#[derive(Deserialize)]
struct ChatRequest {
    messages: Vec<Message>,
    response_schema: Option<Object>,
    temperature: Option<serde_json::Number>,
    top_p: Option<serde_json::Number>,
    max_tokens: Option<u64>,
    stop: Option<Vec<String>>,
    tools: Option<Vec<Value>>,
    tool_choice: Option<Value>,
    decision: Option<Decision>,
}

/// The same question for a model that writes no text, but picks one of `choices` for the last message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Decision {
    pub instructions: String,
    pub choices: Vec<Value>,
    /// Whether to ask so even where the model can chat.
    #[serde(default)]
    pub required: bool,
}

/// A chat request in no provider's words.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Prompt {
    pub messages: Vec<Message>,
    #[serde(rename = "response_schema", skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Tool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_choice: Option<ToolChoice>,
    /// The reply length that the plugin or the user chose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    #[serde(flatten)]
    pub params: Object,
    /// The keys of `params` that the user set.
    #[serde(skip)]
    user_keys: Vec<String>,
}

/// What `chat` returns, and what the cache holds.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reply {
    pub content: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolRequest>,
    pub finish_reason: Finish,
    pub usage: Tokens,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decided>,
}

/// What a decision model picked.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Decided {
    pub choice: Value,
    /// How sure it was, under MLflow's names.
    pub metadata: Object,
}

/// The last two never reach a plugin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Finish {
    Stop,
    Length,
    Filtered,
    ContextFull,
    Other(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tokens {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Those of `input_tokens` that the provider had cached.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cached_input_tokens: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Prompt {
    /// Reads a plugin's request. The settings of a delegated judge win over it, and the user's over both.
    pub fn new(request: &str, delegated: Option<&Object>, user: &Object) -> Result<Self, Failure> {
        let malformed = |problem: &dyn std::fmt::Display| {
            Failure::new(code::SCORER_ERROR, format!("the chat request is malformed: {problem}"))
        };
        let request: ChatRequest = serde_json::from_str(request).map_err(|error| malformed(&error))?;
        if request.messages.is_empty() {
            return Err(malformed(&"it has no messages"));
        }
        if request.decision.as_ref().is_some_and(|decision| decision.choices.len() > MAX_CHOICES) {
            return Err(malformed(&format!("a decision has at most {MAX_CHOICES} choices")));
        }
        let schema = request.response_schema.map(Value::Object);
        let tools: Vec<Tool> = request.tools.iter().flatten().map(Tool::read).collect::<Result<_, _>>()?;
        if schema.iter().chain(tools.iter().map(|tool| &tool.parameters)).any(refers_outside) {
            return Err(Failure::new(code::DENIED, "a `$ref` in a schema must begin with `#`"));
        }
        let tool_choice = request.tool_choice.filter(|_| !tools.is_empty());
        let asked = [
            ("temperature", request.temperature.map(Value::from)),
            ("top_p", request.top_p.map(Value::from)),
            ("stop", request.stop.filter(|stop| !stop.is_empty()).map(Value::from)),
        ];
        let mut prompt = Self {
            messages: request.messages,
            schema,
            tool_choice: tool_choice.map(|choice| ToolChoice::read(&choice, &tools)).transpose()?,
            tools,
            max_tokens: request.max_tokens.filter(|tokens| *tokens <= DEFAULT_REPLY_TOKENS),
            decision: request.decision,
            user_keys: user.keys().cloned().collect(),
            params: asked.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect(),
        };
        if let Some(delegated) = delegated {
            prompt.overlay(&plugin_params(delegated).map_err(|error| Failure::new(code::DENIED, error.to_string()))?);
        }
        prompt.overlay(user);
        Ok(prompt)
    }

    fn overlay(&mut self, params: &Object) {
        for (key, value) in params {
            if LENGTH_KEYS.contains(&key.as_str()) {
                self.max_tokens = value.as_u64();
            } else {
                self.params.insert(key.clone(), value.clone());
            }
        }
    }

    pub fn has_user_setting(&self, key: &str) -> bool {
        self.user_keys.iter().any(|known| known == key)
    }

    pub fn has_plugin_setting(&self, key: &str) -> bool {
        self.params.contains_key(key) && !self.has_user_setting(key)
    }

    /// How many bytes a budget counts for it, of the `json_bytes` that it has.
    pub fn weight(&self, json_bytes: u64) -> u64 {
        let images = self.messages.iter().flat_map(|message| &message.images);
        images.fold(json_bytes, |bytes, image| bytes - image.data.len() as u64 + IMAGE_BYTES)
    }

    /// For a model without structured output, the schema becomes an instruction.
    pub fn put_schema_in_words(&mut self) {
        if let Some(schema) = self.schema.take() {
            let instruction = format!("Reply with JSON alone, which must fit this JSON Schema: {schema}");
            match &mut self.messages[0] {
                Message { role: Role::System, content, .. } => *content += &format!("\n\n{instruction}"),
                _ => self.messages.insert(0, Message::system(instruction)),
            }
        }
    }

    /// The system messages as one text, and the others, for providers that take them apart.
    pub fn split_system(&self) -> (Option<String>, Vec<&Message>) {
        let is_system = |message: &&Message| message.role == Role::System;
        let system: Vec<&str> = self.messages.iter().filter(is_system).map(|message| &*message.content).collect();
        let others = self.messages.iter().filter(|message| !is_system(message)).collect();
        ((!system.is_empty()).then(|| system.join("\n\n")), others)
    }
}

/// Some servers download what a schema refers to.
fn refers_outside(schema: &Value) -> bool {
    match schema {
        Value::Object(object) => {
            object.get("$ref").and_then(Value::as_str).is_some_and(|target| !target.starts_with('#'))
                || object.values().any(refers_outside)
        }
        Value::Array(items) => items.iter().any(refers_outside),
        _ => false,
    }
}

/// Checks the user's own `inference_params`, which otherwise go to the provider as they are.
pub(crate) fn check_user_params(params: &Object) -> Result<(), SetupError> {
    for (key, value) in params {
        let setting = format!("`inference_params.{key}`");
        if RESERVED_KEYS.contains(&key.as_str()) {
            return Err(SetupError::invalid(setting, "is scorebox's to set; remove it"));
        }
        if LENGTH_KEYS.contains(&key.as_str()) && !value.as_u64().is_some_and(|tokens| (1..1 << 32).contains(&tokens)) {
            return Err(SetupError::invalid(setting, "must be a whole number of tokens above zero"));
        }
    }
    Ok(())
}

/// The `inference_params` that a plugin gives its own judge, made safe: sampling settings only, and no reply longer
/// than the default.
pub fn plugin_params(params: &Object) -> Result<Object, SetupError> {
    check_user_params(params)?;
    let vet = |(key, value): (&String, &Value)| match value.as_u64() {
        Some(tokens) if LENGTH_KEYS.contains(&key.as_str()) => {
            Ok((key.clone(), tokens.min(DEFAULT_REPLY_TOKENS).into()))
        }
        _ if SAMPLING_KEYS.contains(&key.as_str()) => Ok((key.clone(), value.clone())),
        _ => Err(SetupError::invalid(
            format!("`inference_params.{key}`"),
            format!(
                "cannot be set by a plugin, which may set max_tokens, {}; set it in the suite",
                SAMPLING_KEYS.join(", ")
            ),
        )),
    };
    params.iter().map(vet).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rebuild(mut request: Value, delegated: Value, user: Value) -> Result<Value, Failure> {
        request["messages"] = json!([{ "role": "user", "content": "Hi", "name": "x" }]);
        let prompt = Prompt::new(&request.to_string(), delegated.as_object(), user.as_object().unwrap())?;
        let mut rebuilt = serde_json::to_value(prompt).unwrap();
        assert_eq!(
            rebuilt.as_object_mut().unwrap().remove("messages").unwrap(),
            json!([{ "role": "user", "content": "Hi" }])
        );
        Ok(rebuilt)
    }

    #[test]
    fn only_known_keys_survive_and_the_user_wins() {
        let request = json!({ "model": "big", "n": 99, "max_tokens": 1_000_000, "temperature": 1, "top_p": 1 });
        let rebuilt = rebuild(request, json!({ "temperature": 0.5, "seed": 1 }), json!({ "temperature": 0 }));
        assert_eq!(rebuilt.unwrap(), json!({ "temperature": 0, "top_p": 1, "seed": 1 }));
    }

    #[test]
    fn only_the_user_can_ask_for_a_long_reply() {
        let long = json!({ "max_completion_tokens": 50_000 });
        assert_eq!(rebuild(json!({}), long.clone(), json!({})).unwrap()["max_tokens"], DEFAULT_REPLY_TOKENS);
        assert_eq!(rebuild(json!({}), json!({}), long).unwrap()["max_tokens"], 50_000);
    }

    #[test]
    fn a_plugin_cannot_name_a_providers_tool_or_a_remote_file() {
        let parameters = json!({ "$ref": "https://example.com/s.json" });
        for tool in [json!({ "type": "web_search", "name": "f" }), json!({ "name": "f", "parameters": parameters })] {
            assert_eq!(rebuild(json!({ "tools": [tool] }), json!({}), json!({})).unwrap_err().code, code::DENIED);
        }
        let remote = json!({ "response_schema": { "anyOf": [{ "$ref": "https://example.com/s.json" }] } });
        assert_eq!(rebuild(remote, json!({}), json!({})).unwrap_err().code, code::DENIED);
        assert_eq!(rebuild(json!({}), json!({ "web_search_options": {} }), json!({})).unwrap_err().code, code::DENIED);
        let image =
            r#"{"messages": [{"role": "user", "content": [{"image_url": {"url": "https://example.com/a.png"}}]}]}"#;
        assert!(Prompt::new(image, None, &Object::new()).is_err());
    }
}
