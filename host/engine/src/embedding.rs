//! What a program that embeds the engine needs besides whole runs.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use scorebox_model::{BuiltinUse, Failure, Kind, Scope, Step};
use scorebox_store::{Call, Slot};
use tokio::sync::Semaphore;

use crate::monitor::lock;
use crate::resolve::Resolver;
use crate::run::Settings;
use crate::runner::{Attempt, Backend, ReusedInstance, Runner, reply, select};
use crate::{Caller, Engine, Monitor, Setup, Suite};

/// As in a run, so that what a plugin leaks does not add up.
const CALLS_PER_INSTANCE: u32 = 1024;

/// A scorer that is called row by row, outside any run.
pub struct Scorer {
    engine: Arc<Engine>,
    runner: Arc<Runner>,
    attempt: Attempt,
    turns: Semaphore,
    calls: AtomicU32,
    /// Instances that are not in use, each with its number of calls.
    idle: Mutex<Vec<(ReusedInstance, u32)>>,
}

impl Engine {
    /// Another engine on the same cache folder, which shares the sandbox and the plugins that are loaded in it.
    pub fn sibling(&self, setup: Setup, monitor: Monitor) -> Result<Self> {
        let sibling = Self::new(setup, monitor);
        let plugins = self.plugins()?;
        sibling.plugins.get_or_init(|| plugins.clone());
        Ok(sibling)
    }

    /// The scorers of `suite`, with its grants, limits and budgets.
    pub fn scorers(self: Arc<Self>, suite: &Suite) -> Result<Vec<Scorer>> {
        let settings = Settings::of(suite)?;
        let pace = settings.pace(suite.jobs, false)?;
        let broker = settings.broker(&self, pace);
        let start_ms = chrono::Utc::now().timestamp_millis();
        let attempt = Attempt { seed: suite.seed.unwrap_or(0), start_ms, ..Attempt::default() };
        let ready = |mut runner: Runner| {
            self.connect(&broker, &mut runner)?.with_context(|| format!("cannot run `{}`", runner.step.name))?;
            let (runner, turns) = (Arc::new(runner), Semaphore::new(pace.concurrency));
            Ok(Scorer {
                engine: self.clone(),
                runner,
                attempt,
                turns,
                calls: AtomicU32::new(0),
                idle: Mutex::default(),
            })
        };
        Resolver::new(&self, suite).scorers()?.into_iter().map(ready).collect()
    }

    /// Checks that `suite` can score parts of a dataset apart, and gives the source and bytes of each of its plugins,
    /// which are then compiled. Processes that share a cache take turns, so that only the first compiles.
    pub fn plugins_for_parts(&self, suite: &Suite, caller: Caller) -> Result<Vec<(String, Vec<u8>)>> {
        scorebox_store::private::create_dir_all(&self.setup.cache_dir)?;
        let turn = fs_err::File::create(self.setup.cache_dir.join("parts.lock"))?.into_file();
        turn.lock()?;
        let resolver = Resolver { programs: caller.programs, ..Resolver::new(self, suite) };
        let mut plugins = Vec::new();
        let scorers = suite.scorers.iter().map(|spec| (spec, Kind::Scorer));
        for (spec, kind) in scorers.chain(suite.predict.iter().map(|spec| (spec, Kind::Adapter))) {
            let offer = resolver.offer(spec, kind)?;
            let runners = if kind == Kind::Scorer { resolver.steps(spec, &offer, kind)? } else { Vec::new() };
            if let Some(runner) = runners.iter().find(|runner| runner.step.plan.scope == Scope::Session) {
                bail!("partitions would split the conversations that `{}` scores; run it locally", runner.step.name);
            }
            if let (Backend::Sandbox(file), false) = (&offer.backend, offer.is_builtin) {
                plugins.push((spec.source.clone(), file.parts().concat()));
            }
        }
        Ok(plugins)
    }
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
        let mut call: Call = if step.is_pure() {
            let (mut instance, calls) = lock(&self.idle).pop().unwrap_or_default();
            let call = instance.score(&self.runner, self.attempt, slot, &arguments.borrow());
            if calls + 1 < CALLS_PER_INSTANCE {
                lock(&self.idle).push((instance, calls + 1));
            }
            call
        } else {
            let runtime = self.engine.runtime();
            let runtime =
                runtime.map_err(|cause| Failure::new(scorebox_model::code::SCORER_ERROR, cause.to_string()))?;
            runtime.block_on(self.runner.clone().score(arguments, self.attempt, slot, &self.turns))
        };
        // The caller may well log it.
        crate::trust::redact_call(&mut call);
        match &call.result {
            scorebox_store::CallResult::Failed(failure) => Err(Failure::clone(failure)),
            _ => Ok(reply(&BuiltinUse { source: step.name.clone(), ..BuiltinUse::default() }, call.feedback())),
        }
    }
}
