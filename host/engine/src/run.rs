//! Starting a run.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use scorebox_analysis::{check_gates, gates_need};
use scorebox_broker::{Broker, Price, SetupError};
use scorebox_data::Origin;
use scorebox_model::Object;
use scorebox_model::text::did_you_mean;
use scorebox_store::{LeftOut, MAX_REPEAT, MAX_SLICE_TAGS, Manifest, MaxErrors, Run, Writer};
use serde::{Deserialize, Serialize};

use crate::finish::Job;
use crate::resolve::Resolver;
use crate::runner::{Backend, Program, Runner};
use crate::scoring::{Pace, Runners};
use crate::source::Source;
use crate::{Engine, Finished, Suite, trust};

const DEFAULT_CONCURRENCY: usize = 16;
const MAX_THREADS_OR_CALLS: usize = 4096;
/// Idle workers spin, so that thousands of them take minutes over one row.
const MAX_THREADS_PER_CORE: usize = 4;

/// What a program that embeds the engine brings to a run.
#[derive(Default)]
pub struct Caller {
    /// The rows. The suite's `data` is then only their name.
    pub data: Option<Origin>,
    /// Its own scorers and adapters, by the source that their specs give.
    pub programs: HashMap<String, Arc<dyn Program>>,
    /// It ends the MLflow run that `MLFLOW_RUN_ID` names by itself.
    pub owns_mlflow_run: bool,
}

/// The settings that only the engine reads. The manifest keeps them for `resume`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub concurrency: Option<usize>,
    pub no_cache: bool,
    pub max_calls: Option<u64>,
    pub max_tokens: Option<u64>,
    pub rate_limit: Option<f64>,
    pub prices: IndexMap<String, Price>,
    pub no_mlflow: bool,
    pub experiment: Option<String>,
    pub mlflow_rows: Option<scorebox_mlflow::RowChoice>,
    /// The manifest's adapter is that of the run whose predictions these are, and is never called.
    pub has_copied_predictions: bool,
}

impl Settings {
    pub fn of(suite: &Suite) -> Result<Self> {
        ensure!(suite.rate_limit.is_none_or(|rate| rate > 0.0), "`rate_limit` must be above 0 calls a second");
        Ok(Self {
            concurrency: suite.concurrency,
            no_cache: suite.cache == Some(false),
            max_calls: suite.max_calls,
            max_tokens: suite.max_tokens,
            rate_limit: suite.rate_limit,
            prices: suite.prices.clone(),
            no_mlflow: suite.mlflow == Some(false),
            experiment: suite.experiment.clone(),
            mlflow_rows: suite
                .mlflow_rows
                .as_deref()
                .map(str::parse)
                .transpose()
                .map_err(|cause| anyhow!("`mlflow_rows`: {cause}"))?,
            has_copied_predictions: false,
        })
    }

    pub fn to_object(&self) -> Result<Object> {
        Ok(serde_json::from_value(serde_json::to_value(self)?)?)
    }

    pub fn pace(&self, jobs: Option<usize>, retry_errors: bool) -> Result<Pace> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let jobs = jobs.unwrap_or(cores);
        let concurrency = self.concurrency.unwrap_or(DEFAULT_CONCURRENCY);
        for (name, value) in [("jobs", jobs), ("concurrency", concurrency)] {
            ensure!((1..=MAX_THREADS_OR_CALLS).contains(&value), "`{name}` must be from 1 to {MAX_THREADS_OR_CALLS}");
        }
        Ok(Pace { jobs: jobs.min(cores * MAX_THREADS_PER_CORE), concurrency, retry_errors })
    }

    pub fn broker(&self, engine: &Engine, pace: Pace) -> Broker {
        Broker::new(scorebox_broker::Settings {
            environment: engine.setup.environment.clone(),
            cache_dir: (!self.no_cache).then(|| engine.setup.cache_dir.clone()),
            concurrency: pace.concurrency,
            rate_limit: self.rate_limit,
            max_calls: self.max_calls,
            max_tokens: self.max_tokens,
            prices: self.prices.clone(),
            notify: engine.monitor.notify.clone(),
        })
    }
}

