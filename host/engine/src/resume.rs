//! Going on with a stored run.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use scorebox_model::Step;
use scorebox_store::{Run, Status, Writer};

use crate::finish::Job;
use crate::resolve::Resolver;
use crate::run::Settings;
use crate::runner::{Backend, Runner};
use crate::scoring::Runners;
use crate::source::Source;
use crate::trust::DatasetPermit;
use crate::{Engine, Finished, LimitSettings, Suite, trust};

/// What may differ when a run is resumed.
#[derive(Default)]
pub struct Resumption {
    /// Also repeat the calls that ended in an error.
    pub retry_errors: bool,
    /// Act on the manifest's grants, commands, limits and dataset although this user's cache does not know the run.
    pub trust: bool,
    /// New limits for every step.
    pub limits: LimitSettings,
    /// Threads for scoring.
    pub jobs: Option<usize>,
    /// Calls in flight.
    pub concurrency: Option<usize>,
    /// A new cap on the run's model calls.
    pub max_calls: Option<u64>,
    /// A new cap on the run's tokens.
    pub max_tokens: Option<u64>,
    /// Do not upload.
    pub no_mlflow: bool,
}

impl Engine {
    /// Makes the calls that `run` lacks.
    pub fn resume(&self, run: &Run, resumption: &Resumption) -> Result<Finished> {
        let mut writer = Writer::reopen(run)?;
        let run = writer.run().clone();
        let stored = run.manifest();
        if stored.status == Status::Failed {
            bail!(
                "run {} failed, so start a new one after mending this: {}",
                stored.id,
                stored.error.as_deref().unwrap_or("its data")
            );
        }
        let recalled = trust::recall(&self.setup.cache_dir, &run, resumption.trust)?;
        trust::learn_keys_of_steps(&recalled, &self.setup.environment);
        let mut trusted = recalled.clone();
        for step in trusted.predict.iter_mut().chain(&mut trusted.scorers) {
            step.limits = resumption.limits.over(step.limits);
        }
        let mut settings: Settings = serde_json::from_value(trusted.settings.clone().into())?;
        settings.concurrency = resumption.concurrency.or(settings.concurrency);
        settings.max_calls = resumption.max_calls.or(settings.max_calls);
        settings.max_tokens = resumption.max_tokens.or(settings.max_tokens);
        trusted.settings = settings.to_object()?;
        settings.no_mlflow |= resumption.no_mlflow;
        let pace = settings.pace(resumption.jobs, resumption.retry_errors)?;

        let broker = settings.broker(self, pace);
        crate::spending::charge_to_run(&broker, &writer)?;
        let ready = |step: &Step| -> Result<Runner> {
            let mut runner = self.stored_runner(&run, step)?;
            self.connect(&broker, &mut runner)?.with_context(|| format!("cannot run `{}`", step.name))?;
            Ok(runner)
        };
        let runners = Runners {
            adapter: trusted.predict.as_ref().filter(|_| !settings.has_copied_predictions).map(ready).transpose()?,
            scorers: trusted.scorers.iter().map(|step| ready(step).map(Arc::new)).collect::<Result<_>>()?,
        };
        let source = stored.dataset.rows.is_none().then(|| self.read_on(&run, resumption.trust)).transpose()?;
        ensure!(
            resumption.trust || !run.has_changed_rules()?,
            "{} was edited or damaged after it was written: its scorers, gates or settings have changed. Restore it \
             from a copy, or add --trust to go on with them",
            run.folder().join("manifest.json").display()
        );
        let tracker = self.tracker(&settings, &trusted)?;
        if trusted != recalled {
            self.remember(run.folder(), &trusted);
        }

        let shown = trust::without_secrets(trusted);
        writer.update(|manifest| {
            (manifest.predict, manifest.scorers, manifest.settings) = (shown.predict, shown.scorers, shown.settings);
            manifest.status = Status::Running;
        })?;
        self.complete(Job { writer, runners, pace, settings, tracker, owns_mlflow_run: false }, source)
    }

    /// The rest of the dataset of `run`. A folder from elsewhere could name any of the user's files.
    fn read_on(&self, run: &Run, is_vouched_for: bool) -> Result<Source> {
        let manifest = run.manifest();
        let (id, path) = (&manifest.id, std::path::Path::new(&manifest.dataset.source));
        ensure!(
            path.is_absolute() && path.is_file() && manifest.dataset.shard.is_none(),
            "run {id} stopped before it had stored all of {}, which cannot be read on from there; run it again",
            path.display()
        );
        ensure!(
            is_vouched_for || DatasetPermit::of(&self.setup.cache_dir, manifest).is_issued(),
            "run {id} was not started with this cache folder, and would copy {} into its own folder. If that is its \
             dataset, add --trust",
            path.display()
        );
        Source::reopen(run)
    }

    /// `step` on the plugin bytes that `run` keeps, or on its program. The caller answers for its privileges.
    pub(crate) fn stored_runner(&self, run: &Run, step: &Step) -> Result<Runner> {
        let step = &trust::restore_step(&self.setup.cache_dir, run, step).unwrap_or_else(|| step.clone());
        let backend = match &step.digest {
            Some(digest) => {
                let compiling = || self.monitor.note(&format!("Compiling {}, which happens once", step.source));
                let bytes = trust::plugin_bytes(&self.setup.cache_dir, run, step, digest)?;
                Backend::Sandbox(self.plugins()?.load(bytes, &step.limits, compiling)?)
            }
            None => {
                let Some((program, _)) = Resolver::new(self, &Suite::default()).program(&step.source, &step.config)?
                else {
                    bail!(
                        "`{}` ran inside the program that started run {}; run that program again",
                        step.name,
                        run.manifest().id
                    );
                };
                Backend::Program(program)
            }
        };
        Runner::new(step.clone(), backend, self.plugins()?.clone())
    }
}
