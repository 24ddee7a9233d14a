//! The messages of a chat request. They hold text, images and tool calls, and no address that a provider would fetch.

use scorebox_model::ToolRequest;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::image::Image;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    #[serde(alias = "developer")]
    System,
    User,
    Assistant,
    Tool,
}

/// It serialises as OpenAI takes it, but for its tool calls.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "GivenMessage")]
pub(crate) struct Message {
    pub role: Role,
    pub content: String,
    /// They follow the text.
    pub images: Vec<Image>,
    pub tool_calls: Vec<ToolRequest>,
    /// The call whose result this is.
    pub tool_call_id: Option<String>,
}

#[derive(Deserialize)]
struct GivenMessage {
    role: Role,
    #[serde(default)]
    content: Value,
    images: Option<Vec<String>>,
    tool_calls: Option<Vec<ToolRequest>>,
    tool_call_id: Option<String>,
}

impl Message {
    pub fn system(content: String) -> Self {
        Self { role: Role::System, content, images: Vec::new(), tool_calls: Vec::new(), tool_call_id: None }
    }

    /// Its text, unless that is empty beside something else, which providers refuse.
    pub fn text_part(&self) -> Option<&str> {
        let has_more = !self.images.is_empty() || !self.tool_calls.is_empty();
        (!has_more || !self.content.trim().is_empty()).then_some(&self.content)
    }
}

impl TryFrom<GivenMessage> for Message {
    type Error = &'static str;

    fn try_from(given: GivenMessage) -> Result<Self, Self::Error> {
        const FORM: &str = "a message's `content` must be text, or a list of parts with `text` or `image_url`";
        let mut images = Vec::new();
        let content = match given.content {
            Value::Null => String::new(),
            Value::String(text) => text,
            Value::Array(parts) => {
                let mut texts = Vec::new();
                for part in &parts {
                    match Image::in_part(part) {
                        Some(image) => images.push(image?),
                        None => texts.push(part["text"].as_str().ok_or(FORM)?),
                    }
                }
                texts.join("\n")
            }
            _ => return Err(FORM),
        };
        for url in given.images.iter().flatten() {
            images.push(Image::parse(url)?);
        }
        if !images.is_empty() && given.role != Role::User {
            return Err("only a user's message may have images");
        }
        let tool_calls = given.tool_calls.unwrap_or_default();
        Ok(Self { role: given.role, content, images, tool_calls, tool_call_id: given.tool_call_id })
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("role", &self.role)?;
        if self.images.is_empty() {
            map.serialize_entry("content", &self.content)?;
        } else {
            let text = self.text_part().map(|text| json!({ "type": "text", "text": text }));
            let images =
                self.images.iter().map(|image| json!({ "type": "image_url", "image_url": { "url": image.url() } }));
            map.serialize_entry("content", &Value::from_iter(text.into_iter().chain(images)))?;
        }
        if !self.tool_calls.is_empty() {
            map.serialize_entry("tool_calls", &self.tool_calls)?;
        }
        if let Some(id) = &self.tool_call_id {
            map.serialize_entry("tool_call_id", id)?;
        }
        map.end()
    }
}
