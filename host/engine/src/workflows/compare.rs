//! Two runs row by row, or any number in order of merit.

use scorebox_analysis::{Comparison, Ranking, Verdict, rank};
use scorebox_store::Run;
use scorebox_suite::{RunRef, RunRequest};
use serde::Serialize;

use super::pairwise::judge_pairs;
use super::run::find_runs_or_latest;
use crate::engine::Engine;
use crate::error::{Result, bail, ensure};
use crate::plan::Caller;

/// What to add to a comparison.
pub struct CompareOptions {
    /// Tags to compare within, beside those that the runs were sliced by.
    pub slices: Vec<String>,
    /// How many rows of each kind to quote.
    pub examples: usize,
    /// The judge of pairs as its only scorer, with the limits, budget and sample of its calls.
    pub judge: Option<RunRequest>,
}

/// What [`compare`] found.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Compared {
    /// Of a base and a candidate.
    Pair(Box<Comparison>),
    /// Of more runs, or of a matrix.
    Ranked(Box<Ranking>),
}

impl Compared {
    /// The findings for people.
    pub fn to_markdown(&self) -> String {
        match self {
            Self::Pair(comparison) => comparison.to_markdown(),
            Self::Ranked(ranking) => ranking.to_markdown(),
        }
    }

    /// Whatever is found passes, unless a judge left pairs without a verdict.
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Pair(comparison) if comparison.preference.as_ref().is_some_and(|found| found.errors > 0) => {
                Verdict::Incomplete
            }
            _ => Verdict::Passed,
        }
    }
}

/// Compares the runs and matrices of `references`. One run alone is compared with the latest.
pub fn compare(engine: &Engine, references: &[RunRef], options: &CompareOptions, caller: Caller) -> Result<Compared> {
    let mut runs = find_runs_or_latest(engine, references)?;
    let has_matrix = runs.len() > references.len().max(1);
    if let [only] = &runs[..] {
        ensure!(!references.is_empty(), "the latest run, {}, is of no matrix; name the runs", only.manifest().id);
        runs.push(engine.store.find("latest")?);
    }
    match &runs[..] {
        [base, candidate] if !has_matrix || options.judge.is_some() => pair(engine, base, candidate, options, caller),
        _ if options.judge.is_some() => bail!("a judge compares two runs, and these are {}; name two", runs.len()),
        _ => Ok(Compared::Ranked(Box::new(rank(&runs, &options.slices)?))),
    }
}

fn pair(engine: &Engine, base: &Run, candidate: &Run, options: &CompareOptions, caller: Caller) -> Result<Compared> {
    let mut comparison = scorebox_analysis::compare(base, candidate, &options.slices, options.examples)?;
    if let Some(judge) = &options.judge {
        comparison.preference = Some(judge_pairs(engine, base, candidate, judge, options.examples, caller)?);
    }
    Ok(Compared::Pair(Box::new(comparison)))
}
