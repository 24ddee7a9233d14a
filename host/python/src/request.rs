//! The arguments of `evaluate` as the engine's request.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use scorebox_engine::workflows::{self, CompareOptions};
use scorebox_engine::{Caller, Live};
use scorebox_model::text::did_you_mean;
use scorebox_model::{NO_FAILED_ROWS, Object};
use scorebox_suite::{Overrides, RunRequest, Spec, SuiteFile, from_object, keys_of};
use serde::Deserialize;
use serde_json::Value;

use crate::callbacks::{CALLER, Functions};
use crate::errors::exception;
use crate::live::Scorers;
use crate::results::{Matrix, Run};
use crate::session::{MlflowUse, Session};
use crate::{rows, stored};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Description {
    /// The keys of [`Overrides`], without the SPECs.
    options: Object,
    scorers: Vec<Value>,
    predict: Option<Value>,
    user: Option<Value>,
    suite: Option<PathBuf>,
    quality_criteria: Option<String>,
    /// The files that stand for some of the SPECs' sources.
    files: HashMap<String, String>,
    store: Option<PathBuf>,
    /// What the SPECs' paths start from, if not the current folder.
    folder: PathBuf,
}

/// What `evaluate` takes as options.
pub fn option_names() -> Vec<String> {
    keys_of::<Overrides>()
}

impl Description {
    fn request(&self) -> Result<RunRequest> {
        let mut overrides = self.overrides()?;
        let mut suite = self.suite.clone();
        if let Some(path) = overrides.keys.data.take_if(|data| SuiteFile::is_meant(data)) {
            ensure!(suite.is_none(), "`data` is the suite {path}, and `suite` names one too; keep one");
            suite = Some(path.into());
        }
        let file = suite.as_deref().map(SuiteFile::read).transpose()?;
        let mut request = RunRequest::new(file, overrides)?;

        // As in MLflow, a failed row fails the run. Gates stand in for that rule, while criteria come on top of it.
        let rows_must_pass = request.gates.is_empty() || self.quality_criteria.is_some();
        request.gates.extend(self.quality_criteria.clone());
        if rows_must_pass && !request.gates.iter().any(|gate| gate == NO_FAILED_ROWS) {
            request.gates.push(NO_FAILED_ROWS.to_owned());
        }
        Ok(request)
    }

    fn overrides(&self) -> Result<Overrides> {
        let known = option_names();
        if let Some(key) = self.options.keys().find(|key| !known.contains(key)) {
            bail!("there is no option `{key}`{}", did_you_mean(key, known.iter().map(String::as_str)));
        }
        ensure!(!self.options.contains_key("predict"), "there is no option `predict`; did you mean `predict_fn`?");
        let mut overrides: Overrides = from_object(self.options.clone())?;
        overrides.keys.scorers = self.scorers.iter().map(|spec| self.spec(spec)).collect::<Result<_>>()?;
        overrides.keys.predict = self.predict.as_ref().map(|spec| self.spec(spec)).transpose()?;
        overrides.keys.user = self.user.as_ref().map(|spec| self.spec(spec)).transpose()?;
        Ok(overrides)
    }

    fn spec(&self, value: &Value) -> Result<Spec> {
        let mut value = value.clone();
        let callback = value.as_object_mut().filter(|table| table.get("use").is_some_and(|source| source == CALLER));
        let callback = callback.and_then(|table| table.remove("callback"));
        let mut spec = Spec::from_value(value, &self.folder)?;
        if let Some(name) = callback {
            spec.entry = serde_json::from_value(name)?;
        }
        if let Some(file) = self.files.get(&spec.source) {
            spec.source.clone_from(file);
        }
        Ok(spec)
    }
}

/// An evaluation, with the functions that it names.
#[pyclass(frozen, module = "scorebox._scorebox")]
pub struct Request {
    request: RunRequest,
    functions: Py<Functions>,
    store_dir: Option<PathBuf>,
}

