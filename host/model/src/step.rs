mod direction;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Access, Aggregation, Direction, FeedbackPlan, Limits, Object, Plan, Threshold};

/// A scorer or adapter as one run uses it, with everything settled. Manifests record these.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    /// Its name in this run.
    pub name: String,
    /// What the user named: a built-in, a path or an address.
    pub source: String,
    /// The entry of that plugin.
    pub entry: String,
    /// Where it runs.
    pub runtime: Runtime,
    /// The SHA-256 of the plugin's bytes.
    pub digest: Option<String>,
    /// The entry's config.
    pub config: Object,
    /// What `configure` replied, with the feedback names that this run uses.
    pub plan: Plan,
    /// The declared feedback that has another name in this run, by the plugin's own name for it.
    pub renamed: IndexMap<String, String>,
    /// The metrics of each of its feedbacks.
    pub aggregations: Vec<Aggregation>,
    /// What makes a number a pass.
    pub pass_if: Option<Threshold>,
    /// Which way the user says is good, for each of its feedbacks.
    pub direction: Option<Direction>,
    /// The values that a row's fields must have for it to be scored: for each field, any of those listed.
    pub when: IndexMap<String, Vec<serde_json::Value>>,
    /// What its errors count as.
    pub on_error: OnError,
    /// What one call may use.
    pub limits: Limits,
    /// How many rows share an instance.
    pub isolation: Isolation,
    /// What it can reach.
    pub access: Access,
    /// Whether keys were taken out of its config or access, so that it cannot run from this record alone.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_redacted: bool,
}

impl Step {
    /// The name of a feedback or declaration of this step.
    pub fn feedback_name<'a>(&'a self, name: &'a Option<String>) -> &'a str {
        name.as_deref().unwrap_or(&self.name)
    }

    /// What it declared about the feedback `name`.
    pub fn declared(&self, name: &str) -> Option<&FeedbackPlan> {
        self.plan.feedback.iter().find(|declared| self.feedback_name(&declared.name) == name)
    }

    /// Whether its results follow from the data alone.
    pub fn is_pure(&self) -> bool {
        self.runtime.is_contained() && !self.access.calls_out()
    }
}

/// Where a [`Step`] runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    /// In the WebAssembly sandbox.
    #[default]
    Sandbox,
    /// In a native process that the system confines.
    Confined,
    /// In a subprocess, unsandboxed.
    Command,
    /// In the calling program, unsandboxed.
    Caller,
}

impl Runtime {
    /// Whether the code is a plugin's, which reaches only what it was granted and is not believed.
    pub fn is_contained(self) -> bool {
        matches!(self, Self::Sandbox | Self::Confined)
    }
}

/// What an error of a scorer counts as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnError {
    /// A row without a value, which counts against `max_errors`.
    #[default]
    Error,
    /// A failed row with the worst value. It is still shown as an error.
    Fail,
}

/// How many rows share an instance of a scorer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Isolation {
    /// A chunk of up to 1,024 rows.
    #[default]
    Chunk,
    /// One row, so that nothing carries over.
    Row,
    /// All rows, in the dataset's order.
    Run,
    /// Any number, as the scorer remembers nothing that changes its results.
    Any,
}
