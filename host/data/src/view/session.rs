//! Conversations: which one a row belongs to, and what a scorer sees of one.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashSet;

use scorebox_model::{Arguments, DerivedField, Failure, Field, Row, RowField, Value};
use serde::Serialize;

use super::{Derivation, MissingField, Selector, View, collect, json};
use crate::raw;
use crate::trace::extract::{self, ToolCall};
use crate::trace::{SESSION_KEY, trace_of};

/// The conversation that a row is a turn of, and when the turn started, in nanoseconds since 1970.
///
/// The id is the trace's, else the tag `session` or `mlflow.trace.session`. Without a trace the time is 0, so that a
/// stable sort leaves such turns in dataset order.
pub fn session_of(row: &Row<'_>) -> Option<(String, i64)> {
    let trace = trace_of(row).ok().flatten();
    let tagged = || ["session", SESSION_KEY].iter().find_map(|key| raw::scalar(row.tags.get(key)?.get()));
    let id = trace.and_then(|trace| trace.session.clone()).or_else(|| tagged().map(Cow::into_owned))?;
    let start_ns = trace.map_or(0, |trace| {
        // Turns can start within one millisecond.
        let within = trace.root().map_or(0, |root| root.start_ns.clamp(0, 999_999));
        trace.start_ms.saturating_mul(1_000_000).saturating_add(within)
    });
    (!id.is_empty()).then_some((id, start_ns))
}

/// One conversation as scorers see it. A field that describes a single row is that of the last turn.
pub struct SessionView<'a> {
    turns: Vec<View<'a>>,
    traces_json: OnceCell<Derivation<'a>>,
    turns_json: OnceCell<Derivation<'a>>,
}

#[derive(Serialize)]
struct Turn<'a> {
    user: Option<&'a str>,
    assistant: Option<&'a str>,
    tool_calls: Vec<ToolCall<'a>>,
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
        let mut turns = Vec::new();
        for view in &self.turns {
            let trace = trace_of(view.row)?;
            let assistant = match view.get(DerivedField::OutputText) {
                Err(MissingField::Because(cause)) if view.row.outputs.is_some() => return Err(cause.to_owned()),
                found => found.ok().map(Value::as_str),
            };
            turns.push(Turn {
                user: view.get(DerivedField::InputText).ok().map(Value::as_str),
                assistant,
                tool_calls: trace.map(extract::tool_calls).unwrap_or_default(),
                duration_ms: trace.and_then(|trace| trace.duration_ms),
                error: trace.and_then(extract::failure),
            });
        }
        json(&turns)
    }
}
