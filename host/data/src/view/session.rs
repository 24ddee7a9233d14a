//! Conversations: which one a row belongs to, and what a scorer sees of one.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashSet;

use scorebox_model::conversation::SESSION_INPUTS;
use scorebox_model::{Arguments, DerivedField, Failure, Field, Json, Row, RowField, Value};
use serde::Serialize;

use super::exchange::recorded_calls;
use super::text::MESSAGE_KEYS;
use super::{Derivation, MissingField, Selector, View, collect, json};
use crate::raw;
use crate::trace::{SESSION_KEY, extract, trace_of, with_spans};
use crate::transcript::{Message, Role, call_records, cut_into_turns, read_messages};

/// The tag that names a row's conversation. Slices by it follow [`session_of`].
pub const SESSION_TAG: &str = "session";

/// The conversation that a row is a turn of, and when the turn started, in nanoseconds since 1970.
///
/// The id is the trace's, else the tag `session` or `mlflow.trace.session`, else an input such as `session_id`.
/// Without a trace the time is 0, so that a stable sort leaves such turns in dataset order.
pub fn session_of(row: &Row<'_>) -> Option<(String, i64)> {
    let trace = trace_of(row).ok().flatten();
    let tagged = || [SESSION_TAG, SESSION_KEY].iter().find_map(|key| raw::scalar(row.tags.get(key)?.get()));
    let given = || SESSION_INPUTS.iter().find_map(|key| raw::scalar(row.inputs.get(key)?.get()));
    let id = trace.and_then(|trace| trace.session.clone()).or_else(|| tagged().or_else(given).map(Cow::into_owned))?;
    let start_ns = trace.map_or(0, |trace| {
        // Turns can start within one millisecond.
        let within = trace.root().map_or(0, |root| root.start_ns.clamp(0, 999_999));
        trace.start_ms.saturating_mul(1_000_000).saturating_add(within)
    });
    (!id.is_empty()).then_some((id, start_ns))
}

/// What tells one conversation of a dataset from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ConversationId {
    /// Its turns are the rows of this session.
    Session(String),
    /// It is all within the row at this place.
    Row(u32),
}

/// As [`session_of`], but a row outside any session is a conversation by itself if it holds one. `place` is the row's.
pub fn conversation_of(row: &Row<'_>, place: u32) -> Option<(ConversationId, i64)> {
    if let Some((id, start_ns)) = session_of(row) {
        return Some((ConversationId::Session(id), start_ns));
    }
    let has_earlier_turns = || history(row).iter().filter(|message| message.role == Role::User).count() > 1;
    (row.messages.is_some() || has_earlier_turns()).then_some((ConversationId::Row(place), 0))
}

/// The messages among a row's inputs.
fn history<'r>(row: &'r Row<'_>) -> Vec<Message<'r>> {
    chat_input(row).map(|(_, messages)| messages).unwrap_or_default()
}

/// The input that holds messages, by its name.
pub fn chat_input<'r>(row: &'r Row<'_>) -> Option<(&'static str, Vec<Message<'r>>)> {
    MESSAGE_KEYS.into_iter().find_map(|key| Some((key, read_messages(row.inputs.get(key)?.get()).ok()?)))
}

/// One conversation as scorers see it. A field that describes a single row is that of the last turn.
pub struct SessionView<'a> {
    turns: Vec<View<'a>>,
    traces_json: OnceCell<Derivation<'a>>,
    turns_json: OnceCell<Derivation<'a>>,
}

#[derive(Serialize)]
struct Turn<'a> {
    user: Option<Cow<'a, str>>,
    assistant: Option<Cow<'a, str>>,
    tool_calls: Json<'static>,
    duration_ms: Option<f64>,
    error: Option<Cow<'a, str>>,
}

impl<'a> SessionView<'a> {
    /// `rows` are the turns in time order.
    pub fn new<'r: 'a>(rows: impl IntoIterator<Item = &'a Row<'r>>, answer_path: Option<&'a str>) -> Self {
        let turns = rows.into_iter().map(|row| View::new(row, answer_path)).collect();
        Self { turns, traces_json: OnceCell::new(), turns_json: OnceCell::new() }
    }

