//! Reads the messages of OpenAI's two APIs, Anthropic, Gemini, Bedrock, Vercel, LangChain, RAGAS, DeepEval, Azure and
//! ShareGPT. What it gives reads back as the same.

use std::borrow::Cow;
use std::collections::VecDeque;

use scorebox_model::Json;
use scorebox_model::text::excerpt;

use super::calls::{Call, IDS, read_calls};
use super::content::part_text;
use super::message::{Message, Role};
use super::plain::{self, CALL_TAG};
use crate::error::listed;
use crate::literal;
use crate::raw::{self, Object};

const ROLE_KEYS: [&str; 3] = ["role", "from", "type"];
const ROLES: [(Role, &[&str]); 4] = [
    (Role::User, &["user", "human"]),
    (Role::Assistant, &["assistant", "ai", "gpt", "model", "chatgpt", "bot", "bing", "bard", "function_call"]),
    (Role::Tool, &["tool", "function", "observation", "function_response", "function_call_output", "ipython"]),
    (Role::System, &["system", "developer"]),
];
const CONTENT_KEYS: [&str; 5] = ["content", "value", "parts", "text", "output"];
const CALL_KEYS: [&str; 4] = ["tool_calls", "tools_called", "toolsCalled", "function_call"];
const DOCUMENT_KEYS: [&str; 4] = ["documents", "retrieval_context", "retrievalContext", "context"];

/// What a part of a message's content is called, by its `type` or by its one key.
const CALL_PARTS: [&str; 6] = ["tool_use", "tool_call", "tool-call", "functionCall", "function_call", "toolUse"];
const RESULT_PARTS: [&str; 6] =
    ["tool_result", "tool_call_response", "tool-result", "functionResponse", "function_response", "toolResult"];
const RESULT_KEYS: [&str; 5] = ["content", "tool_result", "result", "response", "output"];

/// Whether `json` is meant as a conversation, whatever faults it may have.
pub fn is_conversation(json: &str) -> bool {
    let list = if json.starts_with('{') { raw::at(json, "messages") } else { Some(json) };
    let first = list.filter(|list| list.starts_with('[')).and_then(|list| Object::parse(raw::at(list, "0")?));
    let Some(first) = first else { return false };
    let has = |key| first.member(key).is_some();
    has("role") || (has("from") && has("value")) || role(&first).is_ok()
}

/// The messages in a list, or in an object that has them under `messages`.
///
/// # Errors
///
/// What is wrong, and with which message.
pub fn read_messages(json: &str) -> Result<Vec<Message<'_>>, String> {
    if let Some(messages) = plain::read(json) {
        return Ok(messages);
    }
    let wrapper = Object::parse(json).unwrap_or_default();
    let items: Vec<Object> = serde_json::from_str(wrapper.get("messages").unwrap_or(json)).map_err(|_| {
        format!("`{}` is not a list of messages such as {{\"role\": \"user\", \"content\": …}}", excerpt(json, 40))
    })?;
    let mut reader = Reader { messages: Vec::with_capacity(items.len()), unanswered: VecDeque::new(), calls: 0 };
    for (number, item) in (1..).zip(items) {
        reader.add(item).map_err(|cause| format!("message {number} {cause}"))?;
    }
    // Azure's context for a whole conversation.
    if let Some(reply) = reader.messages.iter_mut().rfind(|message| message.role == Role::Assistant) {
        reply.documents.extend(documents(&wrapper));
    }
    Ok(reader.messages)
}

struct Reader<'a> {
    messages: Vec<Message<'a>>,
    /// The id and the name of each of the latest calls that has no result yet.
    unanswered: VecDeque<(Cow<'a, str>, Cow<'a, str>)>,
    calls: usize,
}

