//! The feedback whose mean a search improves.

use anyhow::{Context, Result};
use scorebox_analysis::{Change, compare};
use scorebox_model::text::did_you_mean;
use scorebox_model::{Direction, mean};
use scorebox_store::{Run, ScoreEntry};

pub struct Metric {
    pub name: String,
    pub direction: Direction,
}

impl Metric {
    /// The feedback of `run` that is `wanted`, or its first that has numbers.
    pub fn choose(run: &Run, wanted: Option<&str>) -> Result<Self> {
        let scores = run.scores()?;
        let mut numeric =
            scores.columns.iter().filter(|column| column.entries.iter().any(|entry| entry.number().is_some()));
        let names: Vec<&str> = numeric.clone().map(|column| column.name.as_str()).collect();
        let wanted = wanted.map(|name| name.trim_end_matches("/mean"));
        let column =
            numeric.find(|column| wanted.is_none_or(|name| column.name == name)).with_context(|| match wanted {
                Some(name) => {
                    format!("the suite has no feedback `{name}` with numbers or verdicts{}", did_you_mean(name, names))
                }
                None => "no scorer of the suite gives numbers or verdicts to optimise".to_owned(),
            })?;
        let step = &run.manifest().scorers[column.scorer];
        let direction = step.good_direction(&column.name, column.verdicts()).unwrap_or_default();
        Ok(Self { name: column.name.clone(), direction })
    }

    /// How it changed, as `compare` and the gates see it.
    pub fn change(&self, before: &Run, after: &Run) -> Result<Option<Change>> {
        Ok(compare(before, after, &[], 0)?.feedback.swap_remove(&self.name))
    }

    pub fn mean(&self, run: &Run) -> Result<Option<f64>> {
        let scores = run.scores()?;
        Ok(scores.column(&self.name).and_then(|column| mean(column.entries.iter().filter_map(ScoreEntry::number))))
    }
}
