//! What outlives a single run: the folders, and the sandbox with its loaded plugins.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use scorebox_analysis::Summary;
use scorebox_sandbox::{Sandbox, SandboxSettings};
use scorebox_store::{Run, Store};
use scorebox_suite::RunRef;

use crate::backend::{Confined, Plugins, Services};
use crate::error::Result;
use crate::monitor::Monitor;
use crate::setup::{Setup, learn_variables};

/// What every workflow is given.
pub struct Engine {
    /// The process's folders and variables.
    pub setup: Setup,
    /// The runs of the current project.
    pub store: Store,
    /// Whoever watches the work, and can stop it.
    pub monitor: Arc<Monitor>,
    plugins: OnceLock<Arc<Plugins>>,
    /// The scripts that run confined, so that their steps share processes.
    pub(crate) confined: Mutex<Vec<Weak<Confined>>>,
}

impl Engine {
    /// An engine that has touched nothing yet.
    pub fn new(setup: Setup, monitor: Monitor) -> Self {
        learn_variables(&setup.environment);
        let store = Store::new(setup.store_dir.clone());
        Self { setup, store, monitor: Arc::new(monitor), plugins: OnceLock::new(), confined: Mutex::default() }
    }

    /// Another engine on the same cache folder, which shares the sandbox and the plugins that are loaded in it.
    pub fn sibling(&self, setup: Setup, monitor: Monitor) -> Result<Self> {
        let sibling = Self::new(setup, monitor);
        let plugins = self.plugins()?;
        sibling.plugins.get_or_init(|| plugins.clone());
        Ok(sibling)
    }

    /// This engine on the runs in `store_dir`.
    pub(crate) fn with_store(&self, store_dir: PathBuf) -> Result<Self> {
        let sibling = self.sibling(Setup { store_dir, ..self.setup.clone() }, Monitor::new(|_| ()))?;
        Ok(Self { monitor: self.monitor.clone(), ..sibling })
    }

    /// The client for the server that `MLFLOW_TRACKING_URI` names.
    pub fn mlflow(&self) -> Result<scorebox_mlflow::Client> {
        Ok(scorebox_mlflow::Client::required(&self.setup.environment)?.stopped_by(self.monitor.stop.clone()))
    }

    /// Opens a run. One of MLflow's is first fetched into a local folder.
    pub fn find_run(&self, reference: &RunRef) -> Result<Run> {
        Ok(match reference {
            RunRef::Local(text) => self.store.find(text)?,
            RunRef::Mlflow(id) => self.mlflow()?.import_run(id, &self.store)?,
        })
    }

    /// The metrics and gates of `run`.
    pub fn summarize(&self, run: &Run) -> Result<Summary> {
        let mut summary = scorebox_analysis::summarize(run, run.baseline().as_ref())?;
        summary.mlflow_run_id = scorebox_mlflow::logged_run_id(run);
        Ok(summary)
    }

    /// How to build a script, or to install its packages.
    pub(crate) fn toolchain_options(&self, offline: bool) -> scorebox_toolchain::Options {
        let notify = self.monitor.notify.clone();
        scorebox_toolchain::Options {
            cache_dir: self.setup.cache_dir.clone(),
            include: Vec::new(),
            offline,
            notify: Box::new(move |message| notify(message)),
        }
    }

    pub(crate) fn services(&self, offline: bool) -> anyhow::Result<Arc<Services>> {
        Ok(Arc::new(Services::new(self.plugins()?.clone(), self.toolchain_options(offline))))
    }

    pub(crate) fn plugins(&self) -> anyhow::Result<&Arc<Plugins>> {
        if let Some(plugins) = self.plugins.get() {
            return Ok(plugins);
        }
        let Setup { cache_dir, compiler, .. } = self.setup.clone();
        let sandbox =
            Sandbox::new(SandboxSettings { cache_dir, compiler, carried_code: scorebox_toolchain::carried_code })?;
        Ok(self.plugins.get_or_init(|| Arc::new(Plugins::new(sandbox))))
    }
}
