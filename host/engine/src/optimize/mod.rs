//! Prompt optimisation: a model proposes rewrites, each is an ordinary run, and the best is judged on other rows.

mod budget;
mod metric;
mod rewrite;
mod search;
mod split;

use anyhow::{Context, Result, ensure};
use budget::SearchBudget;
use scorebox_analysis::Change;
use scorebox_model::Spending;
use scorebox_store::Manifest;
use search::Search;
use serde::Serialize;
use serde_json::Value;

use crate::source::Source;
use crate::{Engine, Suite};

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
    fn without_gain(metric: String, trials: Vec<Trial>) -> Self {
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

impl Engine {
    /// Searches for a better `prompt` for the suite's adapter.
    pub fn optimize(&self, suite: &Suite, goal: &Goal) -> Result<Optimization> {
        ensure!(goal.held_out > 0.0 && goal.held_out < 1.0, "the held-out share must be between 0 and 1");
        let adapter =
            suite.predict.as_ref().context("`optimize` needs a suite with `predict`, such as the `chat` adapter")?;
        let mut original = self.prompt_of(adapter)?.map(|prompt| prompt.template).unwrap_or_default();
        ensure!(rewrite::editable(&mut original).is_some(), "`{}` has no `prompt` to optimise", adapter.source);
        let budget = SearchBudget::new(goal.budget, suite.max_tokens);
        // A writer that cannot be used is refused before anything is paid for.
        search::connect_writer(self, suite, goal, budget.caps(Spending::default()))?;

        let id = Manifest::starting_now().id;
        let (source, _) = Source::open(self, suite, None)?;
        let folder = self.store.subfolder(&format!("splits/{id}"))?;
        let [selection, held_out] = split::split(&source, &folder, goal.held_out, suite.seed.unwrap_or(0))?;
        let least = (selection.rows + held_out.rows) * 2 * u64::from(suite.repeat.unwrap_or(1)) + 1;
        ensure!(
            goal.budget >= least,
            "one rewrite takes at least {least} calls on these rows; raise --max-calls, or use --sample"
        );
        let suite = Suite {
            map: Default::default(),
            gates: Vec::new(),
            baseline: None,
            limit: None,
            sample: None,
            shard: None,
            ..suite.clone()
        };
        Search { engine: self, suite, goal, id, selection: &selection, held_out: &held_out, budget }.run(original)
    }
}
