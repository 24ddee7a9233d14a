//! All that can refuse a search before it pays.

use anyhow::Context;
use scorebox_model::Spending;
use scorebox_store::Manifest;
use scorebox_suite::RunRequest;

use super::budget::SearchBudget;
use super::goal::{Goal, Optimization};
use super::search::{self, Search};
use super::{rewrite, split};
use crate::engine::Engine;
use crate::error::{Result, ensure};
use crate::plan::{Source, read_prompt};

/// Searches for a better `prompt` for the suite's adapter.
pub fn optimize(engine: &Engine, request: &RunRequest, goal: &Goal) -> Result<Optimization> {
    ensure!(goal.held_out > 0.0 && goal.held_out < 1.0, "the held-out share must be between 0 and 1");
    ensure!(
        request.matrix.is_empty(),
        "`optimize` improves one prompt, and `matrix` stands for several runs; remove it"
    );
    let adapter =
        request.predict.as_ref().context("`optimize` needs a suite with `predict`, such as the `chat` adapter")?;
    let prompt = request.prompt.as_ref().map(|reference| read_prompt(engine, reference)).transpose()?;
    let mut original = prompt.map(|prompt| prompt.template).unwrap_or_default();
    ensure!(rewrite::editable(&mut original).is_some(), "`{}` has no `prompt` to optimise", adapter.source);
    let budget = SearchBudget::new(goal.budget, request.settings.max_tokens);
    // A writer that cannot be used is refused before anything is paid for.
    search::connect_writer(engine, request, goal, budget.caps(Spending::default()))?;

    let id = Manifest::starting_now().id;
    let (source, _) = Source::open(engine, request, None)?;
    let folder = engine.store.subfolder(&format!("splits/{id}"))?;
    let [selection, held_out] = split::split(&source, &folder, goal.held_out, request.seed)?;
    let least = (selection.rows + held_out.rows) * 2 * u64::from(request.repeat.unwrap_or(1)) + 1;
    ensure!(
        goal.budget >= least,
        "one rewrite takes at least {least} calls on these rows; raise --max-calls, or use --sample"
    );
    let request = RunRequest {
        map: Default::default(),
        gates: Vec::new(),
        baseline: None,
        limit: None,
        sample: None,
        shard: None,
        ..request.clone()
    };
    Ok(Search { engine, request, goal, id, selection: &selection, held_out: &held_out, budget }.run(original)?)
}
