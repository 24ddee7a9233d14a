//! What can be done with a run that exists.

use std::path::PathBuf;

use pyo3::prelude::*;
use scorebox_analysis::Verdict;
use scorebox_engine::workflows::{self, CompareOptions, ReportOptions, SyncOptions};
use scorebox_engine::{Caller, Finished, Resumption};
use scorebox_model::{Json, RowChoice};
use scorebox_suite::{LabelsRef, LimitSettings, RunRef, from_object};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::callbacks::Functions;
use crate::errors::exception;
use crate::results::{Judgement, Run};
use crate::session::{MlflowUse, Session};

#[pyfunction]
pub fn load_run(py: Python<'_>, run: &str) -> PyResult<Run> {
    let run = RunRef::from(run);
    let session = reading_session(py, is_in_mlflow(&run))?;
    Ok(Run(session.watch(py, |engine| Finished::as_it_stands(engine, engine.find_run(&run)?))?))
}

/// The comparison or the ranking, as JSON and as Markdown.
#[pyfunction]
pub fn compare(py: Python<'_>, runs: Vec<String>, slices: Vec<String>, examples: usize) -> PyResult<(String, String)> {
    compared(py, &runs, &CompareOptions { slices, examples, judge: None }, Caller::default())
}

pub fn compared(
    py: Python<'_>,
    runs: &[String],
    options: &CompareOptions,
    caller: Caller,
) -> PyResult<(String, String)> {
    let runs = references(runs);
    reading_session(py, runs.iter().any(is_in_mlflow))?.watch(py, |engine| {
        let found = workflows::compare(engine, &runs, options, caller)?;
        Ok((Json::of(&found).get().to_owned(), found.to_markdown()))
    })
}

#[pyfunction]
pub fn report(
    py: Python<'_>,
    runs: Vec<String>,
    baseline: Option<&str>,
    history: bool,
    tags: Vec<(String, String)>,
    path: PathBuf,
) -> PyResult<()> {
    let runs = references(&runs);
    let options = ReportOptions { baseline: baseline.map(RunRef::from), history, tags };
    let session = reading_session(py, options.baseline.iter().chain(&runs).any(is_in_mlflow))?;
    session.watch(py, |engine| workflows::report(engine, &runs, &options, &path))
}

/// The calibration as JSON and as Markdown, with its verdict.
#[pyfunction]
pub fn calibrate(
    py: Python<'_>,
    run: &str,
    scorer: &str,
    labels: &str,
    min_kappa: Option<f64>,
    examples: usize,
) -> PyResult<(String, String, Judgement)> {
    let run = RunRef::from(run);
    let labels = LabelsRef::from(labels);
    let session = reading_session(py, is_in_mlflow(&run) || matches!(labels, LabelsRef::Mlflow(_)))?;
    let found = session.watch(py, |engine| workflows::calibrate(engine, &run, scorer, &labels, min_kappa, examples))?;
    let judgement = Judgement { passed: found.verdict() == Verdict::Passed, reason: found.shortfalls().join("; ") };
    Ok((Json::of(&found).get().to_owned(), found.to_markdown(), judgement))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResumeKeywords {
    errors: bool,
    trust: bool,
    mlflow: bool,
    limits: LimitSettings,
    jobs: Option<usize>,
    concurrency: Option<usize>,
    max_calls: Option<u64>,
    max_tokens: Option<u64>,
}

/// It gives a `Matrix` for a run of one, and else a `Run`.
#[pyfunction]
pub fn resume(py: Python<'_>, run: &str, keywords: &str, functions: &Functions) -> PyResult<Py<PyAny>> {
    let ResumeKeywords { errors, trust, mlflow, limits, jobs, concurrency, max_calls, max_tokens } = read(keywords)?;
    let resumption = Resumption {
        retry_errors: errors,
        trust,
        limits,
        jobs,
        concurrency,
        max_calls,
        max_tokens,
        no_mlflow: !mlflow,
    };
    let session = Session::open(py, MlflowUse { logs: mlflow, reads: false }, None)?;
    let caller = functions.caller(session.owns_mlflow_run);
    if let Some(runs) = workflows::find_matrix(&session.engine, &run.into()).map_err(exception)? {
        let matrix =
            session.watch_matrix(py, move |engine| workflows::resume_matrix(engine, runs, &resumption, &caller))?;
        return Ok(Py::new(py, matrix)?.into_any());
    }
    let finished = session.watch_run(py, move |engine| {
        let run = workflows::find_local_run(engine, &run.into())?;
        workflows::resume(engine, &run, &resumption, &caller)
    })?;
    Ok(Py::new(py, Run(finished))?.into_any())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SyncKeywords {
    experiment: Option<String>,
    mlflow_rows: Option<RowChoice>,
}

#[pyfunction]
pub fn sync(py: Python<'_>, run: &str, keywords: &str) -> PyResult<Run> {
    let SyncKeywords { experiment, mlflow_rows } = read(keywords)?;
    let session = Session::open(py, MlflowUse { logs: true, reads: false }, None)?;
    let options = SyncOptions { experiment, rows: mlflow_rows, owns_mlflow_run: session.owns_mlflow_run };
    let finished = session.watch(py, |engine| {
        let run = workflows::find_local_run(engine, &run.into())?;
        let upload = workflows::sync(engine, &run, options)?;
        Ok(Finished { upload: Some(upload), ..Finished::as_it_stands(engine, run)? })
    })?;
    Ok(Run(finished))
}

fn references(runs: &[String]) -> Vec<RunRef> {
    runs.iter().map(|run| run.as_str().into()).collect()
}

fn reading_session(py: Python<'_>, reads_mlflow: bool) -> PyResult<Session> {
    Session::open(py, MlflowUse { logs: false, reads: reads_mlflow }, None)
}

fn is_in_mlflow(run: &RunRef) -> bool {
    matches!(run, RunRef::Mlflow(_))
}

/// An error names its keyword.
fn read<T: DeserializeOwned>(keywords: &str) -> PyResult<T> {
    let table = serde_json::from_str(keywords).map_err(anyhow::Error::from);
    table.and_then(from_object).map_err(exception)
}
