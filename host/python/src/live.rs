//! Scorers that stay loaded, for `load`, `score` and `reward`.

use std::pin::pin;
use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use scorebox_analysis::ResultWriter;
use scorebox_data::Batch;
use scorebox_engine::{Allowance, Live, Results, feedback_json};
use scorebox_model::text::{excerpt, printable};
use scorebox_model::{Failure, Outcome, Step, code};
use scorebox_store::{Call, CallResult};
use serde_json::{Value, json};

use crate::errors::{DataError, RewardError, exception};
use crate::rows::write_json;
use crate::session::POLL_EVERY;

/// Only the process that loaded them can call them.
#[pyclass(frozen, module = "scorebox._scorebox")]
pub struct Scorers {
    loaded: Option<Loaded>,
    #[pyo3(get)]
    process: u32,
}

struct Loaded {
    live: Live,
    allowance: Mutex<Allowance>,
}

impl Scorers {
    pub fn new(live: Live) -> Self {
        let allowance = Mutex::new(Allowance::without_renewal(&live));
        Self { loaded: Some(Loaded { live, allowance }), process: std::process::id() }
    }

    fn loaded(&self) -> &Loaded {
        self.loaded.as_ref().expect("it is taken only when this is dropped")
    }

    fn steps(&self) -> &[Step] {
        self.loaded().live.steps()
    }

    /// The results of `rows`, from the `chosen` scorers. Python's other threads run meanwhile, and Ctrl-C is heard.
    fn results(&self, rows: &Bound<'_, PyAny>, chosen: &[usize]) -> PyResult<Results> {
        let mut texts = Vec::new();
        for row in rows.try_iter()? {
            let mut text = Vec::with_capacity(1024);
            let unreadable = |cause| DataError::new_err(format!("the row at index {}: {cause}", texts.len()));
            write_json(&row?, 0, &mut text).map_err(unreadable)?;
            texts.push(text);
        }
        let Loaded { live, allowance } = self.loaded();
        rows.py().detach(|| {
            allowance.lock().expect("no thread panicked").renew();
            let batch = Batch::of_rows(texts).map_err(exception)?;
            let pending = live.start_some(&batch, &|_, scorer| chosen.contains(&scorer)).map_err(exception)?;
            scorebox_http::runtime().map_err(exception)?.block_on(async {
                let mut results = pin!(pending.results());
                drop(batch);
                loop {
                    match tokio::time::timeout(POLL_EVERY, &mut results).await {
                        Ok(results) => return Ok(results),
                        Err(_) => Python::attach(|py| py.check_signals())?,
                    }
                }
            })
        })
    }
}

impl Drop for Scorers {
    fn drop(&mut self) {
        // A forked copy would end the parent's confined processes, and wait for threads that it does not have.
        if self.process != std::process::id() {
            std::mem::forget(self.loaded.take());
        }
    }
}

#[pymethods]
impl Scorers {
    /// A JSON list with the name, plan and aggregations of each.
    fn describe(&self) -> String {
        let describe = |step: &Step| {
            let Step { name, plan, aggregations, access, when, .. } = step;
            json!({ "name": name, "plan": plan, "aggregations": aggregations, "model": access.model, "when": when })
        };
        self.steps().iter().map(describe).collect::<Value>().to_string()
    }

    /// A JSON list with the `NAME/…` keys for each row.
    fn score<'py>(&self, rows: &Bound<'py, PyAny>, chosen: Vec<usize>) -> PyResult<Bound<'py, PyBytes>> {
        let mut out = Vec::new();
        ResultWriter::new(self.steps().to_vec()).write_rows(self.results(rows, &chosen)?.rows(), &mut out);
        Ok(PyBytes::new(rows.py(), &out))
    }

    /// A JSON list of the feedback of one scorer, on one row or on the turns of one conversation.
    fn feedback(&self, rows: &Bound<'_, PyAny>, scorer: usize) -> PyResult<String> {
        let name = &self.steps()[scorer].name;
        let results = self.results(rows, &[scorer])?;
        Ok(match results.rows().map(|calls| &calls[scorer].result).find(|result| **result != CallResult::LaterTurn) {
            Some(CallResult::Feedback(feedback)) => feedback_json(name, feedback),
            Some(CallResult::Failed(failure)) => json!([{ "name": name, "error": failure }]).to_string(),
            _ => feedback_json(name, &[]),
        })
    }

    /// The number that the first scorer gives each row as `feedback`, or None where it does not apply. If `raises`,
    /// an error is raised; otherwise it counts as `of_error`.
    fn rewards(
        &self,
        rows: &Bound<'_, PyAny>,
        feedback: &str,
        raises: bool,
        of_error: Option<f64>,
    ) -> PyResult<Vec<Option<f64>>> {
        let step = &self.steps()[0];
        let reward = |(index, calls): (usize, &[Call])| match reward(step, &calls[0], feedback) {
            Ok(reward) => Ok(reward),
            Err(_) if !raises => Ok(of_error),
            Err(failure) => Err(RewardError::new_err(format!(
                "`{feedback}` has no value for the completion at index {index}: {}. To give such completions a reward \
                 of your choice, pass `error_reward`",
                printable(&failure.to_string())
            ))),
        };
        self.results(rows, &[0])?.rows().enumerate().map(reward).collect()
    }
}

fn reward(step: &Step, call: &Call, name: &str) -> Result<Option<f64>, Failure> {
    if let CallResult::Failed(failure) = &call.result {
        return Err(Failure::clone(failure));
    }
    let invalid = |message: String| Failure::new(code::INVALID_SCORER_VALUE, message);
    let mut named = call.feedback().iter().filter(|feedback| step.feedback_name(&feedback.name) == name);
    match (named.next().map(|feedback| &feedback.outcome), named.next(), call.feedback().first()) {
        (None, _, None) => Ok(None),
        (None, _, Some(other)) => {
            Err(invalid(format!("it gave `{}`; choose that with `feedback`", step.feedback_name(&other.name))))
        }
        (Some(_), Some(_), _) => Err(invalid("it gave several values of that name".into())),
        (Some(Outcome::Failed(failure)), ..) => Err(Failure::clone(failure)),
        (Some(outcome), ..) => outcome.number().map(Some).ok_or_else(|| {
            let value = outcome.to_json().map(|value| excerpt(value.get(), 60)).unwrap_or_default();
            invalid(format!("it gave {value}, which is neither a number nor a verdict"))
        }),
    }
}