impl Engine {
    /// Gives `runner` its line to the broker, if it calls out. The inner error is about its settings or credentials.
    pub(crate) fn connect(&self, broker: &Broker, runner: &mut Runner) -> Result<Result<(), SetupError>> {
        if !runner.step.access.calls_out() {
            return Ok(Ok(()));
        }
        Ok(self
            .runtime()?
            .block_on(async { runner.client.insert(broker.connect(&runner.step.access)?).sign_in().await }))
    }

    /// Runs `suite`. An error means that it was refused, or that its data turned out to be malformed.
    pub fn run(&self, suite: &Suite, caller: Caller) -> Result<Finished> {
        let mut settings = Settings::of(suite)?;
        let pace = settings.pace(suite.jobs, false)?;
        let baseline = self.find_baseline(suite)?;
        let mut manifest = self.start_manifest(suite, baseline.as_ref())?;
        let (mut source, dataset) = Source::open(self, suite, caller.data)?;
        manifest.dataset = dataset;

        let resolver = Resolver { programs: caller.programs, pins_plugins: true, ..Resolver::new(self, suite) };
        let mut adapter = None;
        if let Some(mut spec) = suite.predict.clone() {
            manifest.prompt = self.settle_prompt(&mut spec)?;
            adapter = Some(resolver.adapter(&spec)?);
        }
        let scorers = resolver.scorers()?;
        manifest.predict = adapter.as_ref().map(|runner| runner.step.clone());
        manifest.scorers = scorers.iter().map(|runner| runner.step.clone()).collect();
        if let Some(earlier) = source.predicted.as_ref().map(Run::manifest) {
            ensure!(
                suite.repeat.is_none_or(|repeat| repeat == earlier.repeat),
                "run {} has {} predictions a row; leave out --repeat",
                earlier.id,
                earlier.repeat
            );
            (manifest.predict, manifest.prompt, manifest.repeat) =
                (earlier.predict.clone(), earlier.prompt.clone(), earlier.repeat);
            settings.has_copied_predictions = true;
        }
        check_choices(suite, &manifest, adapter.is_some())?;
        check_gates(&mut manifest)?;
        ensure!(manifest.slices.len() <= MAX_SLICE_TAGS, "a run is sliced by at most {MAX_SLICE_TAGS} tags");
        source.mapper.notes().iter().for_each(|note| self.monitor.note(note));
        source.demand(&manifest)?;

        let broker = settings.broker(self, pace);
        if let Some(adapter) = &mut adapter {
            self.connect(&broker, adapter)?.with_context(|| format!("cannot run `{}`", adapter.step.name))?;
        }
        let scorers = self.connect_scorers(&broker, scorers, &mut manifest, suite.skip_unavailable)?;
        let runners = Runners { adapter, scorers };
        let tracker = self.tracker(&settings, &manifest)?;
        manifest.settings = settings.to_object()?;
        ensure!(!self.monitor.is_stopped(), "stopped before the run began");
        let writer = self.create_run(manifest, &runners)?;
        crate::spending::charge_to_run(&broker, &writer)?;
        if let Some(baseline) = &baseline {
            writer.keep_baseline(baseline)?;
        }
        let job = Job { writer, runners, pace, settings, tracker, owns_mlflow_run: caller.owns_mlflow_run };
        self.complete(job, Some(source))
    }

    pub(crate) fn start_manifest(&self, suite: &Suite, baseline: Option<&Run>) -> Result<Manifest> {
        let repeat = suite.repeat.unwrap_or(1);
        ensure!((1..=MAX_REPEAT).contains(&repeat), "`repeat` must be from 1 to {MAX_REPEAT}");
        ensure!(suite.name.as_deref() != Some("latest"), "`latest` already means the newest run; pick another name");
        Ok(Manifest {
            name: suite.name.clone(),
            git_commit: git_commit(&suite.folder),
            tags: suite.tags.clone(),
            answer: suite.answer.clone(),
            seed: suite.seed.unwrap_or(0),
            repeat,
            slices: suite
                .slices
                .iter()
                .map(|tag| tag.trim_start_matches("tags.").to_owned())
                .collect::<indexmap::IndexSet<_>>()
                .into_iter()
                .collect(),
            gates: suite.gates.clone(),
            max_errors: suite.max_errors.unwrap_or(MaxErrors::Rows(0)),
            baseline: baseline.map(|run| run.manifest().id.clone()),
            input_files: suite.input_files(),
            ..Manifest::starting_now()
        })
    }

