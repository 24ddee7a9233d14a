//! The records of `results.log`. They are stored by position, so fields are never added or reordered;
//! new kinds of record become new variants at the end.

use std::path::Path;

use scorebox_model::{Failure, Feedback, Usage};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::log::{Frame, Frames};

/// One repeat of one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Slot {
    /// The row's place in the dataset, from 0.
    pub row: u32,
    /// From 0.
    pub repeat: u32,
}

impl Slot {
    /// Its place among all slots of a run with `repeats` repeats, in row order.
    #[inline]
    pub fn position(self, repeats: u32) -> usize {
        self.row as usize * repeats as usize + self.repeat as usize
    }

    /// The reverse of [`Slot::position`].
    #[inline]
    pub fn at(position: usize, repeats: u32) -> Self {
        Self { row: (position / repeats as usize) as u32, repeat: (position % repeats as usize) as u32 }
    }
}

/// One call of a scorer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// What came of it.
    pub result: CallResult,
    /// The model calls that it made.
    pub usage: Option<Box<Usage>>,
}

/// What came of a [`Call`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CallResult {
    /// The scorer's feedback. None means that the row was skipped.
    Feedback(Vec<Feedback>),
    /// The call as a whole failed.
    Failed(Box<Failure>),
    /// The row is a later turn of a conversation, whose result is stored with the first turn.
    LaterTurn,
}

impl From<Result<Vec<Feedback>, Failure>> for Call {
    #[inline]
    fn from(result: Result<Vec<Feedback>, Failure>) -> Self {
        let result = result.map_or_else(|failure| CallResult::Failed(Box::new(failure)), CallResult::Feedback);
        Self { result, usage: None }
    }
}

impl Call {
    /// The feedback, if the call gave any.
    #[inline]
    pub fn feedback(&self) -> &[Feedback] {
        match &self.result {
            CallResult::Feedback(feedback) => feedback,
            _ => &[],
        }
    }

    /// The call's own failure, else that of its first failed feedback.
    pub fn failure(&self) -> Option<&Failure> {
        match &self.result {
            CallResult::Failed(failure) => Some(failure),
            _ => self.feedback().iter().find_map(|feedback| feedback.outcome.failure()),
        }
    }
}

/// One call of the adapter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    /// What came of it.
    pub answer: Answer,
    /// Its trace as JSON, in the normalised shape.
    pub trace: String,
    /// The model calls that it made.
    pub usage: Option<Box<Usage>>,
}

/// The attribute that marks the span of a reply which ended at the user's `max_tokens`.
pub const CUT_OFF: &str = "scorebox.cut_off";

impl Prediction {
    /// How long its answer took. The trace's own key comes before any span's, so the rest need not be parsed.
    pub(crate) fn duration_ms(&self) -> Option<f32> {
        self.answer.as_ref().ok()?;
        let (_, rest) = self.trace.split_once("\"duration_ms\":")?;
        rest.split([',', '}']).next()?.parse().ok()
    }

    /// Whether it has an answer that was cut off. Within a text, the quotes around the key would be escaped.
    pub(crate) fn is_cut_off(&self) -> bool {
        let is_key = |at: usize| self.trace[at + CUT_OFF.len()..].starts_with("\":true");
        self.usage.is_some() && self.answer.is_ok() && self.trace.match_indices(CUT_OFF).any(|(at, _)| is_key(at))
    }
}

/// The outputs as JSON, or why there are none.
pub type Answer = Result<String, Failure>;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Record {
    Call { slot: Slot, scorer: u32, call: Call },
    Prediction { slot: Slot, prediction: Box<Prediction> },
}

/// The length in front of each record, which lets a reader fetch one alone.
pub(crate) const LENGTH_BYTES: usize = 4;

/// Results that are written together. For each slot and step, the last record wins.
#[derive(Debug, Default)]
pub struct Records(pub(crate) Frame);

impl Records {
    /// Adds a call of the scorer at position `scorer` in the manifest.
    pub fn push_call(&mut self, slot: Slot, scorer: usize, call: Call) {
        self.push(&Record::Call { slot, scorer: scorer as u32, call });
    }

    /// Adds a call of the adapter.
    pub fn push_prediction(&mut self, slot: Slot, prediction: Prediction) {
        self.push(&Record::Prediction { slot, prediction: Box::new(prediction) });
    }

    /// The size so far, in bytes.
    pub fn size(&self) -> usize {
        self.0.payload_len()
    }

    fn push(&mut self, record: &Record) {
        let start = self.0.0.len();
        self.0.push(&[0u8; LENGTH_BYTES]);
        self.0.push(record);
        let (length, encoded) = self.0.0[start..].split_at_mut(LENGTH_BYTES);
        length.copy_from_slice(&(encoded.len() as u32).to_le_bytes());
    }
}

/// The start of a [`Record`], which is all that an index needs.
#[derive(Deserialize)]
pub(crate) enum RecordKey {
    Call { slot: Slot, scorer: u32 },
    Prediction { slot: Slot },
}

/// Passes each encoded record to `visit` with its offset. Returns where the whole frames end.
pub(crate) fn scan(
    mut frames: Frames,
    path: &Path,
    mut visit: impl FnMut(u64, &[u8]) -> postcard::Result<()>,
) -> Result<u64, Error> {
    while let Some((mut offset, mut payload)) = frames.next()? {
        while let Some((length, rest)) = payload.split_first_chunk::<LENGTH_BYTES>() {
            let length = u32::from_le_bytes(*length) as usize;
            let (encoded, rest) = rest.split_at_checked(length).ok_or_else(|| Error::damaged(path, "a cut record"))?;
            visit(offset, encoded).map_err(|cause| Error::damaged(path, cause))?;
            offset += (LENGTH_BYTES + length) as u64;
            payload = rest;
        }
    }
    Ok(frames.end)
}