impl<'a> Reader<'a> {
    fn add(&mut self, item: Object<'a>) -> Result<(), String> {
        let kind = raw::first_string(&item, &["from", "type"]);
        if kind.as_deref() == Some("reasoning") {
            return Ok(());
        }
        let role = role(&item)?;
        // LangChain's `messages_to_dict` keeps all but the type one level down.
        let item =
            item.get("data").filter(|_| item.member("content").is_none()).and_then(Object::parse).unwrap_or(item);
        let content = raw::first(&item, &CONTENT_KEYS).map(Json::from);
        let mut message = Message { documents: documents(&item), ..Message::new(role, content) };
        if kind.as_deref() == Some("function_call") {
            message.tool_calls = match message.content.take() {
                Some(written) => written_calls(&written.to_text())?,
                None => vec![Call::of(&item).ok_or("is a tool call without a `name`")?],
            };
            self.push(message);
            return Ok(());
        }
        for calls in CALL_KEYS.iter().filter_map(|key| item.get(key)) {
            message.tool_calls.extend(read_calls(calls)?);
        }
        let has_content_key = CONTENT_KEYS.iter().any(|key| item.member(key).is_some());
        if !has_content_key && message.tool_calls.is_empty() && role != Role::Assistant {
            return Err(format!("has no `content`, only {}", listed(item.keys())));
        }
        if role == Role::Tool {
            message.tool_call_id = raw::first_string(&item, &["tool_call_id", "call_id"]);
        }
        let rest = item.0.iter().filter(|(key, value)| !is_known(key) && value.get() != "null");
        message.rest.0 = rest.map(|(key, value)| (key.clone(), Json::from(*value))).collect();

        let parts = raw::first(&item, &CONTENT_KEYS).and_then(|content| raw::items(content.get()));
        let has_results = match parts {
            Some(parts) => self.take_parts(&mut message, parts.into_iter().map(|part| part.get()).collect())?,
            None => false,
        };
        if role == Role::Assistant {
            take_tagged_calls(&mut message);
        }
        // A message that only carries results is no turn of the user's.
        if !has_results || message.content.is_some() || !message.tool_calls.is_empty() {
            self.push(message);
        }
        Ok(())
    }

    /// Moves the calls and results out of a message's content. True if there were results.
    fn take_parts(&mut self, message: &mut Message<'a>, parts: Vec<&'a str>) -> Result<bool, String> {
        // LangChain lists a call in both places.
        let has_listed_calls = !message.tool_calls.is_empty();
        let mut has_results = false;
        let mut kept = Vec::new();
        for json in parts {
            let part = Object::parse(json).unwrap_or_default();
            if message.role == Role::Assistant && is_one_of(&part, &CALL_PARTS) {
                match raw::first_string(&part, &["value"]) {
                    _ if has_listed_calls => {}
                    Some(written) => message.tool_calls.extend(written_calls(&written)?),
                    None => message.tool_calls.push(Call::read(json)?),
                }
            } else if message.role != Role::Assistant && is_one_of(&part, &RESULT_PARTS) {
                has_results = true;
                self.push(result(part, message.tool_call_id.clone()));
            } else {
                let text = raw::string(json).or_else(|| part_text(&part));
                if text.is_none() && part.get("type") == Some("\"text\"") && part.member("thought").is_none() {
                    return Err(format!("has a text part with no text under `text`: `{}`", excerpt(json, 60)));
                }
                kept.push((json, text));
            }
        }
        // Any other list from a tool is its result.
        if message.role == Role::Tool
            && !has_results
            && !kept.iter().any(|(json, _)| raw::at(json, "type") == Some("\"text\""))
        {
            return Ok(false);
        }
        message.content = match kept.iter().map(|(_, text)| text.as_deref()).collect::<Option<String>>() {
            _ if kept.is_empty() => None,
            Some(text) => Some(Json::of(&text)),
            None => Some(Json::of(&Vec::from_iter(kept.iter().filter_map(|(json, _)| Json::parse(json).ok())))),
        };
        Ok(has_results)
    }

    /// Adds a message, and gives its calls or its result the ids that tie them together.
    fn push(&mut self, mut message: Message<'a>) {
        if message.role == Role::Tool {
            self.tie_result(&mut message);
        } else if self.messages.last().is_none_or(|last| last.role != Role::Assistant) {
            self.unanswered.clear();
        }
        let mut results = Vec::new();
        for call in &mut message.tool_calls {
            self.calls += 1;
            let id = call.id.get_or_insert_with(|| format!("call_{}", self.calls).into()).clone();
            match call.result.take() {
                Some(result) => {
                    results.push(Message { tool_call_id: Some(id), ..Message::new(Role::Tool, Some(result)) })
                }
                None => self.unanswered.push_back((id, call.name.clone())),
            }
        }
        // DeepEval keeps a turn's calls, their results and the reply that followed them in one message.
        let reply = (!results.is_empty() && message.content.is_some()).then(|| Message {
            documents: std::mem::take(&mut message.documents),
            ..Message::new(message.role, message.content.take())
        });
        self.messages.push(message);
        self.messages.extend(results.into_iter().chain(reply));
    }

