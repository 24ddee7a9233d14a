//! Reading a run row by row, in any order.

use std::num::NonZeroU64;
use std::path::PathBuf;

use scorebox_model::{Json, Redactor, Row};

use crate::log::Frames;
use crate::positioned::Positioned;
use crate::record::{self, Record, RecordKey};
use crate::rows::parse_row;
use crate::{Call, Chunks, Error, Prediction, RESULTS, ROWS, Run, Slot, claims, integrity};

/// Where the record that counts lies, for each slot of one step.
type Offsets = Vec<Option<NonZeroU64>>;

/// Where each row and result of a run lies. Threads share it, each with a [`Reader`] of its own.
#[derive(Debug)]
pub struct Index {
    folder: PathBuf,
    repeat: u32,
    /// Where each row starts, and where the last one ends.
    row_starts: Vec<u64>,
    calls: Vec<Offsets>,
    predictions: Option<Offsets>,
    results_end: u64,
}

impl Index {
    fn read(run: &Run) -> Result<Self, Error> {
        let manifest = run.manifest();
        let frames = Frames::open(&run.folder().join(RESULTS), 0)?;
        let mut row_starts = vec![0];
        Chunks::scan(run.folder(), |key| row_starts.push(row_starts[row_starts.len() - 1] + key.line_bytes))?;
        let slots = manifest.slots(row_starts.len() - 1)?;
        let mut index = Self {
            folder: run.folder().to_owned(),
            repeat: manifest.repeat,
            row_starts,
            calls: manifest.scorers.iter().map(|_| vec![None; slots]).collect(),
            predictions: manifest.predict.as_ref().map(|_| vec![None; slots]),
            results_end: 0,
        };
        index.add(frames)?;
        Ok(index)
    }

    /// Takes in the results that were appended since, for a run whose rows were all stored.
    pub fn refresh(&mut self) -> Result<(), Error> {
        self.add(Frames::open(&self.folder.join(RESULTS), self.results_end)?)
    }

    fn add(&mut self, frames: Frames) -> Result<(), Error> {
        self.results_end = record::scan(frames, &self.folder.join(RESULTS), |offset, encoded| {
            let (slot, offsets) = match postcard::from_bytes(encoded)? {
                RecordKey::Call { slot, scorer } => (slot, self.calls.get_mut(scorer as usize)),
                RecordKey::Prediction { slot } => (slot, self.predictions.as_mut()),
            };
            if let Some(place) = offsets.and_then(|offsets| offsets.get_mut(slot.position(self.repeat))) {
                *place = NonZeroU64::new(offset);
            }
            Ok(())
        })?;
        Ok(())
    }

    /// The number of stored rows.
    pub fn rows(&self) -> usize {
        self.row_starts.len() - 1
    }

    /// Every slot, in row order.
    pub fn slots(&self) -> impl ExactSizeIterator<Item = Slot> + use<> {
        let repeat = self.repeat;
        (0..self.rows() * repeat as usize).map(move |position| Slot::at(position, repeat))
    }

    /// A number that grows whenever a result of `slot` is replaced, or nothing while it lacks one.
    pub fn version(&self, slot: Slot) -> Option<u64> {
        let mut offsets = self.predictions.iter().chain(&self.calls).map(|offsets| offsets[slot.position(self.repeat)]);
        offsets.try_fold(0, |latest, offset| Some(offset?.get().max(latest)))
    }

    /// Opens the files. Reading is fastest in row order.
    pub fn reader(&self) -> Result<Reader<'_>, Error> {
        let results = || Positioned::open(&self.folder.join(RESULTS));
        Ok(Reader {
            index: self,
            rows: Positioned::open(&self.folder.join(ROWS))?,
            results: (0..RESULT_CURSORS.min(self.calls.len() + 1)).map(|_| results()).collect::<Result<_, _>>()?,
        })
    }
}

/// Each step's records lie in their own stretches of the log, so steps get buffers of their own.
const RESULT_CURSORS: usize = 8;

/// Fetches rows and results by their place in the run.
pub struct Reader<'a> {
    index: &'a Index,
    rows: Positioned,
    results: Vec<Positioned>,
}

/// Everything about one slot.
#[derive(Debug)]
pub struct Evaluation<'a> {
    /// The row as scorers saw it: with a predict step, its outputs and trace are the prediction's.
    pub row: Row<'a>,
    /// The adapter's call.
    pub prediction: Option<Prediction>,
    /// The call of each scorer of the manifest, unless it has not run yet.
    pub calls: Vec<Option<Call>>,
}

impl Reader<'_> {
    /// The dataset's row at `row`.
    pub fn row(&mut self, row: usize) -> Result<Row<'_>, Error> {
        let (start, end) = (self.index.row_starts[row], self.index.row_starts[row + 1]);
        self.rows.fill(start, (end - start) as usize)?;
        let path = self.rows.file.get_ref().path();
        parse_row(path, row, str::from_utf8(&self.rows.bytes).map_err(|cause| Error::damaged(path, cause))?)
    }

    /// The call of the scorer at position `scorer` in the manifest.
    pub fn call(&mut self, slot: Slot, scorer: usize) -> Result<Option<Call>, Error> {
        match self.record(scorer + 1, self.index.calls[scorer][slot.position(self.index.repeat)])? {
            Some(Record::Call { call, .. }) => Ok(Some(call)),
            _ => Ok(None),
        }
    }

    /// The adapter's call.
    pub fn prediction(&mut self, slot: Slot) -> Result<Option<Prediction>, Error> {
        let offset = self.index.predictions.as_ref().and_then(|offsets| offsets[slot.position(self.index.repeat)]);
        match self.record(0, offset)? {
            Some(Record::Prediction { prediction, .. }) => Ok(Some(*prediction)),
            _ => Ok(None),
        }
    }

    /// The row of `slot` with all its results, for showing or uploading: a key that the dataset holds is redacted.
    pub fn evaluation(&mut self, slot: Slot) -> Result<Evaluation<'_>, Error> {
        let calls = (0..self.index.calls.len()).map(|scorer| self.call(slot, scorer)).collect::<Result<_, _>>()?;
        let prediction = self.prediction(slot)?;
        let predicts = self.index.predictions.is_some();
        let mut row = self.row(slot.row as usize)?;
        if predicts {
            Prediction::replace_outputs(prediction.as_ref(), &mut row);
        }
        Redactor::global().redact_row(&mut row);
        Ok(Evaluation { row, prediction, calls })
    }

    fn record(&mut self, step: usize, offset: Option<NonZeroU64>) -> Result<Option<Record>, Error> {
        let cursors = self.results.len();
        offset.map(|offset| self.results[step % cursors].record(offset.get())).transpose()
    }
}

impl Prediction {
    /// Replaces the dataset's outputs and trace in `row` with those of `prediction`, or with nothing.
    pub fn replace_outputs(prediction: Option<&Self>, row: &mut Row<'_>) {
        let owned = |text: &String| Json::parse(text).ok().map(Json::into_owned);
        row.outputs = prediction.and_then(|prediction| owned(prediction.answer.as_ref().ok()?));
        row.trace = prediction.and_then(|prediction| owned(&prediction.trace));
        row.normalised_trace.take();
        // These tell of the app that the dataset recorded, not of this one.
        row.documents = None;
        row.tool_calls = None;
    }
}

impl Run {
    /// The places of its rows and results.
    pub fn index(&self) -> Result<Index, Error> {
        claims::check_calls(self)?;
        if !self.is_being_written && self.manifest.dataset.digest.is_some() {
            integrity::check_rows(self, &self.chunks()?)?;
        }
        Index::read(self)
    }
}
