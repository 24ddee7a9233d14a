//! The hot path: workers parse a chunk of rows, score it with the pure scorers, and hand it in to be stored in order.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Mutex;

use anyhow::{Context, Result};
use scorebox_data::{Batch, View};
use scorebox_model::{Failure, Played, Row};
use scorebox_store::{Chunk, Prediction, Records, RowsDigest, Slot};

use super::fresh::{FreshRows, RowsToStore};
use super::pure::{MAX_HELD_BYTES, PureResults, PureScorers};
use super::recorder::Subject;
use super::scoring::{Scoring, Stored};
use super::sequencer::{self, Pieces, Turn};
use super::turns::{self, Turns};
use crate::backend::Runner;
use crate::monitor::lock;
use crate::plan::{EarlierPredictions, Source};

/// Scores with `scorers`: first the stored chunks, then the rows left in `source`, which it stores.
pub fn stage(scoring: &Scoring, stored: &Stored, scorers: &[usize], source: Option<&Source>) -> Result<()> {
    let stage = Stage::new(scoring, stored, scorers);
    let stored_chunks = if scorers.is_empty() { 0 } else { stored.chunks.list.len() };
    let repeats = scoring.run.manifest().repeat;
    let stored_work =
        (0..stored_chunks).flat_map(|chunk| (0..repeats).map(move |repeat| Ok(Work::Stored { chunk, repeat })));
    let fresh_work = source.into_iter().flat_map(|source| stage.batches(source));
    sequencer::run(&stage, stored_work.chain(fresh_work), scoring.pace.jobs)?;

    match source {
        Some(source) if !scoring.monitor.is_stopped() => {
            let unsharded_digest = source.shard.map(|_| lock(&stage.unsharded).to_hex());
            scoring.with_writer(|writer| source.end(writer, unsharded_digest))
        }
        _ => Ok(()),
    }
}

/// Scores the stored chunks one after another, a repeat at a time, with `scorers` that must see them so.
pub fn stage_in_order(scoring: &Scoring, stored: &Stored, scorers: &[usize]) -> Result<()> {
    let chunks_of = |repeat| (0..stored.chunks.list.len()).map(move |chunk| Ok(Work::Stored { chunk, repeat }));
    sequencer::run(&Stage::new(scoring, stored, scorers), (0..scoring.run.manifest().repeat).flat_map(chunks_of), 1)
}

struct Stage<'a> {
    scoring: &'a Scoring,
    stored: &'a Stored,
    scorers: &'a [usize],
    reads_trace: bool,
    unsharded: Mutex<RowsDigest>,
    /// Memory of this size goes back to the system when it is freed, and comes back zeroed.
    spare_chunks: Mutex<Vec<Chunk>>,
}

enum Work<'a> {
    Stored { chunk: usize, repeat: u32 },
    Fresh { source: &'a Source, batch: Batch, first_row: usize },
}

/// What a worker hands in.
#[derive(Default)]
struct Piece {
    rows: Option<RowsToStore>,
    /// The predictions that came with the rows, if the run copies another's.
    predictions: Option<Records>,
    results: PureResults,
}

impl<'a> Pieces for Stage<'a> {
    type Input = Work<'a>;
    type Output = Piece;

    fn make(&self, work: Work<'a>, turn: &Turn<'_, Piece>) -> Result<Option<Piece>> {
        match work {
            Work::Stored { chunk, repeat } => self.score_stored(chunk, repeat, turn),
            Work::Fresh { source, batch, first_row } => self.score_fresh(source, &batch, first_row, turn),
        }
    }

    fn commit(&self, piece: Piece) -> Result<()> {
        let mut recorder = lock(&self.scoring.recorder);
        if let Some(RowsToStore { chunk, unsharded }) = piece.rows {
            lock(&self.unsharded).update(&unsharded);
            let emptied = recorder.writer.write_rows(chunk)?;
            lock(&self.spare_chunks).push(emptied);
        }
        if let Some(mut predictions) = piece.predictions {
            recorder.writer.write_results(&mut predictions)?;
        }
        piece.results.add_to(&mut recorder);
        Ok(recorder.flush()?)
    }
}

impl<'a> Stage<'a> {
    fn new(scoring: &'a Scoring, stored: &'a Stored, scorers: &'a [usize]) -> Self {
        let reads_trace = scorers.iter().any(|scorer| scoring.runners.scorers[*scorer].selector.reads_trace());
        Self { scoring, stored, scorers, reads_trace, unsharded: Mutex::default(), spare_chunks: Mutex::default() }
    }

    fn batches(&self, source: &'a Source) -> impl Iterator<Item = Result<Work<'a>>> + use<'a> {
        let meter = &self.scoring.monitor.scoring;
        let mut next_row = self.stored.chunks.rows();
        std::iter::from_fn(move || {
            let first_row = next_row;
            Some(source.next_batch(first_row).transpose()?.map(|(batch, share_read)| {
                next_row += batch.len();
                let expected = share_read.map_or(0.0, |share| next_row as f64 / share);
                meter.expect(if expected.is_finite() { expected as u64 } else { 0 });
                Work::Fresh { source, batch, first_row }
            }))
        })
    }

