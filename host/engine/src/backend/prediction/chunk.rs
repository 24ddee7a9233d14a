//! What one chunk of a stream says, in the words of any provider or framework. A whole reply reads as one chunk.

use std::borrow::Cow;

use scorebox_model::{Failure, code};
use serde_json::Value;

use crate::backend::reported::failure_from;

/// Where an app's own chunks have their text.
const TEXT_KEYS: [&str; 8] = ["delta", "token", "content", "text", "answer", "response", "output", "chunk"];
/// The kinds of such chunks, and of server-sent events, that hold the answer and not a status or a thought.
const TEXT_KINDS: [&str; 11] =
    ["answer", "chunk", "content", "data", "delta", "message", "response", "stream", "text", "textdelta", "token"];
const INPUT_TOKEN_KEYS: [&str; 5] =
    ["prompt_tokens", "input_tokens", "promptTokenCount", "prompt_token_count", "prompt_eval_count"];
const OUTPUT_TOKEN_KEYS: [&str; 5] =
    ["completion_tokens", "output_tokens", "candidatesTokenCount", "candidates_token_count", "eval_count"];
const CACHED_TOKEN_KEYS: [&str; 2] = ["cache_creation_input_tokens", "cache_read_input_tokens"];
const THOUGHT_TOKEN_KEYS: [&str; 2] = ["thoughtsTokenCount", "thoughts_token_count"];

pub enum Piece<'a> {
    Text(Cow<'a, str>),
    /// A tool call, or a part of one.
    Call(&'a Value),
    /// More of the arguments of the call with this index.
    Arguments(&'a Value, &'a str),
    Result {
        call_id: &'a Value,
        result: &'a Value,
    },
    /// The model call that the chunks from here on are of.
    ModelCall {
        id: &'a Value,
        model: &'a Value,
    },
    /// The tokens of that call so far or, if `are_further`, since the last chunk.
    Tokens {
        input: u64,
        output: u64,
        are_further: bool,
    },
    Failed(Failure),
}

/// A chunk's pieces.
#[derive(Default)]
pub struct Reading<'a> {
    /// What is new in it.
    pub new: Vec<Piece<'a>>,
    /// Finished messages, which other chunks may have brought piece by piece.
    pub finished: Vec<Piece<'a>>,
    /// Whether those are all that there are so far.
    pub is_snapshot: bool,
}

/// Whether chunks or events of this `kind` hold the answer.
pub fn is_text_kind(kind: &str) -> bool {
    TEXT_KINDS.contains(&kind.to_lowercase().replace(['_', '-'], "").as_str())
}

/// Nothing, for a chunk of no known shape.
pub fn read(chunk: &Value) -> Option<Reading<'_>> {
    match chunk {
        Value::String(chunk) => Some(new(vec![text(chunk)])),
        // LangGraph pairs a message with its origin, and a chunk with its mode.
        Value::Array(items) => match &items[..] {
            [message, origin] if role(message).is_some() && role(origin).is_none() && origin.is_object() => {
                Some(new(of_message(message)))
            }
            [.., Value::String(_), inner] | [Value::Array(_), inner] if !inner.is_string() => read(inner),
            _ => of_messages(chunk),
        },
        Value::Object(_) => of_provider(chunk).or_else(|| of_event(chunk)).or_else(|| of_app(chunk)),
        _ => None,
    }
}

fn new(pieces: Vec<Piece<'_>>) -> Reading<'_> {
    Reading { new: pieces, ..Reading::default() }
}

fn text(text: &str) -> Piece<'_> {
    Piece::Text(text.into())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn first<'a>(object: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().map(|key| &object[key]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

/// The model call of `reply`, with its tokens.
fn accounting(reply: &Value) -> Vec<Piece<'_>> {
    let model = first(reply, &["model", "modelVersion", "model_version"]);
    let model = if model.is_null() { &reply["response_metadata"]["model_name"] } else { model };
    let mut pieces = vec![Piece::ModelCall { id: first(reply, &["id", "responseId", "response_id"]), model }];
    let usage = first(reply, &["usage", "usageMetadata", "usage_metadata"]);
    let usage = if usage.is_null() { reply } else { usage };
    let count = |keys: &[&str]| first(usage, keys).as_u64().unwrap_or(0);
    let cached = CACHED_TOKEN_KEYS.iter().fold(0, |sum: u64, key| sum.saturating_add(count(&[key])));
    let input = count(&INPUT_TOKEN_KEYS).saturating_add(cached);
    let output = count(&OUTPUT_TOKEN_KEYS).saturating_add(count(&THOUGHT_TOKEN_KEYS));
    if input > 0 || output > 0 {
        pieces.push(Piece::Tokens { input, output, are_further: reply["type"] == "AIMessageChunk" });
    }
    pieces
}

