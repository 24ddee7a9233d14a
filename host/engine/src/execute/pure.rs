//! Scorers on consecutive rows or conversations, for which each keeps one instance.
//!
//! The pieces depend on the data alone and each gets fresh instances, so results do not depend on the number of
//! workers or on an interruption. A scorer with `isolation = "run"` hands its instance on from piece to piece, and one
//! with `"any"` to whichever piece is next.

use scorebox_model::{Arguments, Isolation};
use scorebox_sandbox::PackedRows;
use scorebox_store::{Call, CallStatus};

use super::quota::call_bytes;
use super::recorder::{Handed, Recorder, Subject};
use super::scoring::Scoring;
use super::streak::{LimitStreak, abandoned};
use super::todo::Todo;
use super::turns;
use crate::backend::{Attempt, MAX_BATCH_BYTES, ReusedInstance, Runner};
use crate::monitor::lock;

/// A worker that holds more results than this stores them before it goes on, so that long rationales cannot fill memory.
pub const MAX_HELD_BYTES: usize = 8 << 20;
/// Copying a longer row into a batch would cost more than the call that it saves.
const MAX_BATCHED_ROW_BYTES: usize = MAX_BATCH_BYTES / 4;

/// One worker's way through one piece.
pub struct PureScorers<'a> {
    scoring: &'a Scoring,
    attempt: Attempt,
    lanes: Vec<Lane<'a>>,
    results: PureResults,
}

struct Lane<'a> {
    scorer: usize,
    runner: &'a Runner,
    instance: ReusedInstance,
    /// A piece that lacks any result is scored whole, for the sake of scorers that keep state.
    is_wanted: bool,
    was_abandoned: bool,
    /// The recorder has the last word, but only hears of these calls when the piece is committed.
    streak: LimitStreak,
    batch: Batch,
    may_batch: bool,
}

/// Subjects that wait to be scored in one call.
#[derive(Default)]
struct Batch {
    /// For each, its place among the results and the size of its arguments.
    waiting: Vec<(usize, usize)>,
    rows: PackedRows,
}

/// Results that wait for their turn to be stored.
#[derive(Default)]
pub struct PureResults {
    list: Vec<(Subject, usize, Handed)>,
    bytes: usize,
}

impl<'a> PureScorers<'a> {
    /// For `scorers` on `subjects`, which are consecutive and of one repeat.
    pub fn new(
        scoring: &'a Scoring,
        scorers: &[usize],
        subjects: impl ExactSizeIterator<Item = Subject> + Clone,
    ) -> Self {
        let first = subjects.clone().next().unwrap_or(Subject::row(0, 0));
        let lane = |&scorer: &usize| {
            let runner = &scoring.runners.scorers[scorer];
            let (instance, is_wanted) = if runner.step.isolation == Isolation::Run {
                let handed_on = lock(&scoring.handed_on).remove(&scorer).filter(|_| first.place > 0);
                handed_on
                    .unwrap_or_else(|| (ReusedInstance::default(), scoring.wants_any_call(scorer, first.slot.repeat)))
            } else {
                let is_wanted = subjects.clone().any(|subject| scoring.todo.wants_call(scorer, subject.slot));
                (ReusedInstance::for_chunk(runner), is_wanted)
            };
            Lane {
                scorer,
                runner,
                instance,
                is_wanted,
                was_abandoned: lock(&scoring.recorder).has_abandoned(scorer, first.slot.repeat),
                streak: LimitStreak::starting_at(first.place),
                batch: Batch::default(),
                may_batch: matches!(runner.step.isolation, Isolation::Chunk | Isolation::Any),
            }
        };
        let lanes: Vec<Lane<'a>> = scorers.iter().map(lane).collect();
        let results = PureResults { list: Vec::with_capacity(subjects.len() * lanes.len()), bytes: 0 };
        Self { scoring, attempt: scoring.attempt(false), lanes, results }
    }

    /// Whether any result is lacking. If none is, [`PureScorers::pass_over`] does in place of reading the subjects.
    pub fn is_wanted(&self) -> bool {
        self.lanes.iter().any(|lane| lane.is_wanted)
    }

    pub fn pass_over(&mut self, subject: Subject) {
        for Lane { scorer, .. } in &self.lanes {
            let stored = Handed::Stored(self.scoring.todo.call_status(*scorer, subject.slot));
            self.results.list.push((subject, *scorer, stored));
        }
    }

