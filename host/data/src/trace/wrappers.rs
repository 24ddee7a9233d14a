//! Takes off what SDKs wrap around inputs and outputs. The span's attributes keep the original.

use indexmap::IndexMap;
use scorebox_model::{Fields, Json};

use super::attributes::{named, part, unpacked};
use crate::raw::{self, Object};

/// A tool's own arguments, where the instrumentation recorded the call around them.
pub fn tool_arguments(call: Json<'static>) -> Json<'static> {
    // Where a request for a tool has its type and its arguments: in LangChain, and in `gen_ai.input.messages`.
    const REQUESTS: [(&str, &str); 2] = [("type", "args"), ("0.parts.0.type", "0.parts.0.arguments")];
    let is_request = |mark| raw::at(call.get(), mark) == Some("\"tool_call\"");
    if let Some(arguments) = REQUESTS.iter().find(|(mark, _)| is_request(mark)).and_then(|(_, path)| part(&call, path))
    {
        return unpacked(&arguments);
    }
    let has_positional = raw::at(call.get(), "args").is_some_and(|args| args != "[]");
    part(&call, "kwargs").filter(|keywords| keywords.get().starts_with('{') && !has_positional).unwrap_or(call)
}

/// The keywords of `{"args": […], "kwargs": {…}}`, or its only argument. With more, their names are unknown.
pub fn python_arguments(call: Json<'static>) -> Json<'static> {
    let inner = || {
        let object = Object::parse(call.get()).filter(|object| object.0.len() == 2)?;
        let keywords = object.raw("kwargs")?;
        match (&raw::items(object.get("args")?)?[..], Object::parse(keywords.get())?.0.is_empty()) {
            ([], _) => Some(Json::from(keywords).into_owned()),
            ([only], true) => Some(Json::from(*only).into_owned()),
            _ => None,
        }
    };
    inner().unwrap_or(call)
}

/// LangSmith's outputs are always an object, so any other value is put under `output`.
pub fn langsmith_output(outputs: Json<'static>) -> Option<Json<'static>> {
    let is_wrapper = Object::parse(outputs.get()).is_some_and(|object| object.keys().eq(["output"]));
    if is_wrapper { part(&outputs, "output") } else { Some(outputs) }
}

/// Vercel's `{system, prompt, messages}` as the messages that they stand for.
pub fn vercel_prompt(prompt: Json<'static>) -> Json<'static> {
    let mut messages = Vec::new();
    for (key, role) in [("system", "system"), ("prompt", "user"), ("messages", "user")] {
        let Some(value) = part(&prompt, key) else { continue };
        match raw::items(value.get()) {
            Some(items) => messages.extend(items.into_iter().map(|item| Json::from(item).into_owned())),
            None if value.get().starts_with('{') => messages.push(value),
            None => messages.push(Json::of(&IndexMap::from([("role", Json::of(role)), ("content", value)]))),
        }
    }
    if messages.is_empty() { prompt } else { named("messages", messages) }
}

/// The same value, with the messages that LangChain serialised as plain `{"type", "content", …}`.
pub fn plain_messages(value: Json<'static>) -> Json<'static> {
    let has = |key: &str| memchr::memmem::find(value.get().as_bytes(), key.as_bytes()).is_some();
    if !has("\"kwargs\"") && !has("\"data\"") {
        return value;
    }
    plain_message(value.get()).or_else(|| only_generation(&value)).or_else(|| with_plain_list(&value)).unwrap_or(value)
}

/// What is within `{"lc": 1, "kwargs": …}` or `{"type": …, "data": …}`, if that is a message.
fn plain_message(json: &str) -> Option<Json<'static>> {
    let outer = Object::parse(json)?;
    let inner = match outer.get("lc") {
        Some(_) => outer.raw("kwargs")?,
        None => outer.raw("data").filter(|_| outer.0.len() == 2 && outer.get("type").is_some())?,
    };
    let mut message: Fields = serde_json::from_str(inner.get()).ok()?;
    message.get("content")?;
    if message.get("type").is_none() {
        // LangChain's JavaScript names only the class.
        let class = raw::string(raw::at(outer.get("id")?, "-1")?)?;
        message.set("type", Json::of(&class.trim_end_matches("Chunk").strip_suffix("Message")?.to_lowercase()));
    }
    Some(Json::of(&message))
}

/// The reply in a model's `generations`, unless there are several.
fn only_generation(value: &Json<'_>) -> Option<Json<'static>> {
    let [generation] = unbatched(raw::at(value.get(), "generations")?)?[..] else { return None };
    Some(named("messages", [plain_message(raw::at(generation, "message")?)?]))
}

fn with_plain_list(value: &Json<'_>) -> Option<Json<'static>> {
    let messages = unbatched(raw::at(value.get(), "messages")?)?;
    let plain = |message: &str| plain_message(message).or_else(|| Json::parse(message).ok().map(Json::into_owned));
    let mut fields: Fields = value.to().ok()?;
    fields.set("messages", Json::of(&messages.into_iter().map(plain).collect::<Option<Vec<_>>>()?));
    Some(Json::of(&fields))
}

/// The items of a list, or of the only list in it: LangChain calls a model with a batch of one.
fn unbatched(list: &str) -> Option<Vec<&str>> {
    let items = raw::items(list)?;
    let inner = if let [only] = items[..] { raw::items(only.get()) } else { None };
    Some(inner.unwrap_or(items).into_iter().map(|item| item.get()).collect())
}