/// The chunks and replies of OpenAI's Chat Completions, Gemini and Ollama.
fn of_provider(chunk: &Value) -> Option<Reading<'_>> {
    let mut pieces = accounting(chunk);
    if let Some(choices) = first(chunk, &["choices", "candidates"]).as_array() {
        let is_first = |choice: &&Value| choice["index"].as_u64().unwrap_or(0) == 0;
        if let Some(choice) = choices.iter().find(is_first) {
            pieces.extend(choice["text"].as_str().map(text));
            pieces.extend(of_content(first(choice, &["delta", "message", "content"])));
        }
    } else if chunk["done"].is_boolean() && chunk["model"].is_string() {
        pieces.extend(chunk["response"].as_str().map(text));
        pieces.extend(of_content(&chunk["message"]));
    } else {
        return None;
    }
    pieces.extend(failure_from(&chunk["error"]).map(Piece::Failed));
    Some(new(pieces))
}

/// The typed events of OpenAI's Responses, Anthropic, Vercel's SDK and LangChain.
fn of_event(event: &Value) -> Option<Reading<'_>> {
    let delta = &event["delta"];
    let pieces = match first(event, &["type", "event"]).as_str()? {
        "response.output_text.delta" | "response.refusal.delta" => vec![text(delta.as_str()?)],
        "response.output_item.done" if event["item"]["type"] == "message" => {
            return Some(Reading { finished: of_content(&event["item"]), ..Reading::default() });
        }
        "response.output_item.done" => Vec::from_iter(of_block(&event["item"])),
        "response.completed" | "response.incomplete" => accounting(&event["response"]),
        "response.failed" => vec![failed(&event["response"]["error"])],
        "message_start" => accounting(&event["message"]),
        "message_delta" => accounting(event),
        "content_block_start" => Vec::from_iter(of_block(&event["content_block"])),
        "content_block_delta" => match delta["partial_json"].as_str() {
            Some(more) => vec![Piece::Arguments(&Value::Null, more)],
            None => Vec::from_iter(delta["text"].as_str().map(text)),
        },
        "tool-input-available" => vec![Piece::Call(event)],
        "tool-output-available" => vec![Piece::Result { call_id: &event["toolCallId"], result: &event["output"] }],
        "on_chat_model_stream" => of_message(&event["data"]["chunk"]),
        "on_tool_end" => of_message(&event["data"]["output"]),
        "messages" | "updates" | "values" if !event["data"].is_null() => return read(&event["data"]),
        "chunk" if event["chunk"].is_object() => return read(&event["chunk"]),
        "error" => vec![failed(first(event, &["error", "errorText", "message", "data", "content"]))],
        "content_block_stop" | "message_stop" | "ping" => Vec::new(),
        // An SDK's helper repeats what it has joined so far.
        _ if event.get("snapshot").is_some() => Vec::new(),
        kind if kind.starts_with("response.") || kind.starts_with("on_") => Vec::new(),
        _ => return None,
    };
    Some(new(pieces))
}

pub fn failed(error: &Value) -> Piece<'static> {
    Piece::Failed(failure_from(error).unwrap_or_else(|| Failure::new(code::PREDICT_ERROR, "it gave no cause")))
}

