//! The plan for going on with a stored run.

use std::sync::Arc;

use anyhow::{Result, ensure};
use scorebox_broker::Broker;
use scorebox_model::{RunSettings, Spending, Step, spelled};
use scorebox_store::{Manifest, Run, Status};
use scorebox_suite::LimitSettings;

use super::connect::{broker, connect, tracker};
use super::from_request::Caller;
use super::pace::Pace;
use super::run_plan::{RunPlan, Runners};
use super::source::Source;
use super::stored::{check_programs, resumed_runner};
use crate::engine::Engine;
use crate::trust;

/// What may differ when a run is resumed.
#[derive(Clone, Default)]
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

impl Resumption {
    /// `manifest` with these limits and caps, which later resumptions keep.
    fn applied_to(&self, manifest: Manifest) -> Manifest {
        let with_limits = |step: Step| Step { limits: self.limits.over(step.limits), ..step };
        let settings = manifest.settings;
        Manifest {
            predict: manifest.predict.map(with_limits),
            user: manifest.user.map(with_limits),
            scorers: manifest.scorers.into_iter().map(with_limits).collect(),
            settings: RunSettings {
                concurrency: self.concurrency.or(settings.concurrency),
                max_calls: self.max_calls.or(settings.max_calls),
                max_tokens: self.max_tokens.or(settings.max_tokens),
                ..settings
            },
            ..manifest
        }
    }
}

/// The runs of a matrix call out through one `shared` broker.
pub fn from_folder(
    engine: &Engine,
    run: &Run,
    resumption: &Resumption,
    caller: &Caller,
    shared: Option<Broker>,
) -> Result<RunPlan> {
    let stored = run.manifest();
    ensure!(
        stored.status != Status::Failed,
        "run {} failed, so start a new one after mending this: {}",
        stored.id,
        stored.error.as_deref().unwrap_or("its data")
    );
    let manifest = resumption.applied_to(trust::recall(&engine.setup.cache_dir, run, resumption.trust)?);
    trust::learn_keys_of_steps(&manifest, &engine.setup.environment);
    let pace = Pace { retry_errors: resumption.retry_errors, ..Pace::new(resumption.jobs, &manifest.settings)? };

    check_programs(&manifest, caller)?;
    let broker = shared.unwrap_or_else(|| broker(engine, &manifest.settings, pace));
    let ready = |step: &Step| connect(&broker, resumed_runner(engine, run, step, caller)?);
    let if_it_predicts = |step: &Option<Step>| {
        step.as_ref().filter(|_| !manifest.settings.has_copied_predictions).map(ready).transpose()
    };
    let (adapter, user) = (if_it_predicts(&manifest.predict)?, if_it_predicts(&manifest.user)?);
    let scorers = manifest.scorers.iter().map(|step| ready(step).map(Arc::new)).collect::<Result<_>>()?;
    let source = match stored.dataset.rows {
        Some(_) => None,
        None => Some(Source::reopen(engine, run, resumption.trust)?),
    };
    ensure!(
        resumption.trust || !run.has_changed_rules()?,
        "{} was edited or damaged after it was written: its scorers, gates or settings have changed. Restore it from \
         a copy, or add {option} to go on with them",
        run.folder().join("manifest.json").display(),
        option = spelled!("--trust", "trust=True")
    );
    Ok(RunPlan {
        tracker: if resumption.no_mlflow { None } else { tracker(engine, &manifest)? },
        manifest,
        runners: Runners { adapter, scorers, user },
        pace,
        source,
        baseline: None,
        broker: Some(broker),
        spent_elsewhere: Spending::default(),
        leaves_mlflow_run_open: caller.owns_mlflow_run,
    })
}
