//! Inputs and outputs that the `gen_ai` conventions keep in a span's events, not in its attributes.

use scorebox_model::{Event, Fields, Json, Span};

use super::attributes::{first, named, unpacked};
use crate::raw::{self, Object};

const MESSAGE_KEYS: [&str; 3] = ["role", "content", "tool_calls"];

pub fn inputs(span: &Span) -> Option<Json<'static>> {
    if let Some(whole) = whole(span, &["gen_ai.input.messages", "gen_ai.prompt"]) {
        return Some(whole);
    }
    let read = |event: &Event| {
        let role = event.name.strip_prefix("gen_ai.")?.strip_suffix(".message")?;
        Some(message(role, &body(event)))
    };
    let messages: Vec<_> = span.events.iter().filter_map(read).collect();
    if span.kind == "TOOL" {
        return first(messages.last()?, &["content"]);
    }
    (!messages.is_empty()).then(|| named("messages", messages))
}

pub fn outputs(span: &Span) -> Option<Json<'static>> {
    if let Some(whole) = whole(span, &["gen_ai.output.messages", "gen_ai.completion"]) {
        return Some(whole);
    }
    let replies: Vec<_> = span.events.iter().filter(|event| event.name == "gen_ai.choice").map(reply).collect();
    if span.kind == "TOOL" {
        return first(replies.last()?, &["content"]);
    }
    let choices: Vec<_> = replies.iter().map(|reply| named("message", reply)).collect();
    (!choices.is_empty()).then(|| named("choices", choices))
}

/// What one event holds of all the messages at once.
fn whole(span: &Span, keys: &[&str]) -> Option<Json<'static>> {
    span.events.iter().find_map(|event| first(&event.attributes, keys))
}

/// An event has no body, so its fields are attributes, or are together in one.
fn body(event: &Event) -> Fields<'static> {
    let packed = first(&event.attributes, &["gen_ai.event.content"]);
    packed.and_then(|packed| packed.to().map(Fields::into_owned).ok()).unwrap_or_else(|| event.attributes.clone())
}

/// A choice's `message` is either a message or its content.
fn reply(choice: &Event) -> Fields<'static> {
    let mut body = body(choice);
    let Some(given) = body.get("message").cloned() else { return message("assistant", &body) };
    let inner = unpacked(&given);
    let is_message = Object::parse(inner.get()).is_some_and(|inner| {
        inner.0.is_empty() || inner.keys().all(|key| MESSAGE_KEYS.contains(&key)) || inner.get("role").is_some()
    });
    match inner.to::<Fields>() {
        Ok(fields) if is_message => body.0.extend(fields.into_owned().0),
        _ => body.set("content", given),
    }
    message("assistant", &body)
}

fn message(role: &str, body: &Fields<'static>) -> Fields<'static> {
    let mut message = Fields(vec![("role".into(), first(body, &["role"]).unwrap_or_else(|| Json::of(role)))]);
    if let Some(content) = body.get("content") {
        message.set("content", parts(content).unwrap_or_else(|| content.clone()));
    }
    if let Some(calls) = first(body, &["tool_calls"]) {
        message.set("tool_calls", calls);
    }
    if let Some(id) = first(body, &["id"]).filter(|_| role == "tool") {
        message.set("tool_call_id", id);
    }
    message
}

/// The list of parts that `content` holds as JSON text. Any other JSON is what the model said, and stays text.
fn parts(content: &Json<'_>) -> Option<Json<'static>> {
    const PART_KEYS: [&str; 6] = ["text", "toolUse", "toolResult", "reasoningContent", "image", "document"];
    let list = raw::embedded(&content.as_str()?)?;
    let is_part = |item: &str| {
        let Some(part) = Object::parse(item) else { return false };
        part.get("type") == Some("\"text\"") || matches!(&part.0[..], [(key, _)] if PART_KEYS.contains(&key.as_ref()))
    };
    let has_parts = raw::items(list.get())?.iter().any(|item| is_part(item.get()));
    has_parts.then_some(list)
}
