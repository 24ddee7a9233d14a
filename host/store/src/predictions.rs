//! Reading a run's predictions while more of them are being stored.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::log::Frames;
use crate::positioned::Positioned;
use crate::record::{self, Record, RecordKey};
use crate::{Error, Prediction, RESULTS, Run, Slot};

/// Where each slot's prediction lies. Threads share it, each with a [`PredictionReader`] of its own.
pub struct Predictions {
    path: PathBuf,
    repeat: u32,
    /// Zero, which is within the first frame's header, stands for none.
    offsets: Vec<AtomicU64>,
    scanned_bytes: Mutex<u64>,
}

impl Predictions {
    /// Finds the predictions of `run`, which has stored all its `rows`.
    pub fn open(run: &Run, rows: usize) -> Result<Self, Error> {
        let predictions = Self {
            path: run.folder().join(RESULTS),
            repeat: run.manifest().repeat,
            offsets: (0..run.manifest().slots(rows)?).map(|_| AtomicU64::new(0)).collect(),
            scanned_bytes: Mutex::new(0),
        };
        predictions.refresh()?;
        Ok(predictions)
    }

    /// Takes in those that were stored since.
    pub fn refresh(&self) -> Result<(), Error> {
        let mut scanned_bytes = self.scanned_bytes.lock().expect("scanning does not panic");
        *scanned_bytes = record::scan(Frames::open(&self.path, *scanned_bytes)?, &self.path, |offset, encoded| {
            if let RecordKey::Prediction { slot } = postcard::from_bytes(encoded)?
                && let Some(place) = self.offsets.get(slot.position(self.repeat))
            {
                place.store(offset, Relaxed);
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Opens the file. Reading is fastest in row order.
    pub fn reader(&self) -> Result<PredictionReader<'_>, Error> {
        Ok(PredictionReader { predictions: self, file: Positioned::open(&self.path)? })
    }
}

/// Fetches predictions by their slot.
pub struct PredictionReader<'a> {
    predictions: &'a Predictions,
    file: Positioned,
}

impl PredictionReader<'_> {
    /// The prediction of `slot`, if it had one at the last refresh.
    pub fn get(&mut self, slot: Slot) -> Result<Option<Prediction>, Error> {
        let Predictions { offsets, repeat, .. } = self.predictions;
        let offset = offsets.get(slot.position(*repeat)).map_or(0, |offset| offset.load(Relaxed));
        if offset == 0 {
            return Ok(None);
        }
        match self.file.record(offset)? {
            Record::Prediction { prediction, .. } => Ok(Some(*prediction)),
            Record::Call { .. } => Ok(None),
        }
    }
}
