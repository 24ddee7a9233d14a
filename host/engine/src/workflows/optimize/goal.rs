//! What a search is asked for, and what comes of it.

use scorebox_analysis::Change;
use serde::Serialize;
use serde_json::Value;

/// What to optimise, and with what effort.
pub struct Goal {
    /// The feedback whose mean should improve; by default the first.
    pub metric: Option<String>,
    /// The model that writes the prompts; by default the judges'.
    pub model: Option<String>,
    /// The most rewrites.
    pub trials: u32,
    /// The most model calls in all: predictions, judges and rewrites. The suite's `max_tokens` covers the same.
    pub budget: u64,
    /// The share of the rows that is held out.
    pub held_out: f64,
}

/// What came of an optimisation.
#[derive(Debug, Serialize)]
pub struct Optimization {
    /// The feedback that was optimised.
    pub metric: String,
    /// What the held-out rows say.
    pub gain: Gain,
    /// The winner, if it did better than the original on the held-out rows.
    pub prompt: Option<Value>,
    /// The original, as number 0, and each rewrite, on the selection rows.
    pub trials: Vec<Trial>,
    /// The best rewrite against the original on the held-out rows. There is none if no rewrite led on the others.
    pub held_out: Option<Change>,
    /// The runs of the original and of that rewrite on the held-out rows.
    pub held_out_runs: Vec<String>,
    /// The calls that were paid for.
    pub calls: u64,
    /// Their tokens.
    pub tokens: u64,
}

impl Optimization {
    pub(super) fn without_gain(metric: String, trials: Vec<Trial>) -> Self {
        Self {
            metric,
            gain: Gain::None,
            prompt: None,
            trials,
            held_out: None,
            held_out_runs: Vec::new(),
            calls: 0,
            tokens: 0,
        }
    }
}

/// What a rewrite gained on the held-out rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Gain {
    /// It did better, by more than chance explains.
    Significant,
    /// It did better, but that may be chance.
    Unproven,
    /// Nothing.
    None,
}

/// One prompt on the selection rows.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Trial {
    /// Its place in the search.
    pub number: u32,
    /// The prompt.
    pub prompt: Value,
    /// Its run.
    pub run_id: Option<String>,
    /// The mean of the metric.
    pub score: Option<f64>,
    /// Why it has no score.
    pub problem: Option<String>,
}
