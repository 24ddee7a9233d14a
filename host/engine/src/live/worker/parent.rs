//! Hands the sandbox's scorers to a worker process, and replaces that when it dies.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use scorebox_model::{Access, Arguments, Failure, Feedback, Step, code};
use scorebox_store::CallResult;
use tempfile::TempDir;

use super::messages::{Briefing, Order, ScorerBriefing};
use super::process::{Done, Launch, Process};
use crate::backend::{AppReply, Backend, Invocation, Outlet, PluginFile, Runner, builtin_entries, refusal};
use crate::engine::Engine;
use crate::live::job::Lane;
use crate::monitor::lock;

/// The parts of the cache with plugins' machine code and the language runtimes. Others hold keys and replies.
const CACHED_CODE: [&str; 2] = [scorebox_sandbox::CACHE_FOLDER, scorebox_toolchain::CACHE_FOLDER];

pub struct Worker {
    launch: Arc<Launch>,
    process: Mutex<Arc<Process>>,
    scratch: TempDir,
}

impl Worker {
    /// Starts one for those of `runners` that are in the sandbox, if any are. Their calls then go to it.
    pub fn take_over(engine: &Engine, command: &[OsString], runners: &mut [Runner]) -> Result<Option<Arc<Self>>> {
        let sandboxed = || runners.iter().filter(|runner| runner.backend.outside().is_some());
        if sandboxed().next().is_none() {
            return Ok(None);
        }
        scorebox_confine::check_available().map_err(|cause| {
            anyhow!("plugins run in a confined process, but {cause}. To rely on the sandbox alone, add --no-worker")
        })?;
        // A plugin may delegate to any of them, and the worker cannot add to the cache.
        if sandboxed().any(|runner| builtin_entries().all(|(name, _)| name != runner.step.source)) {
            engine.plugins()?.all_builtins()?;
        }
        let scratch = tempfile::Builder::new().prefix("scorebox-worker-").tempdir()?;
        let launch = Arc::new(launch(engine, command, runners, scratch.path().to_owned())?);
        let start = || -> Result<Process> {
            let (process, ready) = Process::start(&launch, scratch.path())?;
            ready.blocking_recv().context("it ended at once")?.map_err(refusal)?;
            Ok(process)
        };
        let process = Mutex::new(Arc::new(start().context("cannot start the worker process")?));
        let worker = Arc::new(Self { launch, process, scratch });
        for (scorer, runner) in runners.iter_mut().enumerate() {
            if runner.backend.outside().is_some() {
                runner.backend = Arc::new(InWorker { worker: worker.clone(), scorer });
            }
        }
        Ok(Some(worker))
    }

    /// The calls of pure scorers, lane after lane. They are ordered at once.
    pub fn score(&self, lanes: Vec<Lane>) -> impl Future<Output = Done> + use<> {
        self.order(&Order::Pure(lanes), None)
    }

    fn order(&self, order: &Order, outlet: Option<Arc<dyn Outlet>>) -> impl Future<Output = Done> + use<> {
        let finished = self.living_process().map(|process| process.send(order, outlet));
        async { finished?.await.map_err(|_| Failure::new(code::TRAP, "the worker process died during this call"))? }
    }

    fn living_process(&self) -> Result<Arc<Process>, Failure> {
        let mut process = lock(&self.process);
        if process.has_ended() {
            let cannot_start = |cause| Failure::new(code::TRAP, format!("cannot replace the worker process: {cause}"));
            // After days, the system may have cleaned it away.
            scorebox_store::private::create_dir_all(self.scratch.path()).map_err(cannot_start)?;
            *process = Arc::new(Process::start(&self.launch, self.scratch.path()).map_err(cannot_start)?.0);
        }
        Ok(process.clone())
    }
}

fn launch(engine: &Engine, command: &[OsString], runners: &[Runner], scratch: PathBuf) -> Result<Launch> {
    let cache_dir = engine.setup.cache_dir.clone();
    let mut readable: Vec<PathBuf> = CACHED_CODE.iter().map(|name| cache_dir.join(name)).collect();
    // With it, wasmtime makes a new instance three times as fast. The worker opens this path itself.
    readable.push("/proc/self/pagemap".into());
    let mut plugins: Vec<PluginFile> = Vec::new();
    let mut scorers = Vec::new();
    let mut surroundings = Vec::new();
    for Runner { step, backend, .. } in runners {
        let Some((file, outside)) = backend.plugin().zip(backend.outside()) else {
            scorers.push(None);
            surroundings.push(None);
            continue;
        };
        check_holds_no_keys(step)?;
        readable.extend(step.access.read.values().cloned());
        let plugin = plugins.iter().position(|known| known.digest == file.digest).unwrap_or_else(|| {
            plugins.push(file.clone());
            plugins.len() - 1
        });
        let seen = outside.seen_with(&step.access);
        let access = Access { read: step.access.read.clone(), env: step.access.env.clone(), ..Access::default() };
        // Its source may be a signed address.
        let step = Step { access, source: String::new(), ..step.clone() };
        scorers.push(Some(ScorerBriefing {
            step,
            plugin,
            variables: seen.variables(),
            folder: outside.folder.clone(),
        }));
        surroundings.push(Some(seen));
    }
    let briefing = serde_json::to_vec(&Briefing { cache_dir, readable, scratch, plugins: plugins.len(), scorers })?;
    Ok(Launch { command: command.to_vec(), briefing, plugins, surroundings, notify: engine.monitor.notify.clone() })
}

/// The sandbox hides such a file from a guest, but the worker process could read it.
fn check_holds_no_keys(step: &Step) -> Result<()> {
    let Ok(keys) = fs_err::canonicalize(".env") else { return Ok(()) };
    for (name, folder) in &step.access.read {
        ensure!(
            !keys.starts_with(folder),
            "`{}` may read the folder `{name}`, which holds .env; put what it reads into a folder of its own",
            step.name
        );
    }
    Ok(())
}

/// A scorer in the worker, for its calls that may go out.
struct InWorker {
    worker: Arc<Worker>,
    scorer: usize,
}

#[async_trait]
impl Backend for InWorker {
    async fn score(&self, call: &Invocation<'_>, arguments: &Arguments<'_>) -> Result<Vec<Feedback>, Failure> {
        let order = Order::Connected { scorer: self.scorer, entropy: call.entropy, arguments: arguments.into() };
        match self.worker.order(&order, call.outlet.clone()).await?.pop().map(|call| call.result) {
            Some(CallResult::Feedback(feedback)) => Ok(feedback),
            Some(CallResult::Failed(failure)) => Err(*failure),
            Some(CallResult::LaterTurn) | None => Err(Failure::new(code::TRAP, "the worker process lost a result")),
        }
    }

    async fn predict(&self, _call: &Invocation<'_>, _arguments: &Arguments<'_>) -> (AppReply, Duration) {
        (Err(only_scores()).into(), Duration::ZERO)
    }

    async fn aggregate(&self, _call: &Invocation<'_>, _name: &str, _values: &[f64]) -> Result<f64, Failure> {
        Err(only_scores())
    }
}

fn only_scores() -> Failure {
    Failure::new(code::SCORER_ERROR, "the worker process only scores rows")
}
