//! The answer in an output, and the question in the inputs.

use std::borrow::Cow;

use scorebox_model::text::excerpt;
use scorebox_model::{Fields, Json, spelled};
use scorebox_syntax::path::without_root;
use scorebox_syntax::reasoning::without_reasoning;

use crate::error::listed;
use crate::raw::{self, Object};
use crate::transcript::{content_text, message_text};

/// The inputs that may hold the conversation so far.
pub const MESSAGE_KEYS: [&str; 3] = ["messages", "input", "contents"];
const ANSWER_KEYS: [&str; 5] = ["response", "answer", "output", "text", "content"];

/// The text that text checks read: what is at `answer_path`; else a string or number itself; else the reply in a
/// chat shape; else the one string under `response`, `answer`, `output`, `text` or `content`.
///
/// Reasoning that leads the text is no part of it.
pub fn answer_text<'a>(outputs: &'a Json<'_>, answer_path: Option<&str>) -> Option<Cow<'a, str>> {
    let text = match (answer_path, outputs.as_str()) {
        (None, Some(text)) => text,
        (None, None) => answer(outputs.get())?,
        (Some(path), None) => answer_at(outputs.get(), path)?,
        // A model that is asked for JSON returns it as text.
        (Some(path), Some(text)) => {
            answer_at(raw::embedded(without_reasoning(&text))?.get(), path)?.into_owned().into()
        }
    };
    Some(match text {
        Cow::Borrowed(text) => Cow::Borrowed(without_reasoning(text)),
        Cow::Owned(text) => Cow::Owned(without_reasoning(&text).to_owned()),
    })
}

fn answer_at<'a>(json: &'a str, path: &str) -> Option<Cow<'a, str>> {
    let relative = || raw::at(json, without_root(path).strip_prefix("outputs.")?);
    let found = raw::at(json, path).or_else(relative)?;
    answer(found).or_else(|| Some(raw::respaced(found).into()))
}

fn answer(json: &str) -> Option<Cow<'_, str>> {
    let Some(object) = Object::parse(json) else { return raw::scalar(json).or_else(|| last_reply(json)) };
    let only = |read: fn(&str) -> Option<Cow<'_, str>>| {
        let mut found = ANSWER_KEYS.iter().filter_map(|key| read(object.get(key)?));
        found.next().filter(|first| found.all(|other| other == *first))
    };
    chat_reply(&object).or_else(|| only(raw::string)).or_else(|| only(raw::scalar))
}

/// The reply in the shapes of OpenAI's two APIs, Anthropic, Gemini, Ollama, LangGraph and MLflow's agents.
fn chat_reply<'a>(object: &Object<'a>) -> Option<Cow<'a, str>> {
    if let Some(choices) = object.get("choices").or(object.get("candidates")) {
        let choice = raw::at(choices, "0").and_then(Object::parse).unwrap_or_default();
        let reply = choice.get("message").and_then(|message| message_text(&Object::parse(message)?));
        if let Some(reply) = reply.or_else(|| message_text(&choice)).or_else(|| raw::first_string(&choice, &["text"])) {
            return Some(reply);
        }
    }
    let items = || {
        let messages = raw::items(object.get("output")?)?.into_iter().filter_map(|item| Object::parse(item.get()));
        messages
            .rev()
            .find(|item| raw::first_string(item, &["role"]).as_deref() == Some("assistant"))
            .and_then(|m| message_text(&m))
    };
    let parts = || object.get("content").filter(|content| content.starts_with(['[', '{'])).and_then(content_text);
    let message =
        || message_text(&Object::parse(object.get("message")?).filter(|message| message.get("role").is_some())?);
    object.get("messages").and_then(last_reply).or_else(items).or_else(message).or_else(parts)
}

/// The last of a list of messages, unless someone other than the model wrote it.
fn last_reply(messages: &str) -> Option<Cow<'_, str>> {
    let last = Object::parse(raw::items(messages)?.last()?.get())?;
    matches!(role(&last)?.as_ref(), "assistant" | "ai" | "model").then(|| message_text(&last))?
}

fn role<'a>(message: &Object<'a>) -> Option<Cow<'a, str>> {
    raw::first_string(message, &["role", "type"])
}

