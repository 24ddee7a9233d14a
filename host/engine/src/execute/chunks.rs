//! The hot path: workers parse a chunk of rows, score it with the pure scorers, and hand it in to be stored in order.

use std::ops::Range;
use std::sync::Mutex;

use anyhow::{Context, Result};
use scorebox_data::{Batch, View};
use scorebox_model::Row;
use scorebox_store::{Chunk, Prediction, RowsDigest};

use super::pure::{PureResults, PureScorers};
use super::recorder::Subject;
use super::scoring::{Scoring, Stored};
use super::sequencer::{self, Pieces, Turn};
use crate::monitor::lock;
use crate::plan::Source;

/// Scores with `scorers`: first the stored chunks, then the rows left in `source`, which it stores.
pub fn stage(scoring: &Scoring, stored: &Stored, scorers: &[usize], source: Option<&Source>) -> Result<()> {
    let stage = Stage {
        scoring,
        stored,
        scorers,
        reads_trace: scorers.iter().any(|scorer| scoring.runners.scorers[*scorer].selector.reads_trace()),
        unsharded: Mutex::default(),
        spare_chunks: Mutex::default(),
    };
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
    rows: Option<Chunk>,
    /// The rows of all shards, to be hashed.
    unsharded: Vec<u8>,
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
        if let Some(rows) = piece.rows {
            lock(&self.unsharded).update(&piece.unsharded);
            let emptied = recorder.writer.write_rows(rows)?;
            lock(&self.spare_chunks).push(emptied);
        }
        piece.results.add_to(&mut recorder);
        Ok(recorder.flush()?)
    }
}

impl<'a> Stage<'a> {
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
            Ok((subject, row, prediction.transpose()?.map(|stored| self.scoring.answers.restored(stored))))
        });
        self.score(scorers, chunk.rows.len(), rows, Piece::default(), turn)
    }

    fn score_fresh(
        &self,
        source: &Source,
        batch: &Batch,
        first_row: usize,
        turn: &Turn<'_, Piece>,
    ) -> Result<Option<Piece>> {
        let mut piece = Piece::default();
        let mut rows = Vec::with_capacity(batch.len());
        let mut chunk = lock(&self.spare_chunks).pop().unwrap_or_else(|| Chunk::with_capacity(batch.bytes()));
        let places = first_row..first_row + batch.len();
        for (index, place) in places.clone().enumerate() {
            let row = source.row(batch, index)?;
            if source.shard.is_some() {
                row.write_line(&mut piece.unsharded);
            }
            if source.keeps(place) {
                chunk.push(&row);
                rows.push((place, row));
            }
        }
        piece.rows = Some(chunk);
        let count = rows.len();
        let rows = rows.into_iter().map(|(place, row)| Ok((Subject::row(place, 0), row, None)));
        self.score(self.scorers_for(places, 0), count, rows, piece, turn)
    }

    fn scorers_for(&self, rows: Range<usize>, repeat: u32) -> PureScorers<'a> {
        PureScorers::new(self.scoring, self.scorers, rows.map(move |row| Subject::row(row, repeat)))
    }

    /// The finished piece, or nothing if the run was stopped meanwhile.
    fn score<'r>(
        &self,
        mut scorers: PureScorers<'_>,
        count: usize,
        rows: impl Iterator<Item = Result<(Subject, Row<'r>, Option<Prediction>)>>,
        mut piece: Piece,
        turn: &Turn<'_, Piece>,
    ) -> Result<Option<Piece>> {
        // The meter is shared between the cores, so it is not touched for every row of a large chunk.
        let stride = count.div_ceil(32);
        let mut unreported = 0;
        for next in rows {
            if self.scoring.monitor.is_stopped() {
                return Ok(None);
            }
            let (subject, mut row, mut prediction) = next?;
            if let Some(prediction) = &mut prediction {
                if !self.reads_trace {
                    // Checking it would take longer than most scorers do.
                    prediction.trace.clear();
                }
                Prediction::replace_outputs(Some(prediction), &mut row);
            }
            let failure = prediction.as_ref().and_then(|prediction| prediction.answer.as_ref().err());
            let view = View::new(&row, self.scoring.answer_path());
            scorers.score(subject, |runner| runner.select(&row, &view, failure));

            unreported += 1;
            if unreported == stride {
                self.advance(std::mem::take(&mut unreported));
            }
            if scorers.holds_too_much() {
                if !turn.wait() {
                    return Ok(None);
                }
                self.commit(Piece { results: scorers.take_results(), ..std::mem::take(&mut piece) })?;
            }
        }
        self.advance(unreported);
        Ok(Some(Piece { results: scorers.take_results(), ..piece }))
    }

    fn advance(&self, rows: usize) {
        if self.stored.arrivals.count_scored(rows) {
            self.scoring.monitor.scoring.advance(rows);
        }
    }
}
