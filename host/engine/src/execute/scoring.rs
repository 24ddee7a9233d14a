//! What the stages of one run share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use scorebox_model::{Isolation, Step};
use scorebox_store::{Chunks, Predictions, Run, Slot, Writer};

use super::arrivals::Arrivals;
use super::grouping;
use super::recorder::Recorder;
use super::todo::Todo;
use crate::backend::{Attempt, ReusedInstance};
use crate::engine::Engine;
use crate::monitor::{Monitor, lock};
use crate::plan::{Pace, Runners};
use crate::trust::SealedAnswers;

/// One process's work on one run.
pub struct Scoring {
    pub(super) runners: Runners,
    /// The run as it was when the work began.
    pub(super) run: Run,
    pub(super) pace: Pace,
    /// Whether an earlier process has worked on it.
    pub(super) is_resumed: bool,
    /// The rows of each scripted conversation, if resuming has had to find them all.
    pub(super) resumed_scripts: Option<Vec<Vec<u32>>>,
    pub(super) todo: Todo,
    pub(super) recorder: Mutex<Recorder>,
    pub(super) answers: SealedAnswers,
    pub(super) monitor: Arc<Monitor>,
    /// Between pieces, the instance of each scorer that has one for the run, and whether any of its results is lacking.
    pub(super) handed_on: Mutex<HashMap<usize, (ReusedInstance, bool)>>,
}

/// What the folder holds when the rows' stages begin.
pub(super) struct Stored {
    pub(super) chunks: Chunks,
    /// Absent when the outputs are the dataset's own.
    pub(super) predictions: Option<Predictions>,
    pub(super) arrivals: Arrivals,
}

/// How a scorer gets its rows or conversations.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// In chunks, on all workers.
    Pure,
    /// One call at a time, on tasks that wait for the outside.
    Remote,
    /// All on one instance, once everything else is in.
    InOrder,
}

impl Way {
    pub fn of(step: &Step) -> Self {
        match step.isolation {
            Isolation::Run => Self::InOrder,
            _ if step.is_pure() => Self::Pure,
            _ => Self::Remote,
        }
    }
}

impl Scoring {
    pub fn new(engine: &Engine, writer: Writer, runners: Runners, pace: Pace) -> Result<Arc<Self>> {
        let run = writer.run().clone();
        let scores = run.scores()?;
        let answers = SealedAnswers::in_cache(&engine.setup.cache_dir);
        let recorder = Mutex::new(Recorder::new(writer, &scores, answers.clone()));
        let is_resumed = scores.rows > 0;
        let mut todo = Todo::new(scores, pace.retry_errors);
        let mut resumed_scripts = None;
        if is_resumed && runners.follows_script() {
            let scripts = grouping::scripted(&run.chunks()?)?;
            for turns in &scripts {
                todo.start_over_if_unfinished(turns);
            }
            // Otherwise more rows are yet to be stored.
            resumed_scripts = run.manifest().dataset.rows.is_some().then_some(scripts);
        }
        let monitor = engine.monitor.clone();
        Ok(Arc::new(Self {
            runners,
            run,
            pace,
            is_resumed,
            resumed_scripts,
            todo,
            recorder,
            answers,
            monitor,
            handed_on: Mutex::default(),
        }))
    }

    /// Gives the run's writer to `action`.
    pub fn with_writer<T>(&self, action: impl FnOnce(&mut Writer) -> T) -> T {
        action(&mut lock(&self.recorder).writer)
    }

    /// The positions of the scorers that pass `test`.
    pub(super) fn scorers_where(&self, test: impl Fn(&Step) -> bool) -> Vec<usize> {
        let scorers = self.run.manifest().scorers.iter().enumerate();
        scorers.filter(|(_, step)| test(step)).map(|(position, _)| position).collect()
    }

    /// Whether `scorer` lacks a result of `repeat`. All rows must be stored.
    pub(super) fn wants_any_call(&self, scorer: usize, repeat: u32) -> bool {
        let rows = self.with_writer(|writer| writer.run().manifest().dataset.rows);
        rows.is_none_or(|rows| (0..rows as u32).any(|row| self.todo.wants_call(scorer, Slot { row, repeat })))
    }

    pub(super) fn slots(&self, stored: &Stored) -> u64 {
        stored.chunks.rows() as u64 * u64::from(self.run.manifest().repeat)
    }

    pub(super) fn answer_path(&self) -> Option<&str> {
        self.run.manifest().answer.as_deref()
    }

    pub(super) fn attempt(&self, is_retry: bool) -> Attempt {
        let manifest = self.run.manifest();
        Attempt { seed: manifest.seed, start_ms: manifest.started_ms, shard: manifest.dataset.shard, is_retry }
    }
}
