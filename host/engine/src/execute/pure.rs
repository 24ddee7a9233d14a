//! Pure scorers on consecutive rows or conversations, for which each keeps one instance.
//!
//! The pieces depend on the data alone and each gets fresh instances, so results do not depend on the number of
//! workers or on an interruption.

use scorebox_model::Arguments;
use scorebox_store::Call;

use super::quota::call_bytes;
use super::recorder::{Handed, Recorder, Subject};
use super::scoring::Scoring;
use super::streak::{LimitStreak, abandoned};
use crate::backend::{Attempt, ReusedInstance, Runner};
use crate::monitor::lock;

/// A worker that holds more results than this stores them before it goes on, so that long rationales cannot fill memory.
pub const MAX_HELD_BYTES: usize = 8 << 20;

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
        let lane = |&scorer: &usize| Lane {
            scorer,
            runner: &scoring.runners.scorers[scorer],
            instance: ReusedInstance::default(),
            is_wanted: subjects.clone().any(|subject| scoring.todo.wants_call(scorer, subject.slot)),
            was_abandoned: lock(&scoring.recorder).has_abandoned(scorer, first.slot.repeat),
            streak: LimitStreak::starting_at(first.place),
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
            let scored = lane.is_wanted.then(|| lane.score(self.attempt, subject, select(lane.runner)));
            let handed = match scored {
                Some(handed) if todo.wants_call(lane.scorer, subject.slot) => handed,
                _ => Handed::Stored(todo.call_status(lane.scorer, subject.slot)),
            };
            if let Handed::Called { call, .. } = &handed {
                self.results.bytes += call_bytes(call);
            }
            self.results.list.push((subject, lane.scorer, handed));
        }
    }

    #[inline]
    pub fn held_bytes(&self) -> usize {
        self.results.bytes
    }

    pub fn take_results(&mut self) -> PureResults {
        std::mem::take(&mut self.results)
    }
}

impl Lane<'_> {
    #[inline]
    fn score(&mut self, attempt: Attempt, subject: Subject, arguments: Result<Arguments<'_>, Call>) -> Handed {
        let handed = match arguments {
            Err(call) => Handed::Uncalled(call),
            Ok(_) if self.was_abandoned || self.streak.has_abandoned() => Handed::Uncalled(abandoned()),
            Ok(arguments) => Handed::Called {
                call: self.instance.score(self.runner, attempt, subject.slot, &arguments),
                argument_bytes: arguments.size(),
            },
        };
        self.streak.note(subject.place, handed.status());
        handed
    }
}

impl PureResults {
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