/// Why `outputs` has no answer text, and what to do about it.
pub fn no_answer(outputs: &Json<'_>, answer_path: Option<&str>) -> String {
    let found = match Object::parse(outputs.get()) {
        Some(object) => format!("its keys are {}", listed(object.keys())),
        None => format!("it is {}", excerpt(outputs.get(), 60)),
    };
    match answer_path {
        Some(path) => format!(
            "the output has nothing at `{path}`, which {option} names; {found}",
            option = spelled!("--answer", "`answer`")
        ),
        None => format!(
            "the output has no single answer text; {found}. Say where it is with {option}",
            option = spelled!("--answer PATH", "answer=\"PATH\"")
        ),
    }
}

/// The last user message, else the only input, else the inputs as JSON.
pub fn question_text<'a>(inputs: &'a Fields<'_>) -> Option<Cow<'a, str>> {
    let last_question = |key| {
        let messages = raw::items(inputs.get(key)?.get())?.into_iter().filter_map(|item| Object::parse(item.get()));
        let mut questions = messages.filter(|message| matches!(role(message).as_deref(), Some("user" | "human")));
        questions.by_ref().rev().find_map(|message| message_text(&message))
    };
    let whole = || match &inputs.0[..] {
        [] => None,
        [(_, only)] => Some(only.as_str().unwrap_or_else(|| raw::respaced(only.get()).into())),
        _ => Some(raw::respaced(Json::of(inputs).get()).into()),
    };
    MESSAGE_KEYS.into_iter().find_map(last_question).or_else(whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer_of(outputs: &str, path: Option<&str>) -> Option<String> {
        answer_text(&Json::parse(outputs).unwrap(), path).map(Cow::into_owned)
    }

    #[test]
    fn the_reply_is_found_in_each_shape() {
        for outputs in [
            r#""42""#,
            "42",
            r#"{"choices": [{"message": {"role": "assistant", "content": "42"}}]}"#,
            r#"{"choices": [{"text": "42"}]}"#,
            r#"{"messages": [{"role": "user", "content": "?"}, {"role": "assistant", "content": "42"}]}"#,
            r#"{"messages": [{"type": "ai", "content": "42"}]}"#,
            r#"[{"role": "assistant", "parts": [{"type": "text", "content": "42"}]}]"#,
            r#"{"output": [{"type": "reasoning"}, {"role": "assistant", "content": [{"type": "output_text", "text": "42"}]}]}"#,
            r#"{"content": [{"type": "thinking", "text": "7"}, {"type": "text", "text": "4"}, {"type": "text", "text": "2"}]}"#,
            r#"{"candidates": [{"content": {"parts": [{"text": "7", "thought": true}, {"text": "42"}]}}]}"#,
            r#"{"message": {"role": "assistant", "content": "42"}}"#,
            r#"{"answer": "42", "sources": ["a"], "choices": ["41", "42"]}"#,
            r#"{"answer": 42}"#,
        ] {
            assert_eq!(answer_of(outputs, None).as_deref(), Some("42"), "{outputs}");
        }
    }

    #[test]
    fn nothing_is_guessed() {
        for outputs in [
            r#"{"answer": "a", "text": "b"}"#,
            r#"{"city": "Paris"}"#,
            r#"{"messages": [{"role": "user", "content": "the question"}]}"#,
            r#"{"choices": [{"message": {"content": null, "tool_calls": []}}]}"#,
            r#"["a", "b"]"#,
            "[]",
        ] {
            assert_eq!(answer_of(outputs, None), None, "{outputs}");
        }
    }

    #[test]
    fn a_path_wins_and_has_no_fallback() {
        let outputs = r#"{"answer": "no", "result": {"items": ["a", "b"]}}"#;
        assert_eq!(answer_of(outputs, Some("result.items[-1]")).as_deref(), Some("b"));
        assert_eq!(answer_of(outputs, Some("outputs.result.items")).as_deref(), Some(r#"["a", "b"]"#));
        assert_eq!(answer_of(Json::of(outputs).get(), Some("result.items.0")).as_deref(), Some("a"));
        assert_eq!(answer_of(outputs, Some("missing")), None);
    }
}