    /// The fields that `selector` names.
    ///
    /// # Errors
    ///
    /// `MISSING_FIELD`, if the conversation lacks a required one.
    pub fn arguments(&self, selector: &Selector) -> Result<Arguments<'_>, Failure> {
        collect(selector, |wanted, arguments| {
            let last = self.turns.last().ok_or(MissingField::Because("the session has no turns"))?;
            let (field, derived) = match wanted {
                RowField::Derived(field @ DerivedField::Session) => {
                    (field, self.traces_json.get_or_init(|| self.traces()))
                }
                RowField::Derived(field @ DerivedField::Turns) => (field, self.turns_json.get_or_init(|| self.turns())),
                RowField::Expectations(key) => {
                    return self.add_expectations(key.as_deref(), &mut arguments.expectations);
                }
                _ => return last.add(wanted, arguments),
            };
            let value = Value::Json(derived.as_deref().map_err(|cause| MissingField::Because(cause))?);
            arguments.context.push(Field { name: field.name(), value });
            Ok(())
        })
    }

    /// Those of all turns, the earliest winning.
    fn add_expectations<'s>(&'s self, key: Option<&str>, to: &mut Vec<Field<'s>>) -> Result<(), MissingField<'s>> {
        let mut found = Vec::new();
        // A turn that lacks the key adds nothing, and only all of them lacking it matters.
        let outcomes = self.turns.iter().map(|turn| turn.expectations.add(key, &mut found));
        outcomes.reduce(Result::or).unwrap_or(Ok(()))?;
        let mut names: HashSet<&str> = to.iter().map(|field| field.name).collect();
        to.extend(found.into_iter().filter(|field| names.insert(field.name)));
        Ok(())
    }

    fn traces(&self) -> Derivation<'a> {
        json(&self.turns.iter().map(View::trace).collect::<Result<Vec<_>, _>>()?)
    }

    fn turns(&self) -> Derivation<'a> {
        let mut turns: Vec<Turn<'_>> = Vec::new();
        for view in &self.turns {
            if let Some(messages) = &view.row.messages {
                let own = turns_with_messages(view, &read_messages(messages.get())?)?;
                // A log may repeat the conversation so far in each of its rows.
                let is_repeated = own.len() > turns.len() && turns.iter().zip(&own).all(|(a, b)| a.user == b.user);
                let repeated = if is_repeated { turns.len() } else { 0 };
                turns.extend(own.into_iter().skip(repeated));
                continue;
            }
            // The history of a later row is the rows before it.
            if turns.is_empty() {
                turns = recorded_turns(&history(view.row));
                turns.pop();
            }
            turns.push(own_turn(view)?);
        }
        json(&turns)
    }
}

fn recorded_turns(messages: &[Message<'_>]) -> Vec<Turn<'static>> {
    let turns = cut_into_turns(messages).into_iter().map(|turn| Turn {
        user: turn.user.and_then(Message::text).map(|text| text.into_owned().into()),
        assistant: turn.said().map(Cow::from),
        tool_calls: Json::of(&call_records(turn.after)),
        duration_ms: None,
        error: None,
    });
    turns.collect()
}

/// The row's own outputs are the reply to the last message, if that has none or if they come from a traced call.
fn turns_with_messages<'v>(view: &'v View<'_>, messages: &[Message<'_>]) -> Result<Vec<Turn<'v>>, String> {
    let mut turns: Vec<Turn<'v>> = recorded_turns(messages);
    if view.row.outputs.is_some()
        && let Some(last) = turns.last_mut()
    {
        if view.row.trace.is_some() {
            *last = Turn { user: last.user.take(), ..own_turn(view)? };
        } else if last.assistant.is_none() {
            last.assistant = own_turn(view)?.assistant;
        }
    }
    Ok(turns)
}

/// The turn that a row's inputs, outputs and trace make.
fn own_turn<'v>(view: &'v View<'_>) -> Result<Turn<'v>, String> {
    let trace = trace_of(view.row)?.map(with_spans).transpose()?;
    let assistant = match view.get(DerivedField::OutputText) {
        Err(MissingField::Because(cause)) if view.row.outputs.is_some() => return Err(cause.to_owned()),
        found => found.ok().map(Value::as_str),
    };
    let untraced_calls = if trace.is_none() { recorded_calls(view.row).transpose()? } else { None };
    Ok(Turn {
        user: view.get(DerivedField::InputText).ok().map(Value::as_str).map(Cow::from),
        assistant: assistant.map(Cow::from),
        tool_calls: untraced_calls.unwrap_or_else(|| Json::of(&trace.map(extract::tool_calls).unwrap_or_default())),
        duration_ms: trace.and_then(|trace| trace.duration_ms),
        error: trace.and_then(extract::failure),
    })
}
