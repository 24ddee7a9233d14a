//! One row as text that is ready to show, for the page and the terminal alike.

use scorebox_data::{Message, View, answer_text, chat_input, read_messages, session_of, trace_of, with_exchange};
use scorebox_model::{DerivedField, Fields, Json, Row};
use scorebox_store::{Evaluation, Manifest, Slot};
use serde::{Deserialize, Serialize};

use super::marks::{Mark, marks};
use super::shown::{Texts, embedded_text, short, text, texts};
use super::spans::{SpanDetail, span_tree};

/// What a row is, whichever app answers it.
#[derive(Serialize)]
pub(crate) struct Case {
    pub row: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeat: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// What the user last said, where that lies within messages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// Without the one that `chat` shows.
    pub inputs: Texts,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub chat: Vec<Said>,
    pub expectations: Texts,
    pub tags: Texts,
    /// Its conversation, and when this turn began, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<(String, f64)>,
}

/// What one run made of a row.
#[derive(Serialize)]
pub(crate) struct Attempt {
    pub output: Option<String>,
    /// The answer text, where it is only a part of the output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    pub scores: Vec<Score>,
    /// A whole conversation that was recorded or played.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub chat: Vec<Said>,
    /// Each by its address or id.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub documents: Texts,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolUse>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spans: Vec<SpanDetail>,
}

#[derive(Serialize)]
pub(crate) struct Score {
    pub name: String,
    /// The value as the scorer gave it, or the error's code.
    pub value: String,
    /// What it counts as in a mean.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passed: Option<bool>,
    pub kind: ScoreKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rationale: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ScoreKind {
    Verdict,
    Number,
    Label,
    Structured,
    Error,
}

/// A message.
#[derive(Serialize)]
pub(crate) struct Said {
    pub role: scorebox_data::Role,
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolUse>,
}

#[derive(Serialize)]
pub(crate) struct ToolUse {
    pub name: String,
    pub arguments: Option<String>,
    pub result: Option<String>,
    pub error: Option<String>,
}

impl Case {
    pub fn new(manifest: &Manifest, slot: Slot, row: &Row<'_>) -> Self {
        let (chat_key, chat) = chat_input(row).unwrap_or_default();
        let mut inputs = texts(&row.inputs);
        inputs.retain(|(name, _)| name != chat_key || chat.is_empty());
        let is_chat = !chat.is_empty() || (row.messages.is_some() && row.inputs.is_empty());
        let question = if is_chat { View::new(row, None).derived(DerivedField::InputText).map(short) } else { None };
        // Tags are left whole, as slices are found by them.
        let tags = row.tags.iter().filter(|(_, value)| !value.is_null());
        Self {
            row: slot.row,
            repeat: (manifest.repeat > 1).then_some(slot.repeat),
            id: row.id.as_ref().map(text),
            question,
            inputs,
            chat: chat.iter().map(Said::new).collect(),
            expectations: texts(&row.expectations),
            tags: tags.map(|(name, value)| (name.to_owned(), value.to_text().into_owned())).collect(),
            session: session_of(row).map(|(id, start_ns)| (id, start_ns as f64 / 1e6)),
        }
    }
}

impl Attempt {
    pub fn new(manifest: &Manifest, evaluation: &Evaluation<'_>) -> Self {
        let row = &evaluation.row;
        let shown = with_exchange(row);
        let output = shown.outputs.as_ref().map(text);
        let answer = row.outputs.as_ref().and_then(|outputs| answer_text(outputs, manifest.answer.as_deref()));
        let messages = row.messages.as_ref().and_then(|messages| read_messages(messages.get()).ok());
        let has_recordings = row.trace.is_some() || row.recordings().next().is_some();
        let view = has_recordings.then(|| View::new(row, None));
        let derived = |field| view.as_ref()?.derived(field);
        Self {
            answer: answer.as_deref().map(short).filter(|answer| Some(answer) != output.as_ref()),
            output,
            scores: marks(manifest, evaluation).map(Score::new).collect(),
            chat: messages.iter().flatten().map(Said::new).collect(),
            documents: derived(DerivedField::Rankings).map(documents).unwrap_or_default(),
            calls: derived(DerivedField::ToolCalls).map(tool_uses).unwrap_or_default(),
            spans: trace_of(row).ok().flatten().map(span_tree).unwrap_or_default(),
        }
    }
}

impl Score {
    fn new(Mark { name, value, passed, rationale }: Mark<'_>) -> Self {
        let name = name.to_owned();
        let outcome = match value {
            Ok(outcome) => outcome,
            Err(failure) => {
                let details = failure.details.as_deref().map(short);
                let (value, rationale) = (failure.code.clone(), Some(short(&failure.message)));
                return Self { name, value, number: None, passed, kind: ScoreKind::Error, rationale, details };
            }
        };
        let kind = match outcome {
            _ if outcome.verdict().is_some() => ScoreKind::Verdict,
            _ if outcome.number().is_some() => ScoreKind::Number,
            scorebox_model::Outcome::Label(_) => ScoreKind::Label,
            _ => ScoreKind::Structured,
        };
        let value = outcome.to_json().as_ref().map(text).unwrap_or_default();
        Self { name, value, number: outcome.number(), passed, kind, rationale: rationale.map(short), details: None }
    }
}

impl Said {
    fn new(message: &Message<'_>) -> Self {
        let has_image =
            message.content.as_ref().is_some_and(|parts| parts.get().starts_with('[') && parts.get().contains("image"));
        let text = match message.text() {
            Some(text) if message.role == scorebox_data::Role::Tool => embedded_text(&Json::of(&text)),
            Some(text) if has_image => short(&format!("{text}\n[image]")),
            Some(text) => short(&text),
            None if has_image => "[image]".to_owned(),
            None => message.content.as_ref().map(self::text).unwrap_or_default(),
        };
        let call = |call: &scorebox_data::Call<'_>| ToolUse {
            name: call.name.to_string(),
            arguments: call.arguments.as_ref().map(embedded_text),
            result: None,
            error: None,
        };
        Self { role: message.role, text, calls: message.tool_calls.iter().map(call).collect() }
    }
}

/// Reads the field `rankings`.
fn documents(json: &str) -> Texts {
    #[derive(Deserialize)]
    struct Retrieval {
        documents: Vec<Document>,
    }
    #[derive(Deserialize)]
    struct Document {
        text: Option<String>,
        id: Option<String>,
        uri: Option<String>,
    }
    let retrievals: Vec<Retrieval> = serde_json::from_str(json).unwrap_or_default();
    let found = retrievals.into_iter().flat_map(|retrieval| retrieval.documents.into_iter().zip(1..));
    found
        .map(|(Document { text, id, uri }, rank): (Document, usize)| {
            (short(&uri.or(id).unwrap_or_else(|| rank.to_string())), short(&text.unwrap_or_default()))
        })
        .collect()
}

/// Reads the field `tool_calls`.
fn tool_uses(json: &str) -> Vec<ToolUse> {
    let calls: Vec<Fields<'_>> = serde_json::from_str(json).unwrap_or_default();
    let tool_use = |call: Fields<'_>| {
        let part = |key| call.get(key).filter(|part| !part.is_null()).map(embedded_text);
        ToolUse {
            name: part("name").unwrap_or_default(),
            arguments: part("arguments"),
            result: part("result"),
            error: part("error"),
        }
    };
    calls.into_iter().map(tool_use).collect()
}