    /// A result without an id answers the earliest open call, of its own name if it has one.
    fn tie_result(&mut self, message: &mut Message<'a>) {
        let name = message.rest.get("name").and_then(Json::as_str);
        let place = self.unanswered.iter().position(|(id, called)| match (&message.tool_call_id, &name) {
            (Some(answered), _) => answered == id,
            (None, Some(name)) => name == called,
            (None, None) => true,
        });
        if let Some((id, _)) = place.and_then(|place| self.unanswered.remove(place)) {
            message.tool_call_id = Some(id);
        }
    }
}

fn role(item: &Object<'_>) -> Result<Role, String> {
    let name =
        raw::first_string(item, &ROLE_KEYS).ok_or_else(|| format!("has no `role`, only {}", listed(item.keys())))?;
    let known = ROLES.iter().find(|(_, names)| names.iter().any(|known| known.eq_ignore_ascii_case(name.trim())));
    known.map(|(role, _)| *role).ok_or_else(|| {
        format!("has the role {}, which is none of `system`, `user`, `assistant` and `tool`", listed([&name]))
    })
}

fn is_known(key: &str) -> bool {
    let lists: [&[&str]; 5] = [&ROLE_KEYS, &CONTENT_KEYS, &CALL_KEYS, &DOCUMENT_KEYS, &["tool_call_id", "call_id"]];
    lists.iter().any(|keys| keys.contains(&key))
}

fn is_one_of(part: &Object<'_>, kinds: &[&str]) -> bool {
    match raw::first_string(part, &["type"]) {
        Some(kind) => kinds.contains(&&*kind),
        None => raw::first(part, kinds).is_some(),
    }
}

/// The tool's message that a part stands for. `id` is that of the message around it.
fn result<'a>(part: Object<'a>, id: Option<Cow<'a, str>>) -> Message<'a> {
    let wrapped = raw::first(&part, &RESULT_PARTS).filter(|_| part.get("type").is_none());
    let part = wrapped.and_then(|inner| Object::parse(inner.get())).unwrap_or(part);
    let mut message = Message::new(Role::Tool, raw::first(&part, &RESULT_KEYS).map(Json::from));
    message.tool_call_id = raw::first_string(&part, &IDS).or(id);
    if let Some(text) = message.content.as_ref().and_then(|content| only_text(content.get())) {
        message.content = Some(Json::of(&text));
    }
    for key in ["name", "is_error", "status"] {
        if let Some(value) = part.raw(key) {
            message.rest.set(key, value.into());
        }
    }
    message
}

/// The text of a list of parts of the type `text`.
fn only_text(content: &str) -> Option<String> {
    let parts = raw::items(content).filter(|parts| !parts.is_empty())?;
    let typed = parts.into_iter().map(|part| Object::parse(part.get()).filter(|part| part.get("type").is_some()));
    typed.map(|part| part_text(&part?)).collect()
}

fn documents<'a>(item: &Object<'a>) -> Vec<Json<'a>> {
    let Some(given) = raw::first(item, &DOCUMENT_KEYS) else { return Vec::new() };
    match raw::items(raw::at(given.get(), "citations").unwrap_or(given.get())) {
        Some(items) => items.into_iter().map(Json::from).collect(),
        None if given.get() == "\"\"" => Vec::new(),
        None => vec![given.into()],
    }
}

/// The calls that a text spells out.
fn written_calls(text: &str) -> Result<Vec<Call<'static>>, String> {
    let json =
        literal::parse(text).ok_or_else(|| format!("has a tool call that is not JSON: `{}`", excerpt(text, 60)))?;
    Ok(read_calls(json.get())?.into_iter().map(Call::into_owned).collect())
}

/// Moves out the calls that open models write into their text, between `<tool_call>` tags.
fn take_tagged_calls(message: &mut Message<'_>) {
    let tagged = message.content.as_ref().filter(|content| CALL_TAG.find(content.get().as_bytes()).is_some());
    let Some(text) = tagged.filter(|_| message.tool_calls.is_empty()).and_then(Json::as_str) else { return };
    let mut pieces = text.split("<tool_call>");
    let mut said = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once("</tool_call>").and_then(|(call, after)| Some((written_calls(call).ok()?, after))) {
            Some((calls, after)) => {
                message.tool_calls.extend(calls);
                said += after;
            }
            None => said.extend(["<tool_call>", piece]),
        }
    }
    if !message.tool_calls.is_empty() {
        message.content = Some(said.trim()).filter(|said| !said.is_empty()).map(Json::of);
    }
}
