//! Finds the native Python, and the packages, on which a script loads.

use std::path::Path;
use std::sync::{Arc, Weak};

use anyhow::{Context, Result, anyhow};
use scorebox_model::{Access, Failure, Limits};
use scorebox_toolchain::{NativePython, Packages};

use crate::backend::{Confined, Interpreter, NEEDS_MLFLOW, NEEDS_PACKAGE, Outside, PluginFile, refusal};
use crate::engine::Engine;
use crate::error::Error;
use crate::monitor::lock;

/// A native library takes more than the sandbox's default just to be imported.
pub const CONFINED_MEMORY_BYTES: u64 = 2 << 30;

/// What is outside the plugin that a run names as `source`, whose file would be at `path`.
pub fn outside(engine: &Engine, target: String, path: &Path) -> Arc<Outside> {
    let script = path.canonicalize().ok().filter(|path| scorebox_toolchain::is_source(path));
    let folder = script.and_then(|path| if path.is_dir() { Some(path) } else { path.parent().map(Path::to_owned) });
    Arc::new(Outside { environment: engine.setup.environment.clone(), target, folder, relay: None })
}

/// A script that is to run confined. The caller answers for its leave to.
pub struct Confining<'a> {
    pub engine: &'a Engine,
    pub file: &'a Arc<PluginFile>,
    pub outside: &'a Arc<Outside>,
    /// What it may read while it is imported.
    pub access: &'a Access,
    pub limits: Limits,
    pub offline: bool,
}

impl Confining<'_> {
    /// Whether any of `modules` could be had natively.
    pub fn can_supply(&self, modules: &[&String]) -> Result<bool> {
        let can_confine = scorebox_confine::check_available().is_ok();
        for packages in self.choices()? {
            // Nothing is installed only to be refused.
            if !can_confine && packages != Packages::Installed {
                return Ok(true);
            }
            let python = match self.prepare(&packages, false) {
                Err(_) if packages == Packages::Installed => continue,
                prepared => prepared?,
            };
            let comes_on_demand = |module: &str| module == "mlflow" && packages != Packages::Installed;
            if modules.iter().any(|module| python.has(module) || comes_on_demand(module)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Starts it on the first choice of packages that has what it uses.
    pub fn start(&self) -> Result<Arc<Confined>> {
        scorebox_confine::check_available().map_err(|cause| {
            anyhow!(
                "this system cannot confine a native process: {cause}. If the file is yours, run it unsandboxed with \
                 python(call=\"MODULE:scorers\")"
            )
        })?;
        let mut running = lock(&self.engine.confined);
        running.retain(|confined| confined.strong_count() > 0);
        if let Some(confined) = running.iter().filter_map(Weak::upgrade).find(|confined| self.is_served_by(confined)) {
            return Ok(confined);
        }
        let confined = Arc::new(self.start_on_best()?);
        running.push(Arc::downgrade(&confined));
        Ok(confined)
    }

    fn is_served_by(&self, confined: &Confined) -> bool {
        confined.file.digest == self.file.digest && confined.was_started_with(self.outside, self.access)
    }

    fn start_on_best(&self) -> Result<Confined> {
        let choices = self.choices()?;
        let mut outcome = Err(anyhow!("it has no Python to run on"));
        for packages in &choices {
            let (python, started) = self.start_on(packages)?;
            match started {
                Ok(confined) if !lacks(&confined, |package| package != "mlflow") => return Ok(confined),
                Ok(confined) => outcome = Ok(confined),
                Err(failure) if [NEEDS_PACKAGE, NEEDS_MLFLOW].contains(&failure.code.as_str()) => {
                    let place = match packages {
                        Packages::Declared(_) => String::new(),
                        _ => format!("install it for {}, or ", python.invoked_as.display()),
                    };
                    let fix = "list its package under `dependencies` in the file's `# /// script` block";
                    let message = format!("{}; {place}{fix}", failure.message);
                    outcome = outcome.or(Err(refusal(Failure { message, ..failure })));
                }
                Err(failure) => return Err(refusal(failure)),
            }
        }
        outcome
    }

    /// The stand-in for MLflow is tried first, as the real one takes seconds to import.
    fn start_on(&self, packages: &Packages) -> Result<(NativePython, Result<Confined, Failure>)> {
        let python = self.prepare(packages, false)?;
        let started = self.start_with(&python, false)?;
        let needs_mlflow = match &started {
            Ok(confined) => lacks(confined, |package| package == "mlflow"),
            Err(failure) => failure.code == NEEDS_MLFLOW,
        };
        if !needs_mlflow || (*packages == Packages::Installed && !python.has("mlflow")) {
            return Ok((python, started));
        }
        drop(started);
        let python = self.prepare(packages, true)?;
        let started = self.start_with(&python, true)?;
        Ok((python, started))
    }

    fn start_with(&self, python: &NativePython, uses_real_mlflow: bool) -> Result<Result<Confined, Failure>> {
        let Self { engine, file, outside, access, limits, .. } = *self;
        let interpreter = Interpreter { python: python.clone(), uses_real_mlflow };
        let services = engine.services(self.offline)?;
        let stop = &engine.monitor.stop;
        let started = Confined::start(file.clone(), interpreter, services, outside.clone(), access, limits, stop);
        anyhow::ensure!(!engine.monitor.is_stopped(), Error::stopped("while a script was loading its code"));
        Ok(started)
    }

    fn choices(&self) -> Result<Vec<Packages>> {
        Ok(Packages::for_script(&self.file.script().context("only a Python script can run confined")?))
    }

    fn prepare(&self, packages: &Packages, with_mlflow: bool) -> Result<NativePython> {
        let options = self.engine.toolchain_options(self.offline);
        Ok(NativePython::prepare(self.engine.setup.python.as_deref(), packages, with_mlflow, &options)?)
    }
}

fn lacks(confined: &Confined, is_meant: impl Fn(&str) -> bool) -> bool {
    confined.file.description.entries.iter().flat_map(|entry| &entry.lacks).any(|package| is_meant(package))
}
