//! The ids that a run's rows have on the server.

use scorebox_model::RowChoice;
use scorebox_store::{Evaluation, Run, Slot};

use super::outgoing::{has_failed, trace_id};
use super::state::{State, logged_run_id};
use crate::rows::{mlflow_id, trace_of};

/// Links the rows of a run that was logged to their traces.
pub struct TraceIds {
    run_id: String,
    local_id: String,
    state: State,
}

impl TraceIds {
    /// Nothing, if `run` was not logged.
    pub fn of(run: &Run) -> Option<Self> {
        Some(Self {
            run_id: logged_run_id(run)?,
            local_id: run.manifest().id.clone(),
            state: State::read(run.folder()),
        })
    }

    /// The id of the trace that holds the results of `slot`, unless it is not among the rows that go up.
    pub fn get(&self, slot: Slot, evaluation: &Evaluation<'_>) -> Option<String> {
        if self.state.assessed_in_place.contains(&slot.row) {
            return trace_of(&evaluation.row).map(mlflow_id);
        }
        let goes_up = match self.state.rows {
            RowChoice::All => true,
            RowChoice::Failed => has_failed(evaluation),
            RowChoice::None => false,
        };
        goes_up.then(|| trace_id(&self.run_id, &self.local_id, slot))
    }
}
