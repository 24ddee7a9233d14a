//! The last question and answer of a row's `messages`, for scorers that judge one answer.

use std::borrow::Cow;
use std::cell::OnceCell;

use scorebox_model::{Json, Row, Span, Trace};

use crate::trace::extract;
use crate::transcript::{Turn, call_records, cut_into_turns, read_calls, read_messages};

/// What stands in for the `inputs`, `outputs` and `documents` that a row with `messages` lacks.
#[derive(Debug)]
pub struct Exchange {
    /// How many messages come before the reply.
    history_length: usize,
    history: OnceCell<Json<'static>>,
    /// The last of the user's among them.
    pub question: Option<String>,
    /// The assistant's last text.
    pub reply: Option<String>,
    /// What was retrieved in that turn.
    pub documents: Option<Json<'static>>,
}

impl Exchange {
    /// Nothing for a row without `messages`.
    pub fn of(row: &Row<'_>) -> Option<Self> {
        let messages = read_messages(row.messages.as_ref()?.get()).ok()?;
        let turns = cut_into_turns(&messages);
        // A closing "thanks" asks nothing. But an output or a reference is about the last message, answered or not.
        let is_about_last = row.outputs.is_some() || row.expectations.get("expected_response").is_some();
        let answered = turns.iter().rfind(|turn| !is_about_last && turn.reply().is_some());
        let turn = answered.or(turns.last());
        let documents = turn.map(Turn::documents).filter(|documents| !documents.is_empty());
        Some(Self {
            history_length: turn.map_or(messages.len(), |turn| turn.history),
            history: OnceCell::new(),
            question: turn.and_then(|turn| turn.user?.text()).map(String::from),
            reply: turn.and_then(Turn::reply).map(String::from),
            documents: documents.map(|documents| Json::of(&documents)),
        })
    }

    /// The messages of the same `row` that come before the reply. They are long, and few scorers ask for them.
    pub fn history(&self, row: &Row<'_>) -> &Json<'static> {
        self.history.get_or_init(|| {
            let messages = row.messages.as_ref().and_then(|messages| read_messages(messages.get()).ok());
            Json::of(&Vec::from_iter(messages.into_iter().flatten().take(self.history_length)))
        })
    }
}

/// `row` with the `inputs` and `outputs` that scorers take from its `messages`, for showing it.
pub fn with_exchange<'r, 'a>(row: &'r Row<'a>) -> Cow<'r, Row<'a>> {
    let Some(exchange) = Exchange::of(row) else { return Cow::Borrowed(row) };
    let mut row = row.clone();
    if row.inputs.is_empty() {
        let history = exchange.history(&row).clone();
        row.inputs.set("messages", history);
    }
    if row.outputs.is_none() && row.trace.is_none() {
        row.outputs = exchange.reply.as_ref().map(Json::of);
    }
    Cow::Owned(row)
}

/// The field `tool_calls`, from a row's own `tool_calls` or its `messages`.
pub fn recorded_calls(row: &Row<'_>) -> Option<Result<Json<'static>, String>> {
    if let Some(calls) = &row.tool_calls {
        let calls = read_calls(calls.get()).map_err(|cause| format!("the row's `tool_calls` {cause}"));
        return Some(calls.map(|calls| Json::of(&Vec::from_iter(calls.iter().map(|call| call.record())))));
    }
    Some(read_messages(row.messages.as_ref()?.get()).map(|messages| Json::of(&call_records(&messages))))
}

/// The field `retrievals`, from a row's `documents`. They are read as a retriever's are, so that one rule serves both.
pub fn recorded_retrievals(documents: &Json<'_>, query: Option<&str>) -> Result<Json<'static>, String> {
    let span = Span {
        name: "documents".to_owned(),
        kind: "RETRIEVER".to_owned(),
        inputs: query.map(Json::of),
        outputs: Some(documents.clone().into_owned()),
        ..Span::default()
    };
    let trace = Trace { spans: vec![span], ..Trace::default() };
    let retrievals = extract::retrievals(&trace).map_err(|_| {
        "each of the row's `documents` must be a text, or an object with its text under `content`".to_owned()
    })?;
    Ok(Json::of(&retrievals))
}