    fn connect_scorers(
        &self,
        broker: &Broker,
        scorers: Vec<Runner>,
        manifest: &mut Manifest,
        skips: bool,
    ) -> Result<Vec<Arc<Runner>>> {
        let mut connected = Vec::new();
        for mut runner in scorers {
            let mut outcome = self.connect(broker, &mut runner)?;
            if let Some(client) = runner.client.as_ref().filter(|_| skips && outcome.is_ok()) {
                outcome = self.runtime()?.block_on(client.probe());
            }
            let name = runner.step.name.clone();
            match outcome {
                Ok(()) => connected.push(Arc::new(runner)),
                Err(cause) if !cause.is_unavailable() => bail!("cannot run `{name}`: {cause}"),
                Err(cause) if !skips => {
                    bail!("cannot run `{name}`: {cause}. To run the other scorers without it, add --skip-unavailable")
                }
                Err(cause) if gates_need(manifest, &runner.step) => {
                    bail!("cannot run `{name}`, which a gate needs: {cause}")
                }
                Err(cause) => manifest.left_out.push(LeftOut { name, reason: cause.to_string() }),
            }
        }
        manifest.scorers = connected.iter().map(|runner| runner.step.clone()).collect();
        Ok(connected)
    }

    /// Creates the folder, with the plugins' bytes in it and no secret.
    pub(crate) fn create_run(&self, manifest: Manifest, runners: &Runners) -> Result<Writer> {
        let backends =
            runners.adapter.iter().chain(runners.scorers.iter().map(Arc::as_ref)).map(|runner| &runner.backend);
        let files = backends.filter_map(|backend| match backend {
            Backend::Sandbox(file) => Some(file.as_ref()),
            Backend::Program(_) => None,
        });
        let shown = trust::without_secrets(manifest.clone());
        let plugins = trust::RunPlugins::new(files);
        if Path::new(&manifest.dataset.source).is_absolute() {
            trust::DatasetPermit::of(&self.setup.cache_dir, &manifest).issue();
        }
        Ok(self.store.create_with(shown, &plugins.for_folder(), |folder| {
            self.remember(folder, &manifest);
            if let Err(cause) = plugins.seal(&self.setup.cache_dir, &manifest.id, folder) {
                self.monitor.note(&format!("warning: this run cannot be resumed, as a script cannot be kept: {cause}"));
            }
        })?)
    }

    pub(crate) fn remember(&self, folder: &Path, whole: &Manifest) {
        if let Err(cause) = trust::remember(&self.setup.cache_dir, folder, whole) {
            self.monitor
                .note(&format!("warning: resuming this run will need --trust, as its grants cannot be kept: {cause}"));
        }
    }
}

/// Refuses flags that name nothing, as they would quietly change what is evaluated.
fn check_choices(suite: &Suite, manifest: &Manifest, predicts: bool) -> Result<()> {
    let names = || manifest.steps().map(|step| step.name.as_str());
    if let Some(unknown) = suite.only.iter().find(|only| !names().any(|name| name == *only)) {
        let specs = suite.scorers.iter().map(|spec| spec.name.as_ref().or(spec.entry.as_ref()).unwrap_or(&spec.source));
        bail!(
            "--only names `{unknown}`, which is not among the scorers{}",
            did_you_mean(unknown, specs.map(String::as_str))
        );
    }
    ensure!(predicts || !manifest.scorers.is_empty(), "there is nothing to run; add a scorer, as in `-s exact_match`");
    crate::grants::check_flags(suite, manifest)?;
    Ok(())
}

fn git_commit(folder: &Path) -> Option<String> {
    let folder = std::path::absolute(Path::new(".").join(folder)).ok()?;
    // Starting git takes a tenth of a small run, so look first.
    folder.ancestors().find(|ancestor| ancestor.join(".git").exists())?;
    let output = std::process::Command::new("git")
        .args(["rev-parse", "--verify", "--quiet", "HEAD"])
        .current_dir(folder)
        .output()
        .ok()?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned()).filter(|commit| !commit.is_empty())
}