    /// Scores the next subject. `select` gives a scorer's arguments, or its result if it is not to be called.
    #[inline]
    pub fn score<'v>(&mut self, subject: Subject, select: impl Fn(&Runner) -> Result<Arguments<'v>, Call>) {
        let todo = &self.scoring.todo;
        for lane in &mut self.lanes {
            let handed = match lane.is_wanted.then(|| select(lane.runner)) {
                Some(Ok(arguments)) if lane.takes_batches() && arguments.size() <= MAX_BATCHED_ROW_BYTES => {
                    lane.batch.waiting.push((self.results.list.len(), arguments.size()));
                    lane.batch.rows.push(&arguments);
                    // This stands in until the batch is scored.
                    self.results.list.push((subject, lane.scorer, Handed::Stored(CallStatus::Missing)));
                    if lane.is_batch_full() {
                        lane.score_batch(self.attempt, todo, &mut self.results);
                    }
                    continue;
                }
                Some(selected) => {
                    if selected.is_ok() {
                        lane.score_batch(self.attempt, todo, &mut self.results);
                    }
                    Some(lane.score(self.attempt, subject, selected))
                }
                None => None,
            };
            let handed = self.results.counted(todo, lane.scorer, subject, handed);
            self.results.list.push((subject, lane.scorer, handed));
        }
    }

    /// The same for a subject on which a scorer may be called several times.
    pub fn score_each<'v>(&mut self, subject: Subject, select: impl Fn(&Runner) -> Vec<Result<Arguments<'v>, Call>>) {
        let todo = &self.scoring.todo;
        for lane in &mut self.lanes {
            lane.score_batch(self.attempt, todo, &mut self.results);
            let handed = lane.is_wanted.then(|| {
                let each = select(lane.runner).into_iter().map(|selected| lane.call(self.attempt, subject, selected));
                let handed = turns::joined(each.collect());
                lane.streak.note(subject.place, handed.status());
                handed
            });
            let handed = self.results.counted(todo, lane.scorer, subject, handed);
            self.results.list.push((subject, lane.scorer, handed));
        }
    }

    #[inline]
    pub fn held_bytes(&self) -> usize {
        self.results.bytes
    }

    pub fn take_results(&mut self) -> PureResults {
        for lane in &mut self.lanes {
            lane.score_batch(self.attempt, &self.scoring.todo, &mut self.results);
        }
        std::mem::take(&mut self.results)
    }
}

impl Drop for PureScorers<'_> {
    fn drop(&mut self) {
        for Lane { scorer, runner, instance, is_wanted, .. } in self.lanes.drain(..) {
            if runner.step.isolation == Isolation::Run {
                lock(&self.scoring.handed_on).insert(scorer, (instance, is_wanted));
            } else {
                instance.retire(runner);
            }
        }
    }
}

impl Lane<'_> {
    #[inline]
    fn takes_batches(&self) -> bool {
        self.may_batch && self.instance.batch_rows() > 1 && !self.was_abandoned && !self.streak.has_abandoned()
    }

    fn is_batch_full(&self) -> bool {
        self.batch.rows.count() >= self.instance.batch_rows() || self.batch.rows.as_bytes().len() >= MAX_BATCH_BYTES
    }

    /// A batch is only a shortcut. Once one fails, the rest of the piece is scored subject by subject.
    fn score_batch(&mut self, attempt: Attempt, todo: &Todo, results: &mut PureResults) {
        if self.batch.waiting.is_empty() {
            return;
        }
        let mut batch = std::mem::take(&mut self.batch);
        let mut calls = None;
        if batch.rows.count() > 1 {
            calls = self.instance.score_batch(self.runner, &batch.rows);
            self.may_batch = calls.is_some();
        }
        if let Some(calls) = calls {
            for (&(position, argument_bytes), call) in batch.waiting.iter().zip(calls) {
                let handed = Handed::Called { call, argument_bytes };
                self.streak.note(results.list[position].0.place, handed.status());
                results.replace(todo, position, handed);
            }
        } else {
            for (&(position, _), arguments) in batch.waiting.iter().zip(batch.rows.iter()) {
                let handed = self.score(attempt, results.list[position].0, Ok(arguments));
                results.replace(todo, position, handed);
            }
        }
        batch.waiting.clear();
        batch.rows.clear();
        self.batch = batch;
    }

    #[inline]
    fn score(&mut self, attempt: Attempt, subject: Subject, arguments: Result<Arguments<'_>, Call>) -> Handed {
        let handed = self.call(attempt, subject, arguments);
        self.streak.note(subject.place, handed.status());
        handed
    }

    #[inline]
    fn call(&mut self, attempt: Attempt, subject: Subject, arguments: Result<Arguments<'_>, Call>) -> Handed {
        match arguments {
            Err(call) => Handed::Uncalled(call),
            Ok(_) if self.was_abandoned || self.streak.has_abandoned() => Handed::Uncalled(abandoned()),
            Ok(arguments) => Handed::Called {
                call: self.instance.score(self.runner, attempt, subject.slot, &arguments),
                argument_bytes: arguments.size(),
            },
        }
    }
}

impl PureResults {
    /// What was `scored`, unless the folder has that result already.
    #[inline]
    fn counted(&mut self, todo: &Todo, scorer: usize, subject: Subject, scored: Option<Handed>) -> Handed {
        let handed = match scored {
            Some(handed) if todo.wants_call(scorer, subject.slot) => handed,
            _ => Handed::Stored(todo.call_status(scorer, subject.slot)),
        };
        if let Handed::Called { call, .. } = &handed {
            self.bytes += call_bytes(call);
        }
        handed
    }

    /// Puts a result in the place of its stand-in.
    #[inline]
    fn replace(&mut self, todo: &Todo, position: usize, scored: Handed) {
        let (subject, scorer, _) = self.list[position];
        self.list[position].2 = self.counted(todo, scorer, subject, Some(scored));
    }

    /// Queues them. A worker may have gone on past the row at which its scorer was abandoned; whether it did is
    /// chance, so those results do not count.
    pub fn add_to(self, recorder: &mut Recorder) {
        for (subject, scorer, mut handed) in self.list {
            if matches!(handed, Handed::Called { .. }) && recorder.has_abandoned(scorer, subject.slot.repeat) {
                handed = Handed::Uncalled(abandoned());
            }
            recorder.add(subject, scorer, handed);
        }
    }
}
