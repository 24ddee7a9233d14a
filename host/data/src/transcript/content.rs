//! The text of a message.

use std::borrow::Cow;

use crate::raw::{self, Object};

pub fn message_text<'a>(message: &Object<'a>) -> Option<Cow<'a, str>> {
    content_text(message.get("content").or(message.get("parts"))?)
}

/// A string, or the text parts of a list joined. Reasoning, images and tool calls are left out.
pub fn content_text(content: &str) -> Option<Cow<'_, str>> {
    let parts = raw::items(content).or_else(|| raw::items(Object::parse(content)?.get("parts")?));
    let Some(parts) = parts else { return raw::string(content) };
    let texts = parts.into_iter().filter_map(|part| part_text(&Object::parse(part.get())?));
    texts.reduce(|joined, text| Cow::Owned(joined.into_owned() + &text))
}

pub fn part_text<'a>(part: &Object<'a>) -> Option<Cow<'a, str>> {
    let is_text =
        raw::first_string(part, &["type"]).is_none_or(|kind| matches!(&*kind, "text" | "output_text" | "input_text"));
    if !is_text || part.get("thought") == Some("true") {
        return None;
    }
    raw::first_string(part, &["text", "content", "value"])
}
