//! The three shapes in which providers take a chat and give a reply.

mod anthropic;
mod fields;
mod gemini;
mod openai;

use std::time::Duration;

use scorebox_http::{RetryClass, retry_after};
use serde_json::Value;

use crate::endpoint::Response;
use crate::prompt::{Prompt, Reply};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wire {
    /// Chat Completions. OpenAI's reasoning models refuse `max_tokens`, and many other servers ignore its successor.
    OpenAi {
        max_completion_tokens: bool,
    },
    Anthropic,
    Gemini,
}

impl Wire {
    pub fn request(self, model: &str, prompt: &Prompt, max_tokens: u64) -> Value {
        match self {
            Self::OpenAi { max_completion_tokens } => openai::request(model, prompt, max_tokens, max_completion_tokens),
            Self::Anthropic => anthropic::request(model, prompt, max_tokens),
            Self::Gemini => gemini::request(prompt, max_tokens),
        }
    }

    /// The reply in `body`, unless it is something else.
    pub fn reply(self, body: &str) -> Option<Reply> {
        let body = serde_json::from_str(body).ok()?;
        let mut reply = match self {
            Self::OpenAi { .. } => openai::reply(&body),
            Self::Anthropic => anthropic::reply(&body),
            Self::Gemini => gemini::reply(&body),
        }?;
        for (place, call) in reply.tool_calls.iter_mut().enumerate().filter(|(_, call)| call.id.is_empty()) {
            call.id = format!("{}{place}", fields::MADE_UP_ID);
        }
        Some(reply)
    }
}

/// Whether an error reply says that the prompt is more than the model takes.
pub(crate) fn is_about_length(response: &Response) -> bool {
    const PHRASES: [&str; 9] = [
        "context_length_exceeded",
        "context length",
        "context size",
        "context window",
        "exceeds the maximum number of tokens",
        "input is too long",
        "prompt is too long",
        "request too large",
        "string too long",
    ];
    let said = response.body.to_lowercase();
    response.status == 413 || (response.status.is_client_error() && PHRASES.iter().any(|phrase| said.contains(phrase)))
}

/// What an error reply means, and the provider's words for it.
pub(crate) fn error(response: &Response) -> (RetryClass, String) {
    let body: Value = serde_json::from_str(&response.body).unwrap_or_default();
    let message =
        ["/error/message", "/error", "/message", "/detail"].iter().find_map(|path| body.pointer(path)?.as_str());
    let details = || body["error"]["details"].as_array().into_iter().flatten();
    let gemini_wait = || {
        let delay = details().find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok())?;
        Duration::try_from_secs_f64(delay).ok()
    };
    let class = match response.status.as_u16() {
        401 | 402 => RetryClass::Fatal,
        400 if details().any(|detail| detail["reason"] == "API_KEY_INVALID") => RetryClass::Fatal,
        429 if is_about_length(response) => RetryClass::Refused,
        429 if body["error"]["code"] == "insufficient_quota" => RetryClass::Fatal,
        429 | 529 => RetryClass::Throttled(retry_after(&response.headers).or_else(gemini_wait)),
        408 | 409 | 500.. => RetryClass::Unavailable(retry_after(&response.headers)),
        400 | 413 | 422 => RetryClass::Refused,
        _ => RetryClass::Permanent,
    };
    (class, message.unwrap_or(&response.body).to_owned())
}
