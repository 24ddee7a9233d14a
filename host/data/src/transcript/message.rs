//! A message, and the form in which rows store it.

use std::borrow::Cow;

use scorebox_model::{Fields, Json};
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use super::calls::Call;
use super::content::content_text;
use crate::raw;

/// Who wrote a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The app's instructions.
    System,
    /// The person, or whoever plays them.
    User,
    /// The app.
    Assistant,
    /// A tool, with its result.
    Tool,
}

/// One message of a conversation. It serialises as OpenAI's Chat Completions API takes it.
#[derive(Clone, Debug, PartialEq)]
pub struct Message<'a> {
    /// Who wrote it.
    pub role: Role,
    /// A string, or a list of parts if some are not text.
    pub content: Option<Json<'a>>,
    /// The tools that the assistant called.
    pub tool_calls: Vec<Call<'a>>,
    /// The call that a tool's message answers.
    pub tool_call_id: Option<Cow<'a, str>>,
    /// What was retrieved for it.
    pub documents: Vec<Json<'a>>,
    /// All other keys, as they came.
    pub rest: Fields<'a>,
}

impl<'a> Message<'a> {
    /// A message with nothing but content.
    pub fn new(role: Role, content: Option<Json<'a>>) -> Self {
        let rest = Fields::default();
        Self { role, content, tool_calls: Vec::new(), tool_call_id: None, documents: Vec::new(), rest }
    }

    /// What it says, without images and blocks of reasoning.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        let content = self.content.as_ref()?.get();
        content_text(content).or_else(|| raw::scalar(content))
    }
}

impl Serialize for Message<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("role", &self.role)?;
        map.serialize_entry("content", &self.content)?;
        if !self.tool_calls.is_empty() {
            map.serialize_entry("tool_calls", &Vec::from_iter(self.tool_calls.iter().map(StoredCall::of)))?;
        }
        if let Some(id) = &self.tool_call_id {
            map.serialize_entry("tool_call_id", id)?;
        }
        if !self.documents.is_empty() {
            map.serialize_entry("documents", &self.documents)?;
        }
        for (key, value) in self.rest.iter() {
            map.serialize_entry(key, value)?;
        }
        map.end()
    }
}

#[derive(Serialize)]
struct StoredCall<'a> {
    id: Option<&'a str>,
    r#type: &'static str,
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    /// JSON within a string.
    arguments: Json<'a>,
}

impl<'a> StoredCall<'a> {
    fn of(call: &'a Call<'_>) -> Self {
        let arguments = match &call.arguments {
            Some(text) if text.get().starts_with('"') => text.borrowed(),
            Some(value) => Json::of(&raw::respaced(value.get())),
            None => Json::of("{}"),
        };
        Self { id: call.id.as_deref(), r#type: "function", function: Function { name: &call.name, arguments } }
    }
}
