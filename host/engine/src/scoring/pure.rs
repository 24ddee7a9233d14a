//! The hot path: workers parse a chunk, score it with the pure scorers, and hand it in to be stored in order.
//!
//! Chunks depend on the data alone and each gets fresh instances, so results do not depend on the number of
//! workers or on an interruption.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Result;
use scorebox_data::{Batch, View};
use scorebox_model::{Failure, Feedback, Isolation, Outcome, Row};
use scorebox_sandbox::Instance;
use scorebox_store::{Call, CallStatus, Chunk, Chunks, RowsDigest, Slot, StoredChunk};

use super::Scoring;
use super::recorder::{ABANDON_AFTER, abandoned};
use super::sequencer::Sequencer;
use crate::monitor::lock;
use crate::runner::Runner;
use crate::source::Source;

/// A worker that holds more results than this stores them before it goes on, so that long rationales cannot fill memory.
const MAX_HELD_BYTES: usize = 8 << 20;

/// Scores one repeat with `scorers`: first the stored chunks that lack results, then the rows left in `source`.
pub fn pass(scoring: &Scoring, scorers: &[usize], repeat: u32, source: Option<&Source>) -> Result<()> {
    let chunks = scoring.run.chunks()?;
    let pass = Pass {
        scoring,
        scorers,
        repeat,
        source,
        feed: Mutex::new(Feed { number: 0, stored: 0, next_row: chunks.rows() }),
        chunks,
        sequencer: Sequencer::new(),
        abandoned_from: scoring.runners.scorers.iter().map(|_| AtomicUsize::new(usize::MAX)).collect(),
        unsharded: Mutex::default(),
        spare_chunks: Mutex::default(),
    };
    scoring.monitor.scoring.set(if scorers.is_empty() { "Reading" } else { "Scoring" }, 0, pass.chunks.rows() as u64);
    let workers =
        rayon::ThreadPoolBuilder::new().num_threads(scoring.pace.jobs).stack_size(crate::STACK_BYTES).build()?;
    workers.broadcast(|_| pass.work());
    pass.sequencer.into_result()?;
    let Some(source) = source.filter(|_| !scoring.monitor.is_stopped()) else { return Ok(()) };
    let unsharded_digest = source.shard.map(|_| lock(&pass.unsharded).to_hex());
    scoring.with_writer(|writer| {
        if unsharded_digest.is_some() {
            writer.update(|manifest| manifest.dataset.unsharded_digest = unsharded_digest)?;
        }
        source.end(writer)
    })
}

struct Pass<'a> {
    scoring: &'a Scoring,
    scorers: &'a [usize],
    repeat: u32,
    source: Option<&'a Source>,
    chunks: Chunks,
    feed: Mutex<Feed>,
    sequencer: Sequencer<Piece>,
    /// For each scorer, the row from which calling it would be in vain.
    abandoned_from: Vec<AtomicUsize>,
    unsharded: Mutex<RowsDigest>,
    /// Memory of this size goes back to the system when it is freed, and comes back zeroed.
    spare_chunks: Mutex<Vec<Chunk>>,
}

struct Feed {
    number: usize,
    stored: usize,
    next_row: usize,
}

