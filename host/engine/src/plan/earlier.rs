//! The predictions of an earlier run, which a new one copies and scores. They cost nothing this time.

use anyhow::{Result, bail};
use scorebox_data::Batch;
use scorebox_model::spelled;
use scorebox_store::{Prediction, PredictionReader, Predictions, Records, Run, Slot, Writer};

const FRAME_BYTES: usize = 256 << 10;

pub struct EarlierPredictions {
    pub run: Run,
    predictions: Predictions,
}

impl EarlierPredictions {
    /// `run` must have stored all its rows.
    pub fn open(run: Run) -> Result<Self> {
        let rows = run.manifest().dataset.rows.unwrap_or(0) as usize;
        Ok(Self { predictions: Predictions::open(&run, rows)?, run })
    }

    /// Where each record of `batch` is in the earlier run, which stores each row on a line of its own.
    pub fn rows_of(batch: &Batch) -> impl Iterator<Item = u32> {
        batch.places().map(|line| line as u32 - 1)
    }

    pub fn reader(&self) -> Result<EarlierReader<'_>> {
        Ok(EarlierReader { run_id: &self.run.manifest().id, reader: self.predictions.reader()? })
    }

    /// `rows` has each row's place in the earlier run and in `writer`.
    pub fn copy(&self, rows: impl Iterator<Item = (u32, u32)>, writer: &mut Writer) -> Result<()> {
        let mut reader = self.reader()?;
        let mut records = Records::default();
        for (row, own_row) in rows {
            for repeat in 0..self.run.manifest().repeat {
                records.push_prediction(Slot { row: own_row, repeat }, reader.get(Slot { row, repeat })?);
                if records.size() > FRAME_BYTES {
                    writer.write_results(&mut records)?;
                }
            }
        }
        Ok(writer.write_results(&mut records)?)
    }
}

pub struct EarlierReader<'a> {
    run_id: &'a str,
    reader: PredictionReader<'a>,
}

impl EarlierReader<'_> {
    pub fn get(&mut self, slot: Slot) -> Result<Prediction> {
        let id = self.run_id;
        let Some(prediction) = self.reader.get(slot)? else {
            bail!(
                "run {id} has no prediction for row {}; `{resume}` first",
                slot.row,
                resume = spelled!("scorebox resume {id}", "scorebox.resume(\"{id}\")")
            );
        };
        Ok(Prediction { usage: None, ..prediction })
    }
}
