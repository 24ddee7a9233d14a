//! Versions and aliases in MLflow's prompt registry.

use anyhow::Context;
use scorebox_analysis::{Promotion, Verdict, judge_promotion};
use scorebox_mlflow::Prompt;
use scorebox_store::Run;
use scorebox_suite::{PromptAddress, RunRef};
use serde_json::Value;

use super::run::baseline_of;
use crate::engine::Engine;
use crate::error::{Result, bail, ensure};

/// Adds a version to the prompt `name`, and points `aliases` at it.
pub fn register_prompt(
    engine: &Engine,
    name: &str,
    template: &Value,
    message: Option<&str>,
    aliases: Vec<String>,
) -> Result<Prompt> {
    let client = engine.mlflow()?;
    let prompt = client.register_prompt(name, template, message)?;
    for alias in &aliases {
        client
            .set_alias(name, alias, &prompt.version)
            .with_context(|| format!("{} is registered, but has no alias `{alias}`", prompt.uri()))?;
    }
    Ok(Prompt { aliases, ..prompt })
}

/// Points `alias` at the version at `address`, if its `run` passes its gates and is no worse than the baseline.
pub fn promote_prompt(
    engine: &Engine,
    address: &PromptAddress,
    alias: &str,
    run: &RunRef,
    baseline: Option<&RunRef>,
) -> Result<(Prompt, Promotion)> {
    let client = engine.mlflow()?;
    let prompt = client.prompt(address.as_str())?;
    let wanted = prompt.uri();
    let candidate = engine.find_run(run)?;
    let id = &candidate.manifest().id;
    match prompt_of(&candidate) {
        Some(used) if used == wanted => {}
        Some(used) => bail!("run {id} used {used}, not {wanted}; name the right one with --run"),
        None => bail!("run {id} used no registered prompt; evaluate {wanted} and name that run with --run"),
    }

    let target = PromptAddress::of_alias(&prompt.name, alias);
    let current = client.find_prompt(target.as_str())?.map(|current| current.uri());
    let baseline = baseline_of(engine, &candidate, baseline)?;
    // Beating some other version says nothing about the one that would be replaced.
    if let Some(current) = current
        && current != wanted
    {
        let is_fair = baseline.as_ref().is_some_and(|run| prompt_of(run).is_none_or(|used| used == current));
        ensure!(is_fair, "{target} is {current}; name a run of that version with --baseline");
    }
    let is_itself = baseline.as_ref().is_some_and(|baseline| baseline.manifest().id == *id);
    ensure!(!is_itself, "run {id} cannot be its own baseline");

    let promotion = judge_promotion(&candidate, baseline.as_ref())?;
    if promotion.verdict == Verdict::Passed {
        client.set_alias(&prompt.name, alias, &prompt.version)?;
    }
    Ok((prompt, promotion))
}

fn prompt_of(run: &Run) -> Option<String> {
    run.manifest().prompt.as_ref().map(|used| format!("prompts:/{}/{}", used.name, used.version))
}
