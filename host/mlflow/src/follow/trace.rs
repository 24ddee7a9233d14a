//! A trace as a search gives it, and what has been scored on it.

use chrono::DateTime;
use indexmap::IndexMap;
use scorebox_model::Step;
use scorebox_store::Call;
use serde::{Deserialize, Serialize};

use crate::assessment::{Assessment, ORIGIN, SCORER_DIGEST, WATCHED};
use crate::params::scorer_digest;
use crate::traces::Found;

/// MLflow's SDK sends a trace's tags and metadata after its spans, with this key. Other exporters never send it.
const FINALIZED: &str = "mlflow.trace.infoFinalized";
/// How long the last parts of a trace without that key are given to arrive.
const SETTLE_MS: i64 = 5000;

/// A trace without its spans.
#[derive(Clone)]
pub struct LiveTrace(pub(super) Found);

/// What an assessment says under [`WATCHED`]. It is the only record of what is done, so a kill loses nothing.
#[derive(Serialize, Deserialize)]
pub(super) struct Mark {
    pub scorer: String,
    /// How many traces the scorer was given.
    pub turns: usize,
    /// How many assessments the call came to.
    pub of: usize,
}

impl Mark {
    pub fn on(assessment: &Assessment) -> Option<Self> {
        serde_json::from_str(assessment.metadata.get(WATCHED)?).ok()
    }
}

impl LiveTrace {
    /// MLflow's id for it.
    pub fn id(&self) -> &str {
        &self.0.info.trace_id
    }

    /// In milliseconds since 1970, by the app's clock.
    pub fn start_ms(&self) -> i64 {
        DateTime::parse_from_rfc3339(&self.0.info.request_time).map_or(0, |time| time.timestamp_millis())
    }

    /// Likewise.
    pub fn end_ms(&self) -> i64 {
        let seconds =
            self.0.info.execution_duration.as_ref().and_then(|text| text.strip_suffix('s')?.parse::<f64>().ok());
        self.start_ms().saturating_add((seconds.unwrap_or(0.0) * 1000.0) as i64)
    }

    /// Whether it has ended, and the server has all that the app has to say about it.
    pub fn is_complete(&self, now_ms: i64) -> bool {
        let info = &self.0.info;
        let is_settled = info.trace_metadata.contains_key(FINALIZED) || self.end_ms() < now_ms - SETTLE_MS;
        info.state != "IN_PROGRESS" && is_settled
    }

    /// The id of its session.
    pub fn conversation(&self) -> Option<String> {
        self.0.info.conversation().map(|(_, id)| id)
    }

    /// Its tags.
    pub fn tags(&self) -> &IndexMap<String, String> {
        &self.0.info.tags
    }

    /// The result that `step` has left on it for a conversation of so many `turns`, or for itself with one.
    pub fn stored_call(&self, step: &Step, turns: usize) -> Option<Call> {
        let assessments = &self.0.info.assessments;
        let is_this_call = |mark: &Mark| mark.scorer == step.name && mark.turns == turns;
        let marked = assessments.iter().filter_map(|one| Some((one, Mark::on(one).filter(is_this_call)?)));
        let (mut found, marks): (Vec<&Assessment>, Vec<Mark>) = marked.unzip();
        if !marks.iter().any(|mark| mark.of <= marks.len()) {
            // A run of the very same scorer would otherwise be paid for again.
            let is_of_run = |one: &&Assessment| {
                one.metadata.contains_key(ORIGIN) && one.metadata.get(SCORER_DIGEST) == Some(&scorer_digest(step))
            };
            found = assessments.iter().filter(is_of_run).collect();
        }
        let feedback: Vec<_> = found.into_iter().filter_map(Assessment::to_feedback).collect();
        (!feedback.is_empty()).then(|| Ok(feedback).into())
    }
}
