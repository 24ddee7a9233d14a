//! The choices that concern a whole run.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The one gate that names no metric. It passes when no row failed a check.
pub const NO_FAILED_ROWS: &str = "no_failed_rows";

/// The most times that a run may repeat each row.
pub const MAX_REPEAT: u32 = 1000;

/// What a run keeps so that `resume` goes on as it began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunSettings {
    /// Calls to models and apps in flight.
    pub concurrency: Option<usize>,
    /// Replies are neither read from the cache nor written to it.
    pub no_cache: bool,
    /// The most model calls, over all the processes that work on the run.
    pub max_calls: Option<u64>,
    /// The same for tokens.
    pub max_tokens: Option<u64>,
    /// The most model calls a second.
    pub rate_limit: Option<f64>,
    /// By model URI.
    pub prices: IndexMap<String, Price>,
    /// The run is not logged, even where a server is set up.
    pub no_mlflow: bool,
    /// The MLflow experiment, in place of the one that the environment names.
    pub experiment: Option<String>,
    /// By default all, or those that an earlier upload took.
    pub mlflow_rows: Option<RowChoice>,
    /// The most turns of a simulated conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_turns: Option<u32>,
    /// The tag that rows share which are attempts at one task. Without it, a task is a row with its repeats.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts_by: Option<String>,
    /// The numbers of attempts to give `pass_at_K` and `pass_all_K` for.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub k: BTreeSet<u32>,
    /// The manifest's adapter is that of the run whose predictions these are, and is never called.
    pub has_copied_predictions: bool,
}

/// What a million tokens of a model cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// The price of a million prompt tokens.
    pub input: f64,
    /// The price of a million reply tokens.
    pub output: f64,
    /// The price of a million prompt tokens that the provider had cached; by default that of others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached_input: Option<f64>,
}

impl Price {
    /// What so many prompt `tokens` cost, of which some were `cached`.
    pub fn of_input(&self, tokens: u64, cached: u64) -> f64 {
        let cached = cached.min(tokens);
        ((tokens - cached) as f64 * self.input + cached as f64 * self.cached_input.unwrap_or(self.input)) / 1e6
    }

    /// What so many reply tokens cost.
    pub fn of_output(&self, tokens: u64) -> f64 {
        tokens as f64 * self.output / 1e6
    }
}

/// Which rows get a trace on MLflow's server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RowChoice {
    /// Every row.
    #[default]
    All,
    /// Those that failed or have an error.
    Failed,
    /// None: only the run and its metrics.
    None,
}

impl FromStr for RowChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        serde_json::from_value(text.into()).map_err(|_| format!("`{text}` is not one of all, failed and none"))
    }
}

impl fmt::Display for RowChoice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// Every `count`th row of a dataset, starting with row `index - 1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    /// From 1 to `count`.
    pub index: u32,
    /// The number of shards.
    pub count: u32,
}

impl Shard {
    /// Whether the dataset's row at `place` is in it.
    #[inline]
    pub fn has(self, place: usize) -> bool {
        place % self.count as usize == self.index as usize - 1
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }))
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or_else(|| format!("`{text}` is not a shard; write I/N with I from 1 to N, as in `2/4`"))
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        format!("{}/{}", shard.index, shard.count)
    }
}

/// How many rows may have an error before a run is incomplete.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MaxErrors {
    /// A number of rows.
    Rows(u64),
    /// A percentage of the rows.
    Percent(f64),
}

impl MaxErrors {
    /// Whether `with_errors` out of `rows` is within the allowance.
    pub fn allows(self, with_errors: u64, rows: u64) -> bool {
        match self {
            Self::Rows(most) => with_errors <= most,
            Self::Percent(percent) => with_errors == 0 || with_errors as f64 * 100.0 / rows as f64 <= percent,
        }
    }
}

impl FromStr for MaxErrors {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_suffix('%') {
            Some(percent) => percent.trim().parse().ok().filter(|n| (0.0..=100.0).contains(n)).map(Self::Percent),
            None => text.parse().ok().map(Self::Rows),
        }
        .ok_or_else(|| format!("`{text}` is not an error allowance; write a number of rows or a share, as in `2%`"))
    }
}

/// A version of a prompt in MLflow's registry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PromptVersion {
    /// The prompt's name.
    pub name: String,
    /// The version that the URI resolved to.
    pub version: String,
}