#[pymethods]
impl Request {
    #[new]
    fn new(description: &str, functions: Py<Functions>) -> PyResult<Self> {
        let description: Description =
            serde_json::from_str(description).map_err(anyhow::Error::from).map_err(exception)?;
        Ok(Self { request: description.request().map_err(exception)?, functions, store_dir: description.store })
    }

    /// Runs it, on `data` if that is given.
    fn run(&self, py: Python<'_>, data: Option<Bound<'_, PyAny>>) -> PyResult<Run> {
        let (session, caller) = self.open(py)?;
        let caller =
            Caller { data: data.as_ref().map(rows::origin).transpose()?, is_part: self.store_dir.is_some(), ..caller };
        Ok(Run(session.watch_run(py, |engine| workflows::run(engine, &self.request, caller))?))
    }

    #[getter]
    fn has_matrix(&self) -> bool {
        !self.request.matrix.is_empty()
    }

    /// The same for each combination of its matrix.
    fn run_matrix(&self, py: Python<'_>, data: Option<Bound<'_, PyAny>>) -> PyResult<Matrix> {
        let (session, caller) = self.open(py)?;
        let caller = Caller { data: data.as_ref().map(rows::origin).transpose()?, ..caller };
        session.watch_matrix(py, |engine| workflows::run_matrix(engine, &self.request, caller))
    }

    /// Compares `runs`, with its one scorer as the judge of pairs. It gives JSON and Markdown.
    fn judge_pairs(
        &self,
        py: Python<'_>,
        runs: Vec<String>,
        slices: Vec<String>,
        examples: usize,
    ) -> PyResult<(String, String)> {
        let scorers = self.request.scorers.iter().cloned().map(workflows::judge_spec).collect::<Result<_, _>>();
        let judge = RunRequest { scorers: scorers.map_err(exception)?, gates: Vec::new(), ..self.request.clone() };
        let options = CompareOptions { slices, examples, judge: Some(judge) };
        stored::compared(py, &runs, &options, self.functions.get().caller(false))
    }

    /// Makes one run of those in `folders`.
    fn concatenate(&self, py: Python<'_>, folders: Vec<PathBuf>) -> PyResult<Run> {
        let (session, caller) = self.open(py)?;
        let finished = session.watch_run(py, |engine| {
            let parts = folders.iter().map(|folder| scorebox_store::Run::open(folder));
            workflows::concatenate(engine, &parts.collect::<Result<Vec<_>, _>>()?, &self.request, caller)
        })?;
        Ok(Run(finished))
    }

    /// Compiles its plugins, and gives their bytes by source.
    fn plugins<'py>(&self, py: Python<'py>) -> PyResult<HashMap<String, Bound<'py, PyBytes>>> {
        let (session, caller) = self.open(py)?;
        let plugins = session.watch(py, |engine| workflows::plugins_for_parts(engine, &self.request, caller))?;
        Ok(plugins.into_iter().map(|(source, bytes)| (source, PyBytes::new(py, &bytes))).collect())
    }

    /// Loads its scorers, for rows that come later.
    fn scorers(&self, py: Python<'_>) -> PyResult<Scorers> {
        let session = Session::open_even_after_fork(py, MlflowUse { logs: false, reads: false }, None)?;
        let caller = self.functions.get().caller(false);
        let request = RunRequest { gates: Vec::new(), ..self.request.clone() };
        Ok(Scorers::new(session.watch(py, |engine| Live::for_caller(engine, &request, caller))?))
    }
}

impl Request {
    fn open(&self, py: Python<'_>) -> PyResult<(Session, Caller)> {
        let mlflow = MlflowUse { logs: !self.request.settings.no_mlflow, reads: self.request.reads_mlflow() };
        let session = Session::open(py, mlflow, self.store_dir.as_deref())?;
        let caller = self.functions.get().caller(session.owns_mlflow_run);
        Ok((session, caller))
    }
}
