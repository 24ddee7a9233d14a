//! The stages that fill a run folder. Each does only what the folder lacks, so a run and its resumption are the same
//! code.
//!
//! | Stage | Serves | On |
//! |---|---|---|
//! | [`chunks`] | Storing rows, and pure scorers | Worker threads, a chunk at a time |
//! | [`calls`] | The adapter, judges and programs | A task for each slot |
//! | [`sessions`] | Multi-turn scorers | Either of those, once all rows have their outputs |
//!
//! The first two run side by side: a chunk is scored as soon as its predictions have arrived.

mod arrivals;
mod calls;
mod chunks;
mod pure;
mod quota;
mod recorder;
mod sequencer;
mod sessions;
mod streak;
mod tasks;
mod todo;
mod totals;
mod trial;

use std::sync::{Arc, Mutex};

use anyhow::Result;
use arrivals::Arrivals;
pub use chunks::chunk_rows;
use recorder::Recorder;
use scorebox_model::{Scope, Step};
use scorebox_store::{Chunks, Predictions, Run, Total, Writer};
use todo::Todo;

use crate::monitor::lock;
use crate::runner::{Attempt, Backend, Runner};
use crate::source::Source;
use crate::trust::SealedAnswers;
use crate::{Engine, Monitor};

/// The steps of a run, ready to be called.
pub struct Runners {
    /// Absent when the run has no adapter, or scores another run's predictions.
    pub adapter: Option<Runner>,
    pub scorers: Vec<Arc<Runner>>,
}

/// How to work through a run.
#[derive(Clone, Copy)]
pub struct Pace {
    pub jobs: usize,
    pub concurrency: usize,
    pub retry_errors: bool,
}

/// One process's work on one run.
pub struct Scoring {
    runners: Runners,
    /// The run as it was when the work began.
    run: Run,
    pace: Pace,
    todo: Todo,
    recorder: Mutex<Recorder>,
    answers: SealedAnswers,
    monitor: Arc<Monitor>,
}

/// What the folder holds when the rows' stages begin.
struct Stored {
    chunks: Chunks,
    /// Absent when the outputs are the dataset's own.
    predictions: Option<Predictions>,
    arrivals: Arrivals,
}

impl Scoring {
    pub fn new(engine: &Engine, writer: Writer, runners: Runners, pace: Pace) -> Result<Arc<Self>> {
        let run = writer.run().clone();
        let scores = run.scores()?;
        let answers = SealedAnswers::in_cache(&engine.setup.cache_dir);
        let recorder = Mutex::new(Recorder::new(writer, &scores, answers.clone()));
        let todo = Todo::new(scores, pace.retry_errors);
        Ok(Arc::new(Self { runners, run, pace, todo, recorder, answers, monitor: engine.monitor.clone() }))
    }

    /// Gives the run's writer to `action`.
    pub fn with_writer<T>(&self, action: impl FnOnce(&mut Writer) -> T) -> T {
        action(&mut lock(&self.recorder).writer)
    }

    /// Stores the rows of `source` without scoring them.
    pub fn store_rows(&self, source: &Source) -> Result<()> {
        self.monitor.scoring.set("Reading", 0, 0);
        let stored = Stored { chunks: self.run.chunks()?, predictions: None, arrivals: Arrivals::default() };
        chunks::stage(self, &stored, &[], Some(source))
    }

    /// Scores what is not yet scored, storing the rows of `source` on the way. It returns early when stopped.
    pub fn score(self: &Arc<Self>, engine: &Engine, mut source: Option<&Source>) -> Result<()> {
        let manifest = self.run.manifest();
        let pure = self.scorers_where(|step| step.plan.scope == Scope::Row && step.is_pure());
        let remote = self.scorers_where(|step| step.plan.scope == Scope::Row && !step.is_pure());
        let has_calls = self.runners.adapter.is_some() || !remote.is_empty();

        let can_stream = !has_calls && manifest.predict.is_none() && manifest.repeat == 1;
        if let Some(source) = source.take_if(|_| !can_stream) {
            self.store_rows(source)?;
        }
        if self.monitor.is_stopped() {
            return Ok(());
        }
        let stored = self.stored()?;
        if has_calls {
            self.call_and_score(engine, Arc::new(stored), &pure, remote)?;
        } else {
            self.monitor.scoring.set("Scoring", 0, self.slots(&stored));
            chunks::stage(self, &stored, &pure, source)?;
        }

        let multi_turn = self.scorers_where(|step| step.plan.scope == Scope::Session);
        if !multi_turn.is_empty() && !self.monitor.is_stopped() {
            sessions::stage(self, engine, &multi_turn)?;
        }
        Ok(())
    }

    /// Runs the calls, and beside them the `pure` scorers. If either side fails, the other stops.
    fn call_and_score(
        self: &Arc<Self>,
        engine: &Engine,
        stored: Arc<Stored>,
        pure: &[usize],
        remote: Vec<usize>,
    ) -> Result<()> {
        let activity = if self.runners.adapter.is_some() { "Predicting" } else { "Scoring" };
        self.monitor.scoring.set(activity, 0, self.slots(&stored));
        let runtime = engine.runtime()?;
        stored.arrivals.begin_calls();
        std::thread::scope(|scope| {
            let scored =
                scope.spawn(|| chunks::stage(self, &stored, pure, None).inspect_err(|_| stored.arrivals.fail()));
            let called = {
                let _ended = stored.arrivals.end_calls_on_drop();
                runtime.block_on(calls::stage(self, &stored, remote))
            };
            self.monitor.scoring.set("Scoring", stored.arrivals.scored_slots(), self.slots(&stored));
            called.and(scored.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    fn stored(&self) -> Result<Stored> {
        let chunks = self.run.chunks()?;
        let has_predictions = self.run.manifest().predict.is_some();
        let predictions = has_predictions.then(|| Predictions::open(&self.run, chunks.rows())).transpose()?;
        let arrivals = match self.runners.adapter {
            Some(_) => Arrivals::of(chunks.list.iter().map(|chunk| self.todo.wanted_predictions(chunk.rows.clone()))),
            None => Arrivals::default(),
        };
        Ok(Stored { chunks, predictions, arrivals })
    }

    /// The metrics that the plugins compute.
    pub fn totals(&self, engine: &Engine) -> Result<Vec<Total>> {
        let has_program = self.runners.scorers.iter().any(|runner| matches!(runner.backend, Backend::Program(_)));
        let _runtime = has_program.then(|| engine.runtime()).transpose()?.map(tokio::runtime::Runtime::enter);
        totals::compute(&self.run, &self.runners.scorers, self.attempt(false))
    }

    /// The positions of the scorers that pass `test`.
    fn scorers_where(&self, test: impl Fn(&Step) -> bool) -> Vec<usize> {
        let scorers = self.run.manifest().scorers.iter().enumerate();
        scorers.filter(|(_, step)| test(step)).map(|(position, _)| position).collect()
    }

    fn slots(&self, stored: &Stored) -> u64 {
        stored.chunks.rows() as u64 * u64::from(self.run.manifest().repeat)
    }

    fn answer_path(&self) -> Option<&str> {
        self.run.manifest().answer.as_deref()
    }

    fn attempt(&self, is_retry: bool) -> Attempt {
        let manifest = self.run.manifest();
        Attempt { seed: manifest.seed, start_ms: manifest.started_ms, shard: manifest.dataset.shard, is_retry }
    }
}
