//! All results of a run in about sixteen bytes a score.

mod rare;
mod read;
mod worst;

use std::collections::HashMap;

use indexmap::IndexSet;
pub use rare::is_rare_name;
use scorebox_model::{Direction, Failure, Outcome, Spending, Usage, code};

use crate::{Call, CallResult, Slot};

/// The values and call statuses of a run, without rationales. Slots are numbered by [`Slot::position`].
#[derive(Debug)]
pub struct Scores {
    /// The number of stored rows.
    pub rows: usize,
    /// The number of slots per row.
    pub repeat: u32,
    /// One per feedback name: by scorer, declared names first, then in row order of first use.
    pub columns: Vec<Column>,
    /// The calls of each scorer of the manifest.
    pub scorers: Vec<StepResults>,
    /// The calls of the adapter.
    pub predictions: Option<StepResults>,
}

/// Every value under one feedback name.
#[derive(Debug)]
pub struct Column {
    /// The feedback's name.
    pub name: String,
    /// The position of its scorer in the manifest.
    pub scorer: usize,
    /// Its values in slot order. A slot may have several, or none: then its scorer's status says why.
    pub entries: Vec<ScoreEntry>,
    /// The labels that [`EntryValue::Label`] refers to.
    pub labels: IndexSet<String>,
    /// What its errors count as, if they count as failures and it has a worst value.
    pub worst: Option<Worst>,
    /// Whether it is one of many names that few rows have. Tables leave it out, and a failed call is no value of it.
    pub is_rare: bool,
}

/// One feedback in a [`Column`].
#[derive(Clone, Copy, Debug)]
pub struct ScoreEntry {
    /// The slot that it is about.
    pub slot: u32,
    /// Whether it passed. A measurement neither passes nor fails.
    pub passed: Option<bool>,
    kind: Kind,
    /// Which of the slot's records it came from, as only the last one counts.
    version: u16,
    number: f64,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Verdict,
    Number,
    Label,
    Json,
    Error,
    /// An error that enters means with the worst value.
    Worst,
}

/// The value of an [`ScoreEntry`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EntryValue {
    /// A boolean, or `yes`, `no`, `pass` or `fail`.
    Verdict(bool),
    /// A finite number.
    Number(f64),
    /// Any other label, as a position in [`Column::labels`].
    Label(usize),
    /// A structured value.
    Json,
    /// This feedback failed.
    Error,
}

impl Column {
    fn new(name: &str, scorer: usize, entries: Vec<ScoreEntry>) -> Self {
        Self { name: name.to_owned(), scorer, entries, labels: IndexSet::new(), worst: None, is_rare: false }
    }

    /// Each value that the scorer passed or failed, with that verdict.
    pub fn verdicts(&self) -> impl Iterator<Item = (f64, bool)> {
        let values = self.entries.iter().filter(|entry| entry.value() != EntryValue::Error);
        values.filter_map(|entry| entry.number().zip(entry.passed))
    }
}

impl ScoreEntry {
    /// The value.
    #[inline]
    pub fn value(&self) -> EntryValue {
        match self.kind {
            Kind::Verdict => EntryValue::Verdict(self.number != 0.0),
            Kind::Number => EntryValue::Number(self.number),
            Kind::Label => EntryValue::Label(self.number as usize),
            Kind::Json => EntryValue::Json,
            Kind::Error | Kind::Worst => EntryValue::Error,
        }
    }

    /// What it counts as in a mean.
    #[inline]
    pub fn number(&self) -> Option<f64> {
        matches!(self.kind, Kind::Verdict | Kind::Number | Kind::Worst).then_some(self.number)
    }
}

/// What came of one step on one slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallStatus {
    /// It has not run yet.
    Missing,
    /// It gave feedback, or outputs.
    Scored,
    /// It does not apply.
    Skipped,
    /// The row's conversation was scored on its first turn.
    LaterTurn,
    /// It gave feedback, of which at least one failed.
    PartlyFailed,
    /// The call failed.
    Failed,
    /// The sandbox stopped the call, or the scorer was abandoned.
    Limited,
    /// The scorer was not called, as the prediction failed.
    Unpredicted,
}

impl CallStatus {
    /// The status of `call`.
    #[inline]
    pub fn of(call: &Call) -> Self {
        match &call.result {
            CallResult::LaterTurn => Self::LaterTurn,
            CallResult::Feedback(feedback) if feedback.is_empty() => Self::Skipped,
            CallResult::Feedback(_) if call.failure().is_some() => Self::PartlyFailed,
            CallResult::Feedback(_) => Self::Scored,
            CallResult::Failed(failure) if failure.is_limit() || failure.code == code::ABANDONED => Self::Limited,
            CallResult::Failed(failure) if failure.code == code::PREDICT_ERROR => Self::Unpredicted,
            CallResult::Failed(_) => Self::Failed,
        }
    }

    /// Whether the call as a whole gave nothing but an error.
    #[inline]
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Limited | Self::Unpredicted)
    }

    /// Whether the call has any error.
    #[inline]
    pub fn has_error(self) -> bool {
        self.is_failure() || self == Self::PartlyFailed
    }
}

/// The calls of one scorer, or of the adapter.
#[derive(Debug)]
pub struct StepResults {
    /// What came of each slot.
    pub statuses: Vec<CallStatus>,
    /// Its errors by code, in slot order of their first occurrence.
    pub errors: Vec<ErrorKind>,
    /// All its model calls, including those behind results that were retried since.
    pub usage: Usage,
    /// The slots whose answer ended at the user's `max_tokens`.
    pub cut_off: std::collections::BTreeSet<usize>,
    /// How long the app took over each answer, in milliseconds and in no order.
    pub durations_ms: Vec<f32>,
    /// The part of `usage` that did not come from the cache.
    pub(crate) paid: Spending,
}

/// The calls of one step that failed with one code.
#[derive(Debug)]
pub struct ErrorKind {
    /// How many there are.
    pub count: u64,
    /// The first one's slot.
    pub slot: Slot,
    /// The first one.
    pub first: Failure,
}

impl Scores {
    /// The column of the feedback `name`.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Every column by its name, for whoever looks up many.
    pub fn columns_by_name(&self) -> HashMap<&str, &Column> {
        self.columns.iter().map(|column| (column.name.as_str(), column)).collect()
    }
}

/// What the errors of a feedback count as.
#[derive(Clone, Debug)]
pub struct Worst {
    /// A verdict, or the bad end of the declared range.
    pub value: Outcome,
    /// The way that is good, which made it the worst.
    pub direction: Direction,
}
