//! The tools that a chat request offers. Only functions pass: a provider's own tools could search or fetch.

use scorebox_model::{Failure, code};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

/// A function that the model may ask to have called.
#[derive(Clone, Debug)]
pub(crate) struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
    is_strict: bool,
}

/// Whether the model must call a tool.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ToolChoice {
    Auto,
    None,
    Required,
    Named(String),
}

impl Tool {
    /// Reads OpenAI's two forms and Anthropic's.
    pub fn read(definition: &Value) -> Result<Self, Failure> {
        if let Some(kind) = definition["type"].as_str().filter(|kind| !["function", "custom"].contains(kind)) {
            let kind = scorebox_model::text::excerpt(kind, 60);
            return Err(Failure::new(code::DENIED, format!("a tool must be a function, and cannot be `{kind}`")));
        }
        let function = definition.get("function").unwrap_or(definition);
        let unnamed = || Failure::new(code::SCORER_ERROR, "a tool has no `name`");
        let schema = ["parameters", "input_schema"].iter().map(|key| &function[key]).find(|schema| schema.is_object());
        Ok(Self {
            name: function["name"].as_str().ok_or_else(unnamed)?.to_owned(),
            description: function["description"].as_str().unwrap_or_default().to_owned(),
            parameters: schema.cloned().unwrap_or_else(|| json!({ "type": "object", "properties": {} })),
            is_strict: function["strict"] == true,
        })
    }
}

/// In OpenAI's form, which MLflow reads from a trace.
impl Serialize for Tool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut function = json!({ "name": self.name, "description": self.description, "parameters": self.parameters });
        if self.is_strict {
            function["strict"] = true.into();
        }
        json!({ "type": "function", "function": function }).serialize(serializer)
    }
}

impl ToolChoice {
    /// Reads `auto`, `none`, `required`, or one of `tools` by its name or in OpenAI's form.
    pub fn read(choice: &Value, tools: &[Tool]) -> Result<Self, Failure> {
        let named = [choice, &choice["function"]["name"], &choice["name"]].into_iter().find_map(Value::as_str);
        match named.unwrap_or_default() {
            "auto" => Ok(Self::Auto),
            "none" => Ok(Self::None),
            "required" => Ok(Self::Required),
            name if tools.iter().any(|tool| tool.name == name) => Ok(Self::Named(name.to_owned())),
            _ => Err(Failure::new(code::SCORER_ERROR, "`tool_choice` must be auto, none, required or a tool's name")),
        }
    }
}

impl Serialize for ToolChoice {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Auto => "auto".serialize(serializer),
            Self::None => "none".serialize(serializer),
            Self::Required => "required".serialize(serializer),
            Self::Named(name) => json!({ "type": "function", "function": { "name": name } }).serialize(serializer),
        }
    }
}
