use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

/// A call of a tool that a model asks for.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ToolRequest {
    /// What the tool's result refers to.
    pub id: String,
    /// The tool.
    pub name: String,
    /// An object, or the model's text if that is not JSON.
    pub arguments: Value,
    /// What the provider wants back with the call, to continue its model's reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
}

impl ToolRequest {
    /// Reads a call as any provider or framework writes it. Nothing, if it names no tool.
    pub fn read(call: &Value) -> Option<Self> {
        let function = Some(&call["function"]).filter(|function| function.is_object()).unwrap_or(call);
        let text = |object: &Value, keys: &[&str]| keys.iter().find_map(|key| object[key].as_str()).map(String::from);
        let arguments = ["arguments", "args", "input"].iter().find_map(|key| function.get(key));
        Some(Self {
            id: text(call, &["call_id", "toolCallId", "id"]).unwrap_or_default(),
            name: text(function, &["name", "toolName"]).filter(|name| !name.is_empty())?,
            arguments: match arguments.unwrap_or(&Value::Null) {
                Value::String(text) => Self::parse_arguments(text),
                Value::Null => Self::parse_arguments(""),
                other => other.clone(),
            },
            signature: text(call, &["signature"]),
        })
    }

    /// The arguments that a model wrote as `text`.
    pub fn parse_arguments(text: &str) -> Value {
        let json = if text.trim().is_empty() { "{}" } else { text };
        serde_json::from_str(json).unwrap_or_else(|_| text.into())
    }

    /// The call as OpenAI's Chat Completions write it, which MLflow reads too.
    pub fn to_openai(&self) -> Value {
        let arguments = self.arguments.as_str().map_or_else(|| self.arguments.to_string(), String::from);
        let function = serde_json::json!({ "name": self.name, "arguments": arguments });
        serde_json::json!({ "id": self.id, "type": "function", "function": function })
    }
}

impl<'de> Deserialize<'de> for ToolRequest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(&Value::deserialize(deserializer)?).ok_or_else(|| de::Error::custom("a tool call has no `name`"))
    }
}

/// A model's reply as a message of OpenAI's Chat Completions.
pub fn assistant_message(content: &str, calls: &[ToolRequest]) -> Value {
    let mut message = serde_json::json!({ "role": "assistant", "content": content });
    if !calls.is_empty() {
        message["tool_calls"] = calls.iter().map(ToolRequest::to_openai).collect();
    }
    message
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_of_a_call_reads_alike() {
        let expected = ToolRequest { id: "c".into(), name: "f".into(), arguments: json!({ "x": 1 }), signature: None };
        for call in [
            json!({ "id": "c", "type": "function", "function": { "name": "f", "arguments": "{\"x\": 1}" } }),
            json!({ "id": "fc_1", "call_id": "c", "type": "function_call", "name": "f", "arguments": "{\"x\": 1}" }),
            json!({ "id": "c", "type": "tool_use", "name": "f", "input": { "x": 1 } }),
            json!({ "id": "c", "name": "f", "args": { "x": 1 } }),
            json!({ "toolCallId": "c", "toolName": "f", "input": { "x": 1 } }),
            json!(expected),
            expected.to_openai(),
        ] {
            assert_eq!(ToolRequest::read(&call).as_ref(), Some(&expected), "{call}");
        }
        assert_eq!(ToolRequest::parse_arguments("{\"x\":"), "{\"x\":");
    }
}
