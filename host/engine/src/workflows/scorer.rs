//! Scoring row by row, with no run folder.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use scorebox_model::{BuiltinUse, Failure, Isolation, Step};
use scorebox_store::{Call, Slot};
use scorebox_suite::RunRequest;
use tokio::sync::Semaphore;

use crate::backend::{Attempt, ReusedInstance, Runner, reply, select};
use crate::engine::Engine;
use crate::error::Result;
use crate::monitor::lock;
use crate::plan::{self, Pace, Resolver};

/// As in a run, so that what a plugin leaks does not add up.
const CALLS_PER_INSTANCE: u32 = 1024;

/// A scorer that is called row by row, outside any run.
pub struct Scorer {
    runner: Runner,
    attempt: Attempt,
    turns: Semaphore,
    calls: AtomicU32,
    /// Instances that are not in use, each with its number of calls.
    idle: Mutex<Vec<(ReusedInstance, u32)>>,
    /// That of a scorer which keeps state.
    only_instance: Mutex<ReusedInstance>,
}

/// The scorers of `request`, with its grants, limits and budgets.
pub fn scorers(engine: &Engine, request: &RunRequest) -> Result<Vec<Scorer>> {
    let pace = Pace::new(request.jobs, &request.settings)?;
    let broker = plan::broker(engine, &request.settings, pace);
    let start_ms = chrono::Utc::now().timestamp_millis();
    let attempt = Attempt { seed: request.seed, start_ms, ..Attempt::default() };
    let mut scorers = Vec::new();
    for runner in Resolver::new(engine, request).scorers()? {
        scorers.push(Scorer {
            runner: plan::connect(&broker, runner)?,
            attempt,
            turns: Semaphore::new(pace.concurrency),
            calls: AtomicU32::new(0),
            idle: Mutex::default(),
            only_instance: Mutex::default(),
        });
    }
    Ok(scorers)
}

impl Scorer {
    /// What it is called, reads and gives.
    pub fn step(&self) -> &Step {
        &self.runner.step
    }

    /// Scores a `{"row", "session"}` and lists the feedback, both in the JSON of the host function `delegate`.
    pub fn score(&self, subject: &str) -> Result<String, Failure> {
        let step = self.step();
        // Each call draws other random numbers, as each row of a run does.
        let slot = Slot { row: self.calls.fetch_add(1, Relaxed), repeat: 0 };
        let Some(arguments) = select(subject, &step.plan, &self.runner.condition)? else { return Ok("[]".into()) };
        let mut call: Call = if step.isolation == Isolation::Run {
            lock(&self.only_instance).score(&self.runner, self.attempt, slot, &arguments.borrow())
        } else if step.is_pure() {
            let (mut instance, calls) = lock(&self.idle).pop().unwrap_or_default();
            let call = instance.score(&self.runner, self.attempt, slot, &arguments.borrow());
            if calls + 1 < CALLS_PER_INSTANCE {
                lock(&self.idle).push((instance, calls + 1));
            }
            call
        } else {
            let runtime = scorebox_http::runtime();
            let runtime =
                runtime.map_err(|cause| Failure::new(scorebox_model::code::SCORER_ERROR, cause.to_string()))?;
            runtime.block_on(self.runner.score(arguments, self.attempt, slot, &self.turns))
        };
        // The caller may well log it.
        crate::trust::redact_call(&mut call);
        match &call.result {
            scorebox_store::CallResult::Failed(failure) => Err(Failure::clone(failure)),
            _ => Ok(reply(&BuiltinUse { source: step.name.clone(), ..BuiltinUse::default() }, call.feedback())),
        }
    }
}