/// Messages, an agent's state or its updates, and chunks of an app's own making.
fn of_app(chunk: &Value) -> Option<Reading<'_>> {
    if role(chunk).is_some() {
        return Some(new(of_message(chunk)));
    }
    if role(&chunk["delta"]).is_some() {
        return Some(new(of_message(&chunk["delta"])));
    }
    if let Some(state) = of_messages(first(chunk, &["messages", "output"])) {
        return Some(Reading { new: accounting(chunk), ..state });
    }
    let updates: Vec<&Value> = chunk.as_object()?.values().filter_map(|node| node.get("messages")).collect();
    if !updates.is_empty() {
        let messages = updates.into_iter().flat_map(|update| items(update).chain(update.is_object().then_some(update)));
        return Some(Reading { finished: messages.flat_map(of_message).collect(), ..Reading::default() });
    }
    let is_text = first(chunk, &["type", "event"]).as_str().is_none_or(is_text_kind);
    let mut texts = TEXT_KEYS.iter().filter_map(|key| chunk[key].as_str()).filter(|_| is_text);
    let mut pieces = accounting(chunk);
    let has_tokens = pieces.len() > 1;
    match (texts.next(), texts.next(), failure_from(&chunk["error"])) {
        (_, _, Some(failure)) => pieces.push(Piece::Failed(failure)),
        (Some(only), None, _) => pieces.push(text(only)),
        _ if has_tokens => {}
        _ => return None,
    }
    Some(new(pieces))
}

/// What follows the user's last message in a list of messages, or of the Responses API's items.
fn of_messages(list: &Value) -> Option<Reading<'_>> {
    let is_item = |item: &Value| role(item).is_some() || of_block(item).is_some();
    let messages = list.as_array().filter(|messages| messages.iter().any(is_item))?;
    let is_users = |message: &Value| {
        role(message) == Some(Role::Other) && !items(&message["content"]).any(|block| block["type"] == "tool_result")
    };
    let start = messages.iter().rposition(is_users).map_or(0, |place| place + 1);
    let finished = messages[start..].iter().flat_map(|item| of_message(item).into_iter().chain(of_block(item)));
    Some(Reading { finished: finished.collect(), is_snapshot: true, ..Reading::default() })
}

#[derive(PartialEq)]
enum Role {
    Assistant,
    Tool,
    Other,
}

fn role(message: &Value) -> Option<Role> {
    message.get("content").or(message.get("tool_calls"))?;
    match first(message, &["role", "type"]).as_str()? {
        "assistant" | "ai" | "model" | "AIMessageChunk" => Some(Role::Assistant),
        "tool" | "ToolMessageChunk" => Some(Role::Tool),
        "user" | "human" | "system" | "developer" => Some(Role::Other),
        _ => None,
    }
}

fn of_message(message: &Value) -> Vec<Piece<'_>> {
    match role(message) {
        Some(Role::Assistant) => accounting(message).into_iter().chain(of_content(message)).collect(),
        Some(Role::Tool) => vec![Piece::Result { call_id: &message["tool_call_id"], result: &message["content"] }],
        Some(Role::Other) => items(&message["content"])
            .filter_map(of_block)
            .filter(|piece| matches!(piece, Piece::Result { .. }))
            .collect(),
        None => Vec::new(),
    }
}

/// The text and the calls of a model's message.
fn of_content(message: &Value) -> Vec<Piece<'_>> {
    let content = first(message, &["content", "parts", "refusal"]);
    let mut pieces = Vec::from_iter(content.as_str().map(text));
    // LangChain lists the calls that are also among the blocks, and guesses at whole calls from their parts.
    let lists_calls = message.get("tool_calls").is_some();
    pieces.extend(items(content).filter_map(of_block).filter(|piece| !lists_calls || matches!(piece, Piece::Text(_))));
    let parts = Some(&message["tool_call_chunks"]).filter(|parts| items(parts).next().is_some());
    for call in items(parts.unwrap_or(&message["tool_calls"])) {
        let function = call.get("function").unwrap_or(call);
        pieces.push(match function["name"].as_str() {
            None | Some("") => {
                Piece::Arguments(&call["index"], first(function, &["arguments", "args"]).as_str().unwrap_or_default())
            }
            Some(_) => Piece::Call(call),
        });
    }
    pieces
}

fn of_block(block: &Value) -> Option<Piece<'_>> {
    let call = first(block, &["functionCall", "function_call"]);
    match block["type"].as_str() {
        None if call.is_object() => Some(Piece::Call(call)),
        None | Some("text" | "output_text") if block["thought"] != true => block["text"].as_str().map(text),
        Some("tool_use" | "function_call") => Some(Piece::Call(block)),
        Some("tool_result") => Some(Piece::Result { call_id: &block["tool_use_id"], result: &block["content"] }),
        Some("function_call_output") => Some(Piece::Result { call_id: &block["call_id"], result: &block["output"] }),
        _ => None,
    }
}
