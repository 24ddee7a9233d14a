//! What a task hands back to Python.

use std::path::PathBuf;

use anyhow::Result;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use scorebox_analysis::{Filter, Rows, Summary};
use scorebox_engine::Finished;
use scorebox_model::Json;

use crate::exception;

/// A stored run with its summary.
#[pyclass(frozen, module = "scorebox._scorebox")]
pub struct Run {
    run: scorebox_store::Run,
    summary: Summary,
    /// Why it stopped early.
    #[pyo3(get)]
    interruption: Option<String>,
    /// Why its upload to MLflow failed.
    #[pyo3(get)]
    upload_error: Option<String>,
}

impl From<Finished> for Run {
    fn from(Finished { run, summary, interruption, upload }: Finished) -> Self {
        Self { run, summary, interruption, upload_error: upload.and_then(Result::err) }
    }
}

#[pymethods]
impl Run {
    #[getter]
    fn folder(&self) -> PyResult<PathBuf> {
        Ok(std::path::absolute(self.run.folder())?)
    }

    fn summary(&self) -> String {
        Json::of(&self.summary).get().to_owned()
    }

    fn markdown(&self) -> String {
        self.summary.to_markdown()
    }

    /// The per-row results as JSON Lines.
    fn rows<'py>(&self, py: Python<'py>, traces: bool) -> PyResult<Bound<'py, PyBytes>> {
        let mut lines = Vec::new();
        let write = || Rows::select(&self.run, Filter::default())?.write_jsonl(traces, &mut lines);
        py.detach(write).map_err(|cause| exception(cause.into()))?;
        Ok(PyBytes::new(py, &lines))
    }
}

/// A sandboxed scorer, to be called row by row.
#[pyclass(frozen, module = "scorebox._scorebox")]
pub struct Scorer(pub scorebox_engine::Scorer);

#[pymethods]
impl Scorer {
    /// Its name, plan and aggregations as JSON.
    fn describe(&self) -> String {
        let step = self.0.step();
        let model = &step.access.model;
        serde_json::json!({ "name": step.name, "plan": step.plan, "aggregations": step.aggregations, "model": model })
            .to_string()
    }

    /// A JSON list of feedback.
    fn score(&self, py: Python<'_>, subject: &Bound<'_, PyAny>) -> PyResult<String> {
        let mut text = Vec::new();
        crate::rows::write_json(subject, 0, &mut text)?;
        let subject = String::from_utf8(text)?;
        let failed = |failure| serde_json::json!([{ "name": self.0.step().name, "error": failure }]).to_string();
        Ok(py.detach(|| self.0.score(&subject).unwrap_or_else(failed)))
    }
}
