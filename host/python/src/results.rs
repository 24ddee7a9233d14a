//! What the engine hands back to Python.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use scorebox_analysis::{Filter, Rows, Verdict};
use scorebox_engine::{ErrorKind, Finished, workflows};
use scorebox_model::Json;
use scorebox_model::text::printable;

use crate::errors::exception;

/// The engine's verdict.
#[pyclass(frozen, get_all, module = "scorebox._scorebox")]
pub struct Judgement {
    /// Whether the command line would exit with 0.
    pub passed: bool,
    /// Why not.
    pub reason: String,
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