    fn score_stored(&self, number: usize, repeat: u32, turn: &Turn<'_, Piece>) -> Result<Option<Piece>> {
        let Stored { chunks, predictions, arrivals } = self.stored;
        let chunk = &chunks.list[number];
        let mut scorers = self.scorers_for(chunk.rows.clone(), repeat);
        if !scorers.is_wanted() {
            for row in chunk.rows.clone() {
                scorers.pass_over(Subject::row(row, repeat));
            }
            self.advance(chunk.rows.len());
            return Ok(Some(Piece { results: scorers.take_results(), ..Piece::default() }));
        }
        if !arrivals.wait_for(number) {
            return Ok(None);
        }
        let mut reader = None;
        if let Some(predictions) = predictions {
            if self.scoring.runners.adapter.is_some() {
                predictions.refresh()?;
            }
            reader = Some(predictions.reader()?);
        }

        let text = chunks.read(chunk)?;
        let rows = chunks.parse(chunk, &text).map(|parsed| {
            let (place, row) = parsed?;
            let subject = Subject::row(place, repeat);
            let prediction = reader.as_mut().map(|reader| {
                reader.get(subject.slot)?.with_context(|| format!("the run has no prediction for row {place}"))
            });
            Ok((subject, row, prediction.transpose()?))
        });
        self.score(scorers, chunk.rows.len(), rows, || Ok(None), None, turn)
    }

    fn score_fresh(
        &self,
        source: &Source,
        batch: &Batch,
        first_row: usize,
        turn: &Turn<'_, Piece>,
    ) -> Result<Option<Piece>> {
        let chunk = lock(&self.spare_chunks).pop().unwrap_or_else(|| Chunk::with_capacity(batch.bytes()));
        let may_split_turns = source.is_part && self.scoring.runners.follows_script();
        let fresh = RefCell::new(FreshRows::new(source, batch, first_row, may_split_turns, chunk));
        let rows = std::iter::from_fn(|| fresh.borrow_mut().next_row().transpose());
        let to_store = || fresh.borrow_mut().take_to_store();
        let places = first_row..first_row + batch.len();
        let count = places.clone().filter(|place| source.keeps(*place)).count();
        let scorers = self.scorers_for(places, 0);
        let own_row =
            |index: usize| source.shard.map_or(first_row + index, |shard| (first_row + index) / shard.count as usize);
        let Some(earlier) = &source.earlier else {
            let rows = rows.map(|next| next.map(|(index, row)| (Subject::row(own_row(index), 0), row, None)));
            return self.score(scorers, count, rows, to_store, None, turn);
        };

        let rows: Vec<_> = rows.collect::<Result<_>>()?;
        let earlier_rows: Vec<u32> = EarlierPredictions::rows_of(batch).collect();
        let mut reader = earlier.reader()?;
        let repeats = self.scoring.run.manifest().repeat;
        let slots = rows.into_iter().flat_map(|row| std::iter::repeat_n(row, repeats as usize).zip(0..)).map(
            |((index, row), repeat)| {
                let prediction = reader.get(Slot { row: earlier_rows[index], repeat })?;
                Ok((Subject::row(own_row(index), repeat), row, Some(prediction)))
            },
        );
        self.score(scorers, count * repeats as usize, slots, to_store, Some(Records::default()), turn)
    }

    fn scorers_for(&self, rows: Range<usize>, repeat: u32) -> PureScorers<'a> {
        PureScorers::new(self.scoring, self.scorers, rows.map(move |row| Subject::row(row, repeat)))
    }

    /// The finished piece, or nothing if the run was stopped meanwhile. `copies` takes the rows' predictions.
    fn score<'r>(
        &self,
        mut scorers: PureScorers<'_>,
        count: usize,
        rows: impl Iterator<Item = Result<(Subject, Row<'r>, Option<Prediction>)>>,
        to_store: impl Fn() -> Result<Option<RowsToStore>>,
        mut copies: Option<Records>,
        turn: &Turn<'_, Piece>,
    ) -> Result<Option<Piece>> {
        // The meter is shared between the cores, so it is not touched for every row of a large chunk.
        let stride = count.div_ceil(32);
        let mut unreported = 0;
        for next in rows {
            if self.scoring.monitor.is_stopped() {
                return Ok(None);
            }
            let (subject, mut row, prediction) = next?;
            let mut failure = None;
            if let Some(prediction) = prediction {
                if let Some(copies) = &mut copies {
                    copies.push_prediction(subject.slot, prediction.clone());
                }
                failure = self.lay_over(&mut row, prediction);
            }
            let view = View::new(&row, self.scoring.answer_path());
            let select = |runner: &Runner| runner.select(&row, &view, failure.as_ref());
            let turn_rows = if failure.is_none() { turns::of_simulated(self.scoring, &row) } else { Vec::new() };
            if turn_rows.is_empty() {
                scorers.score(subject, select);
            } else {
                let turns = Turns::new(&turn_rows, self.scoring.answer_path());
                scorers.score_each(subject, |runner| turns.select(runner, || select(runner)));
            }

            unreported += 1;
            if unreported == stride {
                self.advance(std::mem::take(&mut unreported));
            }
            if scorers.held_bytes() + copies.as_ref().map_or(0, Records::size) > MAX_HELD_BYTES {
                if !turn.wait() {
                    return Ok(None);
                }
                let predictions = copies.as_mut().map(std::mem::take);
                self.commit(Piece { rows: to_store()?, predictions, results: scorers.take_results() })?;
            }
        }
        self.advance(unreported);
        Ok(Some(Piece { rows: to_store()?, predictions: copies, results: scorers.take_results() }))
    }

    /// Gives `row` the outputs of its stored prediction, or says why it has none.
    fn lay_over(&self, row: &mut Row<'_>, stored: Prediction) -> Option<Failure> {
        let mut prediction = self.scoring.answers.restored(stored);
        if !self.reads_trace && !Played::may_be_in(&prediction.trace) {
            // Checking it would take longer than most scorers do.
            prediction.trace.clear();
        }
        Prediction::replace_outputs(Some(&prediction), row);
        prediction.answer.err()
    }

    fn advance(&self, rows: usize) {
        if self.stored.arrivals.count_scored(rows) {
            self.scoring.monitor.scoring.advance(rows);
        }
    }
}
