//! The plan of a new run.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use scorebox_data::Origin;
use scorebox_model::text::did_you_mean;
use scorebox_model::{MaxErrors, RunSettings, Spending, spelled};
use scorebox_store::{Dataset, MAX_SLICE_TAGS, Manifest, Run, Status};
use scorebox_suite::{DataRef, RunRequest, SuiteFile};

use super::connect::{broker, connect, connect_scorers, tracker};
use super::grants::check_flags;
use super::pace::Pace;
use super::prompt::{read_prompt, with_prompt};
use super::resolve::Resolver;
use super::run_plan::{RunPlan, Runners};
use super::source::Source;
use crate::backend::{Program, Runner};
use crate::engine::Engine;

/// What a program that embeds the engine brings to a run.
#[derive(Default)]
pub struct Caller {
    /// The rows. The request's `data` is then only their name.
    pub data: Option<Origin>,
    /// Its own scorers and adapters, by the source that their specs give.
    pub programs: HashMap<String, Arc<dyn Program>>,
    /// It ends the MLflow run that `MLFLOW_RUN_ID` names by itself.
    pub owns_mlflow_run: bool,
    /// The rows are one partition of a dataset.
    pub is_part: bool,
}

pub fn from_request(engine: &Engine, request: &RunRequest, mut caller: Caller) -> Result<RunPlan> {
    ensure!(request.matrix.is_empty(), "`matrix` stands for several runs, and this makes one; remove it");
    // Before the data is opened, as what was taken for it may be a suite in the wrong format.
    ensure!(request.specs().next().is_some(), nothing_to_run(request));
    let baseline = find_baseline(engine, request)?;
    let (mut source, dataset) = Source::open(engine, request, caller.data.take())?;
    source.is_part |= caller.is_part;
    let plan = on_source(engine, request, &caller, &mut source, dataset, baseline)?;
    Ok(RunPlan { source: Some(source), ..plan })
}

/// The plan of a run of the rows in `source`, which learns what the run needs of them and stays the caller's to read.
pub fn on_source(
    engine: &Engine,
    request: &RunRequest,
    caller: &Caller,
    source: &mut Source,
    dataset: Dataset,
    baseline: Option<Run>,
) -> Result<RunPlan> {
    let pace = Pace::new(request.jobs, &request.settings)?;
    let resolver = Resolver { programs: caller.programs.clone(), pins_plugins: true, ..Resolver::new(engine, request) };
    let prompt = request.prompt.as_ref().map(|reference| read_prompt(engine, reference)).transpose()?;
    let adapter =
        request.predict.as_ref().map(|spec| resolver.adapter(&with_prompt(spec, prompt.as_ref()))).transpose()?;
    let user = request.user.as_ref().map(|spec| resolver.user(spec, adapter.as_ref())).transpose()?;
    let scorers = resolver.scorers()?;
    check_choices(request, adapter.as_ref(), &scorers)?;

    let work = match source.earlier.as_ref().map(|earlier| earlier.run.manifest()) {
        Some(earlier) => with_predictions_of(earlier, request)?,
        None => Manifest {
            predict: adapter.as_ref().map(|runner| runner.step.clone()),
            user: user.as_ref().map(|runner| runner.step.clone()),
            prompt: prompt.and_then(|prompt| prompt.version),
            repeat: request.repeat.unwrap_or(1),
            settings: request.settings.clone(),
            ..Manifest::default()
        },
    };
    let steps = |runners: &[Runner]| runners.iter().map(|runner| runner.step.clone()).collect();
    let manifest =
        checked_manifest(request, baseline.as_ref(), Manifest { dataset, scorers: steps(&scorers), ..work })?;
    check_flags(request, &manifest)?;
    for note in source.mapper.notes() {
        engine.monitor.note(&note);
    }
    source.demand(&manifest)?;

    let broker = broker(engine, &manifest.settings, pace);
    let adapter = adapter.map(|adapter| connect(&broker, adapter)).transpose()?;
    let user = user.map(|user| connect(&broker, user)).transpose()?;
    let (scorers, left_out) = connect_scorers(&broker, scorers, &manifest, request.skip_unavailable)?;
    let manifest = Manifest { scorers: steps(&scorers), left_out, ..manifest };
    Ok(RunPlan {
        tracker: tracker(engine, &manifest)?,
        manifest,
        runners: Runners { adapter, scorers: scorers.into_iter().map(Arc::new).collect(), user },
        pace,
        source: None,
        baseline,
        broker: Some(broker),
        spent_elsewhere: Spending::default(),
        leaves_mlflow_run_open: caller.owns_mlflow_run,
    })
}

