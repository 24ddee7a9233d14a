//! What the engine hands back to Python.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use scorebox_analysis::{Filter, Rows, Verdict};
use scorebox_engine::workflows::FinishedMatrix;
use scorebox_engine::{ErrorKind, Finished, workflows};
use scorebox_model::Json;
use scorebox_model::text::printable;

use crate::errors::exception;

/// How many rows a failed assertion quotes.
const NAMED_ROWS: usize = 10;

/// The engine's verdict.
#[pyclass(frozen, get_all, module = "scorebox._scorebox")]
pub struct Judgement {
    /// Whether the command line would exit with 0.
    pub passed: bool,
    /// Why not.
    pub reason: String,
}

/// The runs of a matrix, with their ranking.
#[pyclass(frozen, get_all, module = "scorebox._scorebox")]
pub struct Matrix {
    summary: String,
    markdown: String,
    runs: Vec<Py<Run>>,
}

impl Matrix {
    pub fn new(py: Python<'_>, matrix: FinishedMatrix) -> PyResult<Self> {
        let summary = Json::of(&matrix.summary()).get().to_owned();
        let markdown = matrix.to_markdown();
        let runs = matrix.runs.into_iter().map(|run| Py::new(py, Run(run))).collect::<PyResult<_>>()?;
        Ok(Self { summary, markdown, runs })
    }
}

/// A stored run with its summary.
#[pyclass(frozen, module = "scorebox._scorebox")]
pub struct Run(pub Finished);

#[pymethods]
impl Run {
    #[getter]
    fn folder(&self) -> PyResult<PathBuf> {
        std::path::absolute(self.0.run.folder()).map_err(exception)
    }

    /// Why it stopped early.
    #[getter]
    fn interruption(&self) -> Option<String> {
        self.0.interruption.as_ref().map(|cause| printable(&cause.to_string()).into_owned())
    }

    #[getter]
    fn was_stopped_by_io(&self) -> bool {
        self.0.interruption.as_ref().is_some_and(|cause| cause.kind() == ErrorKind::Io)
    }

    /// Why its upload to MLflow failed.
    #[getter]
    fn upload_error(&self) -> Option<String> {
        self.0.upload.as_ref()?.as_ref().err().map(|cause| printable(cause).into_owned())
    }

    /// Its page, if it has just been uploaded.
    #[getter]
    fn mlflow_url(&self) -> Option<&str> {
        Some(&self.0.upload.as_ref()?.as_ref().ok()?.url)
    }

    fn judgement(&self) -> Judgement {
        Judgement { passed: self.0.verdict() == Verdict::Passed, reason: self.0.shortfalls().join("; ") }
    }

    /// The first rows that failed or have an error, in brief, or nothing.
    fn failing_rows(&self, py: Python<'_>) -> PyResult<String> {
        let Finished { run, summary, .. } = &self.0;
        if summary.failed_rows + summary.error_rows == 0 {
            return Ok(String::new());
        }
        let (failed, errors) = (summary.failed_rows > 0, summary.error_rows > 0);
        let filter = Filter { failed, errors, row: None, limit: Some(NAMED_ROWS) };
        py.detach(|| Rows::select(run, filter)?.to_markdown()).map_err(exception)
    }

    fn summary(&self) -> String {
        Json::of(&self.0.summary).get().to_owned()
    }

    fn markdown(&self) -> String {
        self.0.summary.to_markdown()
    }

    /// The per-row results as JSON Lines.
    fn rows<'py>(&self, py: Python<'py>, traces: bool) -> PyResult<Bound<'py, PyBytes>> {
        let mut lines = Vec::new();
        let run = &self.0.run;
        let write = || workflows::write_rows(run, Rows::select(run, Filter::default())?, traces, &mut lines);
        py.detach(write).map_err(exception)?;
        Ok(PyBytes::new(py, &lines))
    }
}