enum Work<'a> {
    Stored(&'a StoredChunk),
    Fresh { source: &'a Source, batch: Batch, first_row: usize },
}

/// What a worker hands in.
#[derive(Default)]
struct Piece {
    rows: Option<Chunk>,
    /// The rows of all shards, to be hashed.
    unsharded: Vec<u8>,
    calls: Vec<(Slot, usize, Call)>,
    call_bytes: usize,
}

impl<'a> Pass<'a> {
    fn work(&self) {
        let ahead = 2 * self.scoring.pace.jobs;
        while let Some((number, work)) = self.next_work() {
            let piece = work.and_then(|work| self.process(number, work)).transpose();
            match piece {
                Some(piece) => self.sequencer.finish(number, piece, |piece| self.commit(piece)),
                None => return self.sequencer.close(),
            }
            if !self.sequencer.wait(number, ahead) {
                return;
            }
        }
    }

    fn next_work(&self) -> Option<(usize, Result<Work<'_>>)> {
        let mut feed = lock(&self.feed);
        let work = if let Some(chunk) = self.chunks.list.get(feed.stored) {
            feed.stored += 1;
            Ok(Work::Stored(chunk))
        } else {
            let (source, first_row) = (self.source?, feed.next_row);
            source.next_batch(first_row).transpose()?.map(|(batch, share_read)| {
                feed.next_row += batch.len();
                let expected = share_read.map_or(0.0, |share| feed.next_row as f64 / share);
                self.scoring.monitor.scoring.expect(if expected.is_finite() { expected as u64 } else { 0 });
                Work::Fresh { source, batch, first_row }
            })
        };
        feed.number += 1;
        Some((feed.number - 1, work))
    }

    /// The finished piece, or nothing if the pass was stopped meanwhile.
    fn process(&self, number: usize, work: Work<'_>) -> Result<Option<Piece>> {
        let mut piece = Piece::default();
        match work {
            Work::Stored(chunk) => {
                let is_wanted = |scorer: &usize| {
                    chunk.rows.clone().any(|row| self.scoring.todo.wants_call(*scorer, self.slot(row)))
                };
                let scorers: Vec<usize> = self.scorers.iter().copied().filter(is_wanted).collect();
                if scorers.is_empty() {
                    self.scoring.monitor.scoring.advance(chunk.rows.len());
                    return Ok(Some(piece));
                }
                let text = self.chunks.read(chunk)?;
                let rows = self.chunks.parse(chunk, &text).collect::<Result<Vec<_>, _>>()?;
                self.score(number, &scorers, rows, piece)
            }
            Work::Fresh { source, batch, first_row } => {
                let mut rows = Vec::with_capacity(batch.len());
                let mut chunk = lock(&self.spare_chunks).pop().unwrap_or_else(|| Chunk::with_capacity(batch.bytes()));
                for (index, place) in (first_row..first_row + batch.len()).enumerate() {
                    let row = source.row(&batch, index)?;
                    if source.shard.is_some() {
                        row.write_line(&mut piece.unsharded);
                    }
                    if source.keeps(place) {
                        chunk.push(&row);
                        rows.push((place, row));
                    }
                }
                piece.rows = Some(chunk);
                self.score(number, self.scorers, rows, piece)
            }
        }
    }

    fn score(
        &self,
        number: usize,
        scorers: &[usize],
        rows: Vec<(usize, Row<'_>)>,
        mut piece: Piece,
    ) -> Result<Option<Piece>> {
        let Scoring { monitor, todo, runners, run, .. } = self.scoring;
        let mut lanes: Vec<Lane<'_>> =
            scorers.iter().map(|&scorer| Lane::new(scorer, &runners.scorers[scorer])).collect();
        piece.calls.reserve(rows.len() * lanes.len());
        // The meter is shared between the cores, so it is not touched for every row of a large chunk.
        let (stride, mut unreported) = (rows.len().div_ceil(32), 0);
        for (place, row) in rows {
            if monitor.is_stopped() {
                return Ok(None);
            }
            let (slot, view) = (self.slot(place), View::new(&row, run.manifest().answer.as_deref()));
            for lane in &mut lanes {
                let is_abandoned =
                    lane.streak >= ABANDON_AFTER || place >= self.abandoned_from[lane.scorer].load(Relaxed);
                let call = if is_abandoned { abandoned() } else { lane.score(self.scoring, &view, slot) };
                // A partly stored chunk is replayed whole, for the sake of scorers that keep state.
                if todo.wants_call(lane.scorer, slot) {
                    piece.call_bytes += text_bytes(&call);
                    piece.calls.push((slot, lane.scorer, call));
                }
            }
            unreported += 1;
            if unreported == stride {
                monitor.scoring.advance(std::mem::take(&mut unreported));
            }
            if piece.call_bytes > MAX_HELD_BYTES {
                if !self.sequencer.wait(number, 0) {
                    return Ok(None);
                }
                self.commit(std::mem::take(&mut piece))?;
            }
        }
        monitor.scoring.advance(unreported);
        Ok(Some(piece))
    }

    fn commit(&self, piece: Piece) -> Result<()> {
        let mut recorder = lock(&self.scoring.recorder);
        if let Some(rows) = piece.rows {
            lock(&self.unsharded).update(&piece.unsharded);
            let emptied = recorder.writer.write_rows(rows)?;
            lock(&self.spare_chunks).push(emptied);
        }
        for (slot, scorer, call) in piece.calls {
            if let Some(streak) = self.stored_streak(scorer, slot) {
                recorder.streaks[scorer] = streak;
            }
            if recorder.has_abandoned(scorer) {
                self.abandoned_from[scorer].fetch_min(slot.row as usize, Relaxed);
                recorder.add_call(slot, scorer, abandoned());
            } else {
                recorder.add_call(slot, scorer, call);
            }
        }
        Ok(recorder.flush()?)
    }

    /// The run of limit errors just before `slot`, unless the row before it is also part of this work.
    #[inline]
    fn stored_streak(&self, scorer: usize, slot: Slot) -> Option<usize> {
        let todo = &self.scoring.todo;
        let before = (0..slot.row as usize).rev().map(|row| self.slot(row));
        if before.clone().next().is_some_and(|previous| todo.wants_call(scorer, previous)) {
            return None;
        }
        Some(
            before
                .take(ABANDON_AFTER)
                .take_while(|slot| todo.call_status(scorer, *slot) == CallStatus::Limited)
                .count(),
        )
    }

    #[inline]
    fn slot(&self, row: usize) -> Slot {
        Slot { row: row as u32, repeat: self.repeat }
    }
}

/// One scorer's way through one chunk.
struct Lane<'a> {
    scorer: usize,
    runner: &'a Runner,
    instance: Option<Instance>,
    streak: usize,
}

impl<'a> Lane<'a> {
    fn new(scorer: usize, runner: &'a Runner) -> Self {
        Self { scorer, runner, instance: None, streak: 0 }
    }

    fn score(&mut self, scoring: &Scoring, view: &View<'_>, slot: Slot) -> Call {
        let result = view.arguments(&self.runner.selector).and_then(|arguments| {
            let is_used = self.instance.is_some();
            match self.call(scoring, &arguments, slot) {
                // Earlier rows may have used up the memory, which is not this row's fault.
                Err(failure) if is_used && failure.is_limit() => self.call(scoring, &arguments, slot),
                result => result,
            }
        });
        self.streak = if result.as_ref().is_err_and(Failure::is_limit) { self.streak + 1 } else { 0 };
        self.runner.settle(result)
    }

    fn call(
        &mut self,
        scoring: &Scoring,
        arguments: &scorebox_model::Arguments<'_>,
        slot: Slot,
    ) -> Result<Vec<Feedback>, Failure> {
        let instance = match &mut self.instance {
            Some(instance) => instance,
            empty => empty.insert(self.runner.open(scoring.attempt(false), slot)?),
        };
        let result = instance.score(arguments);
        if instance.is_spent() || self.runner.step.isolation == Isolation::Row {
            self.instance = None;
        }
        result
    }
}

#[inline]
fn text_bytes(call: &Call) -> usize {
    let length = |text: &Option<String>| text.as_ref().map_or(0, String::len);
    let of_failure = |failure: &Failure| failure.message.len() + length(&failure.details);
    let of_feedback = |feedback: &Feedback| {
        let value = match &feedback.outcome {
            Outcome::Label(text) | Outcome::Json(text) => text.len(),
            Outcome::Failed(failure) => of_failure(failure),
            _ => 0,
        };
        size_of::<Feedback>() + value + length(&feedback.name) + length(&feedback.rationale) + length(&feedback.extra)
    };
    call.feedback().iter().map(of_feedback).sum::<usize>() + call.failure().map_or(0, of_failure)
}