/// What a run takes over from the `earlier` one whose predictions it scores.
fn with_predictions_of(earlier: &Manifest, request: &RunRequest) -> Result<Manifest> {
    ensure!(
        request.repeat.is_none_or(|repeat| repeat == earlier.repeat),
        "run {} has {} predictions a row; leave out {option}",
        earlier.id,
        earlier.repeat,
        option = spelled!("--repeat", "`repeat`")
    );
    Ok(Manifest {
        predict: earlier.predict.clone(),
        user: earlier.user.clone(),
        prompt: earlier.prompt.clone(),
        repeat: earlier.repeat,
        settings: RunSettings { has_copied_predictions: true, ..request.settings.clone() },
        ..Manifest::default()
    })
}

/// The manifest of a run that starts now: the dataset, steps and settings of `work`, labelled and gated as `request` says.
pub fn checked_manifest(request: &RunRequest, baseline: Option<&Run>, work: Manifest) -> Result<Manifest> {
    let Manifest { dataset, repeat, predict, user, prompt, scorers, left_out, plugins, settings, .. } = work;
    let mut manifest = Manifest {
        name: request.name.clone(),
        git_commit: git_commit(request.folder()),
        tags: request.tags.clone(),
        dataset,
        answer: request.answer.clone(),
        seed: request.seed,
        repeat,
        predict,
        user,
        prompt,
        scorers,
        left_out,
        plugins,
        slices: request.slices.clone(),
        gates: request.gates.clone(),
        max_errors: request.max_errors.unwrap_or(MaxErrors::Rows(0)),
        baseline: baseline.map(|run| run.manifest().id.clone()),
        input_files: request.input_files(),
        settings,
        ..Manifest::starting_now()
    };
    scorebox_analysis::check_gates(&mut manifest)?;
    ensure!(manifest.slices.len() <= MAX_SLICE_TAGS, "a run is sliced by at most {MAX_SLICE_TAGS} tags");
    Ok(manifest)
}

pub fn find_baseline(engine: &Engine, request: &RunRequest) -> Result<Option<Run>> {
    let Some(reference) = &request.baseline else { return Ok(None) };
    let baseline = engine.find_run(reference).context("cannot open the baseline")?;
    ensure!(
        baseline.manifest().status != Status::Failed,
        "the baseline, run {}, failed and has no metrics; name another, {how}",
        baseline.manifest().id,
        how = spelled!("by its id in `scorebox runs`", "by its id or its name")
    );
    // Damage should show before the run is paid for.
    baseline.scores().context("cannot use the baseline")?;
    Ok(Some(baseline))
}

/// Refuses a name in `only` that no step has, as it would quietly change what is evaluated.
pub(super) fn check_choices(request: &RunRequest, adapter: Option<&Runner>, scorers: &[Runner]) -> Result<()> {
    let is_step = |name: &String| adapter.into_iter().chain(scorers).any(|runner| runner.step.name == *name);
    if let Some(unknown) = request.only.iter().find(|only| !is_step(only)) {
        let specs =
            request.scorers.iter().map(|spec| spec.name.as_ref().or(spec.entry.as_ref()).unwrap_or(&spec.source));
        bail!(
            "{option} names `{unknown}`, which is not among the scorers{}",
            did_you_mean(unknown, specs.map(String::as_str)),
            option = spelled!("--only", "`only`")
        );
    }
    ensure!(adapter.is_some() || !scorers.is_empty(), nothing_to_run(request));
    Ok(())
}

fn nothing_to_run(request: &RunRequest) -> String {
    let example = spelled!("-s exact_match", "scorers=[\"exact_match\"]");
    let advice = match &request.data {
        Some(DataRef::File(path)) if request.suite_file.is_none() => SuiteFile::advice_on(path),
        _ => None,
    };
    let advice = advice.map(|advice| format!(". {advice}")).unwrap_or_default();
    format!("there is nothing to run; add a scorer, as in `{example}`{advice}")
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
