//! What a plugin says about itself. `docs/reference/interface.md` is the reference for authors.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Aggregation, Failure, Need, Object};

/// The reply of `describe`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Description {
    /// The plugin's name.
    pub name: String,
    /// Its version.
    pub version: Option<String>,
    /// What it is for.
    pub description: Option<String>,
    /// Its licence, as an SPDX expression.
    pub license: Option<String>,
    /// Its scorers and adapters.
    pub entries: Vec<Entry>,
    /// The functions of a script that `PLUGIN#NAME` may call to make its entries.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub factories: Vec<Factory>,
    /// Why it has nothing to describe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

/// A function of a script.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Factory {
    /// Its name.
    pub name: String,
    /// Those that take a keyword.
    pub parameters: Vec<String>,
    /// Whether it makes scorers that are not among the entries.
    pub is_left_out: bool,
}

/// One scorer or adapter of a plugin.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    /// What `PLUGIN#NAME` selects.
    pub name: String,
    /// Whether it scores or predicts.
    pub kind: Kind,
    /// What it does.
    pub description: Option<String>,
    /// The JSON Schema of its config.
    pub config: Option<serde_json::Value>,
    /// What it asks to be granted.
    pub capabilities: Capabilities,
    /// The built-in that runs in its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub builtin: Option<BuiltinUse>,
    /// Among built-ins of one name, this one runs when the config has this key as `true`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selected_by: Option<String>,
    /// The Python packages that its code uses, and that are absent or there in part only.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lacks: Vec<String>,
    /// Those that it goes on without.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prefers: Vec<String>,
    /// The name of what it remembers from row to row, for which it needs one instance for all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// It remembers nothing, so an instance may serve any rows.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stateless: bool,
}

/// What an [`Entry`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// It turns a row into feedback.
    #[default]
    Scorer,
    /// It turns inputs into outputs.
    Adapter,
}

/// What an entry asks for. It gets only what the user grants as well.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Capabilities {
    /// It calls a model.
    pub llm: bool,
    /// That model gives vectors, so the judges' model will not do.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub embeds: bool,
    /// The models that its own judges name.
    pub models: Vec<String>,
    /// The origins that it calls; `*` leaves them to the user.
    pub http: Vec<String>,
    /// It reads folders.
    pub read: bool,
    /// The SQLite file that it hands to its children; or, ending in `/`, the folder of such files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub database: Option<String>,
    /// The language of its children, whose runtime is then made ready before the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs: Option<CodeLanguage>,
    /// Those of `llm`, `http` and `read` that it can do without, and takes if they are granted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub optional: Vec<String>,
}

/// What `run-code` can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CodeLanguage {
    /// On CPython.
    Python,
    /// On QuickJS.
    JavaScript,
}

/// A built-in scorer as a plugin names it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BuiltinUse {
    /// The built-in's name.
    #[serde(rename = "use")]
    pub source: String,
    /// Its config. The engine refuses `base_url` and `extra_headers` here.
    pub config: Object,
    /// The judge's model.
    pub model: Option<String>,
    /// The judge's sampling settings.
    pub inference_params: Option<Object>,
    /// Its aggregations.
    pub aggregations: Option<Vec<Aggregation>>,
}

/// The reply of `configure`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    /// The fields to copy in.
    pub needs: Vec<Need>,
    /// What one call covers.
    pub scope: Scope,
    /// The feedback that it gives.
    pub feedback: Vec<FeedbackPlan>,
    /// Whether it may give other feedback too.
    pub dynamic: bool,
    /// The way that its own rule for passing points, for all its feedback.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pass_direction: Option<Direction>,
    /// Its default aggregations.
    pub aggregations: Option<Vec<Aggregation>>,
    /// The aggregations that it computes itself.
    pub custom_aggregations: Vec<String>,
    /// What this config needs, in place of the entry's capabilities.
    pub capabilities: Option<Capabilities>,
    /// What the user should know before the run.
    pub warnings: Vec<String>,
}

/// What one call of a scorer covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// One row.
    #[default]
    Row,
    /// One conversation.
    Session,
}

/// One feedback that a scorer declares.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FeedbackPlan {
    /// Its name, if it is not the scorer's.
    pub name: Option<String>,
    /// The least valid value.
    pub min: Option<f64>,
    /// The greatest valid value.
    pub max: Option<f64>,
    /// Which way is better.
    pub direction: Direction,
    /// Whether it has a `NAME/corpus` metric.
    pub corpus: bool,
    /// What its numbers count, such as `ms`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
}

/// Which way a value is better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// As for accuracy.
    #[default]
    Higher,
    /// As for latency.
    Lower,
}
