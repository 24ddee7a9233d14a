//! The shapes in which providers take a request and give a reply.

mod anthropic;
mod bedrock;
mod decision;
mod embedding;
mod fields;
mod gemini;
mod openai;
mod refusal;

pub(crate) use decision::DecisionWire;
pub(crate) use embedding::EmbeddingWire;
pub(crate) use refusal::{PROMPT_TOO_LONG, Refusal};
use serde_json::Value;

use crate::prompt::{Prompt, Reply};

/// The shape of a chat.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wire {
    /// Chat Completions. OpenAI's reasoning models refuse `max_tokens`, and many other servers ignore its successor.
    OpenAi {
        max_completion_tokens: bool,
    },
    /// The same on MLflow's deployment server, which refuses a `model`.
    Deployed,
    Anthropic {
        is_on_vertex: bool,
    },
    Gemini {
        is_on_vertex: bool,
    },
    Bedrock,
}

impl Wire {
    pub const COMPATIBLE: Self = Self::OpenAi { max_completion_tokens: false };

    pub fn needs_reply_cap(self) -> bool {
        matches!(self, Self::Anthropic { .. })
    }

    pub fn request(self, model: &str, prompt: &Prompt, max_tokens: Option<u64>) -> Value {
        match self {
            Self::OpenAi { max_completion_tokens: true } => {
                openai::request(Some(model), prompt, "max_completion_tokens", max_tokens)
            }
            Self::OpenAi { .. } => openai::request(Some(model), prompt, "max_tokens", max_tokens),
            Self::Deployed => openai::request(None, prompt, "max_tokens", max_tokens),
            Self::Anthropic { is_on_vertex } => anthropic::request(model, prompt, max_tokens, is_on_vertex),
            Self::Gemini { is_on_vertex } => gemini::request(model, prompt, max_tokens, is_on_vertex),
            Self::Bedrock => bedrock::request(model, prompt, max_tokens),
        }
    }

    /// The reply in `body`, unless it is something else.
    pub fn reply(self, body: &Value) -> Option<Reply> {
        let mut reply = match self {
            Self::OpenAi { .. } | Self::Deployed => openai::reply(body),
            Self::Anthropic { .. } => anthropic::reply(body),
            Self::Gemini { .. } => gemini::reply(body),
            Self::Bedrock => bedrock::reply(body),
        }?;
        for (place, call) in reply.tool_calls.iter_mut().enumerate().filter(|(_, call)| call.id.is_empty()) {
            call.id = format!("{}{place}", fields::MADE_UP_ID);
        }
        Some(reply)
    }
}
