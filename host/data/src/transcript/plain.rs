//! Messages that are already in the stored form, with text only. Most are, and this reads them in one quick pass.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use scorebox_model::Json;
use serde::Deserialize;

use super::calls::Call;
use super::message::{Message, Role};

/// Finds the tag with which open models end a call within their text, even if its brackets are escaped.
pub(super) static CALL_TAG: LazyLock<Finder> = LazyLock::new(|| Finder::new("/tool_call"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlainMessage<'a> {
    role: Role,
    #[serde(borrow)]
    content: Json<'a>,
    #[serde(borrow, default)]
    tool_calls: Vec<PlainCall<'a>>,
    #[serde(default)]
    tool_call_id: &'a str,
    #[serde(default)]
    name: &'a str,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlainCall<'a> {
    id: &'a str,
    r#type: &'a str,
    #[serde(borrow)]
    function: PlainFunction<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlainFunction<'a> {
    name: &'a str,
    #[serde(borrow)]
    arguments: Json<'a>,
}

/// Whether `json` can be stored as it is.
pub fn is_plain(json: &str) -> bool {
    parse(json).is_some()
}

/// Nothing, if any message needs more than that.
pub(super) fn read(json: &str) -> Option<Vec<Message<'_>>> {
    Some(parse(json)?.into_iter().map(PlainMessage::into_message).collect())
}

fn parse(json: &str) -> Option<Vec<PlainMessage<'_>>> {
    // serde would also take a list of a message's values for a message.
    if !json.strip_prefix('[')?.trim_start().starts_with('{') {
        return None;
    }
    let messages: Vec<PlainMessage<'_>> = serde_json::from_str(json).ok()?;
    (messages.iter().all(PlainMessage::is_plain) && CALL_TAG.find(json.as_bytes()).is_none()).then_some(messages)
}

fn is_text(json: &Json<'_>) -> bool {
    json.get().starts_with('"')
}

impl<'a> PlainMessage<'a> {
    fn is_plain(&self) -> bool {
        let is_whole = |call: &PlainCall<'_>| {
            !call.id.is_empty() && call.r#type == "function" && is_text(&call.function.arguments)
        };
        (is_text(&self.content) || self.content.is_null())
            && (self.role == Role::Tool) != self.tool_call_id.is_empty()
            && self.tool_calls.iter().all(is_whole)
    }

    fn into_message(self) -> Message<'a> {
        let mut message = Message::new(self.role, Some(self.content).filter(|content| !content.is_null()));
        for PlainCall { id, function, .. } in self.tool_calls {
            let arguments = Some(function.arguments);
            message.tool_calls.push(Call { id: Some(id.into()), name: function.name.into(), arguments, result: None });
        }
        message.tool_call_id = Some(Cow::from(self.tool_call_id)).filter(|id| !id.is_empty());
        if !self.name.is_empty() {
            message.rest.set("name", Json::of(self.name));
        }
        message
    }
}
