//! Turns a suite into a run. The command line and the Python package both call this.
//!
//! [`Engine::run`] resolves each [`Spec`] of a [`Suite`] into a step, opens the data, fills a run folder and returns
//! what it [`Finished`] with. A [`Monitor`] shows the progress and can stop it; [`Engine::resume`] goes on from there.

mod conformance;
mod embedding;
mod finish;
mod grants;
mod input_files;
mod inspect;
mod merge;
mod monitor;
mod optimize;
mod plugins;
mod prompt;
mod reading;
mod refusal;
mod remote;
mod resolve;
mod resume;
mod run;
mod runner;
mod scoring;
mod settings;
mod setup;
mod source;
mod spec;
mod spending;
mod suite;
mod trust;
mod verify;

use std::sync::{Arc, OnceLock};

use anyhow::Result;
pub use conformance::{Check, Peak, TestReport};
pub use embedding::Scorer;
pub use finish::Finished;
pub use grants::Allowance;
pub use inspect::{EntryReport, PluginReport};
pub use monitor::{Meter, Monitor, Reading};
pub use optimize::{Gain, Goal, Optimization, Trial};
use plugins::Plugins;
pub use prompt::Prompt;
pub use remote::Update;
pub use resume::Resumption;
pub use run::Caller;
pub use runner::{Exchanged, Program, ProgramCall};
use scorebox_sandbox::Sandbox;
use scorebox_store::Store;
pub use setup::Setup;
pub use spec::{LimitSettings, Size, Spec, Timeout};
pub use suite::Suite;
pub use trust::learn_keys_in;
pub use verify::{Difference, Verification};

/// The stack of every thread that calls a plugin. Overflowing it would end the process, not the call.
const STACK_BYTES: usize = 8 << 20;

/// Runs suites and reads runs.
pub struct Engine {
    /// Its folders and variables.
    pub setup: Setup,
    /// Where its runs are.
    pub store: Store,
    /// Who is watching.
    pub monitor: Arc<Monitor>,
    plugins: OnceLock<Arc<Plugins>>,
    runtime: OnceLock<tokio::runtime::Runtime>,
}

impl Engine {
    /// An engine that has touched nothing yet.
    pub fn new(setup: Setup, monitor: Monitor) -> Self {
        trust::learn_variables(&setup.environment);
        let store = Store::new(setup.store_dir.clone());
        Self { setup, store, monitor: Arc::new(monitor), plugins: OnceLock::new(), runtime: OnceLock::new() }
    }

    /// The client for the server that `MLFLOW_TRACKING_URI` names.
    pub fn mlflow(&self) -> Result<scorebox_mlflow::Client> {
        Ok(scorebox_mlflow::Client::required(&self.setup.environment)?.stopped_by(self.monitor.stop.clone()))
    }

    fn plugins(&self) -> Result<&Arc<Plugins>> {
        get_or_try(&self.plugins, || {
            let Setup { cache_dir, compiler, .. } = self.setup.clone();
            Ok(Arc::new(Plugins::new(Sandbox::new(scorebox_sandbox::Settings { cache_dir, compiler })?)))
        })
    }

    /// Where calls to models, servers and programs run. A run of pure scorers never starts it.
    fn runtime(&self) -> Result<&tokio::runtime::Runtime> {
        get_or_try(&self.runtime, || {
            Ok(tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build()?)
        })
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // After a stop, a call may still be running. Nobody is waiting for its result.
        self.runtime.take().into_iter().for_each(tokio::runtime::Runtime::shutdown_background);
    }
}

fn get_or_try<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
