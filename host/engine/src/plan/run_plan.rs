//! All that is settled before a run starts or goes on.

use std::sync::Arc;

use scorebox_broker::Broker;
use scorebox_model::Spending;
use scorebox_store::{Manifest, Run};

use super::pace::Pace;
use super::source::Source;
use crate::backend::Runner;

pub struct RunPlan {
    /// With the keys that the folder's copy must lack.
    pub manifest: Manifest,
    pub runners: Runners,
    pub pace: Pace,
    /// The rows that the folder lacks.
    pub source: Option<Source>,
    /// The run that a new folder keeps a copy of.
    pub baseline: Option<Run>,
    /// What the runners call out through. Its budget is the run's.
    pub broker: Option<Broker>,
    /// What the other runs of its matrix have taken from that budget.
    pub spent_elsewhere: Spending,
    /// The server that the run is logged to.
    pub tracker: Option<scorebox_mlflow::Client>,
    /// The calling program ends its MLflow run by itself.
    pub leaves_mlflow_run_open: bool,
}

/// The steps of a run, ready to be called.
pub struct Runners {
    /// Absent when the run has no adapter, or scores another run's predictions.
    pub adapter: Option<Runner>,
    pub scorers: Vec<Arc<Runner>>,
    /// What plays the adapter's user.
    pub user: Option<Runner>,
}

impl Runners {
    pub fn iter(&self) -> impl Iterator<Item = &Runner> {
        self.adapter.iter().chain(self.scorers.iter().map(Arc::as_ref)).chain(&self.user)
    }

    /// Whether the dataset's rows, and no simulated user, say what the app is asked.
    pub fn follows_script(&self) -> bool {
        self.adapter.is_some() && self.user.is_none()
    }
}
