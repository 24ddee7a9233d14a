//! Scoring a stored run's rows in a scratch folder, in the way that the run did.

use std::sync::Arc;

use anyhow::{Result, ensure};
use scorebox_store::{Chunk, Manifest, Records, Run, Slot, Status, Store, Writer};

use crate::backend::Runner;
use crate::engine::Engine;
use crate::error::Error;
use crate::execute::{self, Scoring};
use crate::plan::{EarlierPredictions, Pace, Runners};

pub struct Replay<'a> {
    pub engine: &'a Engine,
    pub run: &'a Run,
    pub scorers: Vec<Arc<Runner>>,
    /// For each scorer, whether it is called again. The results of the others are copied.
    pub repeatable: &'a [bool],
    pub pace: Pace,
    /// Where the copies go.
    pub store: Store,
}

impl Replay<'_> {
    /// A copy of the run in which the pure scorers have been called again.
    pub fn whole(&self) -> Result<Arc<Scoring>> {
        let manifest = self.run.manifest();
        let rows = self.run.chunks()?.rows();
        let mut writer = self.copy(manifest.clone(), &Vec::from_iter(0..rows as u32))?;
        // A run that was joined from parts was scored part by part, each with its own instances, seed and clock.
        let mut first_row = 0;
        for (number, part) in manifest.dataset.parts.iter().enumerate() {
            let own_rows: Vec<u32> = match part.shard {
                Some(shard) => (0..rows).filter(|row| shard.has(*row)).map(|row| row as u32).collect(),
                None => (first_row..rows).take(part.rows as usize).map(|row| row as u32).collect(),
            };
            first_row += own_rows.len();
            // Otherwise a small manifest could have the whole run copied thousands of times.
            ensure!(first_row <= rows, "the parts in the manifest of run {} overlap; merge them again", manifest.id);
            if own_rows.is_empty() {
                continue;
            }
            let id = format!("part{number}");
            let mut own = Manifest { id, seed: part.seed, started_ms: part.started_ms, ..manifest.clone() };
            own.dataset.shard = part.shard;
            let scored = self.score(self.copy(own, &own_rows)?)?.with_writer(|writer| writer.run().clone());
            copy_calls(&scored, (0..).zip(own_rows), |scorer| self.repeatable[scorer], &mut writer)?;
        }
        self.score(writer)
    }

    fn score(&self, writer: Writer) -> Result<Arc<Scoring>> {
        let runners = Runners { adapter: None, scorers: self.scorers.clone(), user: None };
        let scoring = Scoring::new(self.engine, writer, runners, self.pace)?;
        execute::score(&scoring, None)?;
        ensure!(!self.engine.monitor.is_stopped(), Error::stopped("before every row was verified"));
        Ok(scoring)
    }

    /// Starts a run with `rows` of the original, their predictions, and the results that cannot be repeated.
    fn copy(&self, manifest: Manifest, rows: &[u32]) -> Result<Writer> {
        let mut writer = self.store.create(Manifest { status: Status::Running, ..manifest }, &[])?;
        let chunks = self.run.chunks()?;
        let mut wanted = rows.iter().peekable();
        for stored in &chunks.list {
            if wanted.peek().is_none_or(|row| **row as usize >= stored.rows.end) {
                continue;
            }
            let text = chunks.read(stored)?;
            let mut chunk = Chunk::default();
            for parsed in chunks.parse(stored, &text) {
                let (place, row) = parsed?;
                if wanted.next_if(|row| **row as usize == place).is_some() {
                    chunk.push(&row);
                }
            }
            writer.write_rows(chunk)?;
        }
        if self.run.manifest().predict.is_some() {
            EarlierPredictions::open(self.run.clone())?.copy(rows.iter().copied().zip(0..), &mut writer)?;
        }
        copy_calls(self.run, rows.iter().copied().zip(0..), |scorer| !self.repeatable[scorer], &mut writer)?;
        writer.end_rows()?;
        Ok(writer)
    }
}

/// Copies the calls of the scorers that `is_chosen`. `rows` has each row's place in `run` and in `writer`.
fn copy_calls(
    run: &Run,
    rows: impl Iterator<Item = (u32, u32)>,
    is_chosen: impl Fn(usize) -> bool,
    writer: &mut Writer,
) -> Result<()> {
    let manifest = run.manifest();
    let scorers: Vec<usize> = (0..manifest.scorers.len()).filter(|scorer| is_chosen(*scorer)).collect();
    if scorers.is_empty() {
        return Ok(());
    }
    let index = run.index()?;
    let mut reader = index.reader()?;
    let mut records = Records::default();
    for (row, own_row) in rows {
        for repeat in 0..manifest.repeat {
            for &scorer in &scorers {
                if let Some(call) = reader.call(Slot { row, repeat }, scorer)? {
                    records.push_call(Slot { row: own_row, repeat }, scorer, call);
                }
            }
            writer.write_results(&mut records)?;
        }
    }
    Ok(())
}
