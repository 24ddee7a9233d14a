//! The passes that fill a run folder. Each does only what the folder lacks, so a run and its resumption are the same code.

mod calls;
mod pure;
mod recorder;
mod sequencer;
mod sessions;
mod streak;
mod todo;
mod totals;

use std::sync::{Arc, Mutex};

use anyhow::Result;
use recorder::Recorder;
use scorebox_model::Scope;
use scorebox_store::{Run, Total, Writer};
use todo::Todo;

use crate::monitor::lock;
use crate::runner::{Attempt, Backend, OutOfStep, Runner};
use crate::source::Source;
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
    monitor: Arc<Monitor>,
}

impl Scoring {
    pub fn new(engine: &Engine, writer: Writer, runners: Runners, pace: Pace) -> Result<Arc<Self>> {
        let run = writer.run().clone();
        let scores = run.scores()?;
        let recorder = Mutex::new(Recorder::new(writer, &scores));
        let todo = Todo::new(scores, pace.retry_errors);
        Ok(Arc::new(Self { runners, run, pace, todo, recorder, monitor: engine.monitor.clone() }))
    }

    /// Gives the run's writer to `action`.
    pub fn with_writer<T>(&self, action: impl FnOnce(&mut Writer) -> T) -> T {
        action(&mut lock(&self.recorder).writer)
    }

    /// Stores the rows of `source` without scoring them.
    pub fn store_rows(&self, source: &Source) -> Result<()> {
        pure::pass(self, &[], 0, Some(source))
    }

    /// Scores what is not yet scored, storing the rows of `source` on the way. It returns early when stopped.
    pub fn score(self: &Arc<Self>, engine: &Engine, mut source: Option<&Source>) -> Result<()> {
        let manifest = self.run.manifest();
        let (mut pure, mut called, mut multi_turn) = (Vec::new(), Vec::new(), Vec::new());
        for (position, step) in manifest.scorers.iter().enumerate() {
            match step.plan.scope {
                Scope::Session => multi_turn.push(position),
                Scope::Row if step.is_pure() && manifest.predict.is_none() => pure.push(position),
                Scope::Row => called.push(position),
            }
        }
        for repeat in 0..manifest.repeat {
            if source.is_some() || !pure.is_empty() {
                pure::pass(self, &pure, repeat, source.take())?;
            }
        }
        if !self.monitor.is_stopped() && (manifest.predict.is_some() || !called.is_empty()) {
            engine.runtime()?.block_on(calls::pass(self, called))?;
        }
        if !self.monitor.is_stopped() && !multi_turn.is_empty() {
            engine.runtime()?.block_on(sessions::pass(self, &multi_turn))?;
        }
        for runner in self.runners.adapter.iter().chain(self.runners.scorers.iter().map(Arc::as_ref)) {
            if let Backend::Program(program) = &runner.backend
                && !self.monitor.is_stopped()
                && let Some(line) = engine.runtime()?.block_on(program.leftover())
            {
                return Err(OutOfStep { name: runner.step.name.clone(), line }.into());
            }
        }
        Ok(())
    }

    /// The metrics that the plugins compute.
    pub fn totals(&self, engine: &Engine) -> Result<Vec<Total>> {
        let has_program = self.runners.scorers.iter().any(|runner| matches!(runner.backend, Backend::Program(_)));
        let _runtime = has_program.then(|| engine.runtime()).transpose()?.map(tokio::runtime::Runtime::enter);
        totals::compute(&self.run, &self.runners.scorers, self.attempt(false))
    }

    fn attempt(&self, is_retry: bool) -> Attempt {
        Attempt { seed: self.run.manifest().seed, start_ms: self.run.manifest().started_ms, is_retry }
    }
}
