//! Starting a run, and going on with one.

use scorebox_store::{Dataset, Manifest, Run, Status, Writer};
use scorebox_suite::{DataRef, RunRef, RunRequest};

use crate::engine::Engine;
use crate::error::{Error, Result, bail};
use crate::execute::{Finished, create_folder, execute, reopen_folder};
use crate::plan::{self, Caller, Resumption};

/// The cause itself is not kept: it may quote a SPEC that could not be parsed, and so a key that nothing recognises.
const REFUSAL: &str = "it was refused before it scored a row, and its command printed why";

/// Runs `request`. An error means that it was refused, or that its data turned out to be malformed; either way it
/// counts as the newest run of its name.
pub fn run(engine: &Engine, request: &RunRequest, caller: Caller) -> Result<Finished> {
    noting_refusal(engine, request, || start(engine, request, caller))
}

/// Does `work`, whose failure then counts as the newest run of the name in `request`.
pub(super) fn noting_refusal<T>(engine: &Engine, request: &RunRequest, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let began_ms = chrono::Utc::now().timestamp_millis();
    // Otherwise the mended command would take its own refusal for `--baseline latest` or `run:latest`.
    engine.store.forget_refusals(|refusal| reads_the_same_run(refusal, request))?;
    work().inspect_err(|_| record_refusal(engine, request, began_ms))
}

/// As [`run`], but a refusal leaves no trace.
pub(super) fn start(engine: &Engine, request: &RunRequest, caller: Caller) -> Result<Finished> {
    let plan = plan::from_request(engine, request, caller)?;
    if engine.monitor.is_stopped() {
        return Err(Error::stopped("before the run began"));
    }
    let writer = create_folder(engine, &plan)?;
    Ok(execute(engine, plan, writer)?)
}

/// Makes the calls that `run` lacks. Those of its steps that were the caller's own must be among its programs again.
pub fn resume(engine: &Engine, run: &Run, resumption: &Resumption, caller: &Caller) -> Result<Finished> {
    let mut writer = Writer::reopen(run)?;
    let plan = plan::from_folder(engine, writer.run(), resumption, caller, None)?;
    reopen_folder(engine, &plan, &mut writer)?;
    Ok(execute(engine, plan, writer)?)
}

/// The run's own folder, for work that an imported copy cannot stand in for.
pub fn find_local_run(engine: &Engine, reference: &RunRef) -> Result<Run> {
    let id = match reference {
        RunRef::Local(text) => return Ok(engine.store.find(text)?),
        RunRef::Mlflow(id) => id,
    };
    let (runs, _unreadable) = engine.store.list()?;
    let mut logged = runs.into_iter().filter(|run| scorebox_mlflow::logged_run_id(run).as_ref() == Some(id));
    match (logged.next(), logged.next()) {
        (Some(run), None) => Ok(run),
        (Some(_), Some(_)) => bail!("several runs here were logged to {reference}; name one by its own id or folder"),
        (None, _) => bail!("no run here was logged as {reference}, and this needs its own folder; name that folder"),
    }
}

/// All runs of the matrix that `reference` names, or that the run which it names belongs to.
pub fn find_matrix(engine: &Engine, reference: &RunRef) -> Result<Option<Vec<Run>>> {
    if let RunRef::Local(text) = reference
        && let Some(runs) = engine.store.find_matrix(text)?
    {
        return Ok(Some(runs));
    }
    Ok(engine.store.matrix_of(&find_local_run(engine, reference)?)?)
}

/// The runs that `references` name, of which a matrix stands for all its own.
fn find_runs(engine: &Engine, references: &[RunRef]) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    for reference in references {
        let matrix = match reference {
            RunRef::Local(text) => engine.store.find_matrix(text)?,
            RunRef::Mlflow(_) => None,
        };
        match matrix {
            Some(members) => runs.extend(members),
            None => runs.push(engine.find_run(reference)?),
        }
    }
    Ok(runs)
}

/// The same, but no reference at all means the latest run, with the rest of its matrix.
pub(super) fn find_runs_or_latest(engine: &Engine, references: &[RunRef]) -> Result<Vec<Run>> {
    if !references.is_empty() {
        return find_runs(engine, references);
    }
    let latest = engine.store.find("latest")?;
    Ok(engine.store.matrix_of(&latest)?.unwrap_or_else(|| vec![latest]))
}

/// The run that `reference` names, or else the baseline that `run` keeps a copy of.
pub(super) fn baseline_of(engine: &Engine, run: &Run, reference: Option<&RunRef>) -> Result<Option<Run>> {
    match reference {
        Some(reference) => Ok(Some(engine.find_run(reference)?)),
        None => Ok(run.baseline()),
    }
}

/// Records that `request` was refused, unless it has left a failed run since `began_ms`.
pub fn record_refusal(engine: &Engine, request: &RunRequest, began_ms: i64) {
    if let Err(cause) = try_to_record_refusal(engine, request, began_ms) {
        engine.monitor.note(&format!("warning: `latest` still means an earlier run: {cause}"));
    }
}

fn try_to_record_refusal(engine: &Engine, request: &RunRequest, began_ms: i64) -> Result<()> {
    for run in engine.store.attempts()? {
        let other = run.manifest();
        if other.started_ms >= began_ms && other.name == request.name && other.status == Status::Failed {
            return Ok(());
        }
    }
    Ok(engine.store.record_refusal(Manifest {
        name: request.name.clone(),
        error: Some(REFUSAL.to_owned()),
        dataset: Dataset { source: rescored_run(request).unwrap_or_default(), ..Dataset::default() },
        baseline: request.baseline.as_ref().map(RunRef::to_string),
        input_files: request.input_files(),
        ..Manifest::starting_now()
    })?)
}

fn rescored_run(request: &RunRequest) -> Option<String> {
    match &request.data {
        Some(data @ DataRef::Run(_)) => Some(data.to_string()),
        _ => None,
    }
}

fn reads_the_same_run(refusal: &Manifest, request: &RunRequest) -> bool {
    let has_same_baseline =
        request.baseline.is_some() && refusal.baseline.as_deref().map(RunRef::from) == request.baseline;
    let has_same_data = rescored_run(request).is_some_and(|source| source == refusal.dataset.source);
    has_same_baseline || has_same_data
}
