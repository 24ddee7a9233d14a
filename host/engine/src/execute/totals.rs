//! The metrics that plugins compute: `NAME/corpus` from summed counts, and custom aggregations.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use scorebox_model::secret::redacted;
use scorebox_model::{Failure, FeedbackPlan};
use scorebox_store::{Run, Slot, TagColumn, Total};

use crate::backend::{Attempt, Runner};

/// The whole run, or the positions of a tag and of one of its labels.
type Group = Option<(usize, u32)>;

/// Must be called within the async runtime if any scorer is a program.
pub fn compute(run: &Run, runners: &[Arc<Runner>], attempt: Attempt) -> Result<Vec<Total>> {
    let has_corpus = |runner: &Arc<Runner>| runner.step.plan.feedback.iter().any(|declared| declared.corpus);
    let has_custom = |runner: &Arc<Runner>| !runner.step.plan.custom_aggregations.is_empty();
    if !runners.iter().any(|runner| has_corpus(runner) || has_custom(runner)) {
        return Ok(Vec::new());
    }
    let tags = scorebox_analysis::slice_columns(run, &run.manifest().slices)?;
    let mut totals = Vec::new();
    let mut add = |metric: String, group: Group, value: Result<f64, Failure>| {
        let slice = group.map(|(tag, label)| (tags[tag].tag.clone(), tags[tag].labels[label as usize].clone()));
        let finite = |value: f64| if value.is_finite() { Ok(value) } else { Err(format!("it came to {value}")) };
        totals.push(Total { metric, slice, value: value.map_err(redacted).and_then(finite) });
    };

    for (scorer, runner) in runners.iter().enumerate() {
        for declared in runner.step.plan.feedback.iter().filter(|declared| declared.corpus) {
            let name = runner.step.feedback_name(&declared.name);
            for (group, sums) in sum_counts(run, scorer, name, &tags)? {
                let total = runner
                    .open(attempt, Slot::at(0, 1))
                    .and_then(|mut instance| instance.total(own_name(runner, declared), &sums));
                add(format!("{name}/corpus"), group, total);
            }
        }
    }
    if runners.iter().any(has_custom) {
        let scores = run.scores()?;
        for column in scores.columns.iter().filter(|column| has_custom(&runners[column.scorer])) {
            let mut values: BTreeMap<Group, Vec<f64>> = BTreeMap::new();
            for entry in &column.entries {
                let row = Slot::at(entry.slot as usize, scores.repeat).row;
                groups_of(&tags, row).for_each(|group| values.entry(group).or_default().extend(entry.number()));
            }
            let runner = &runners[column.scorer];
            for (group, values) in values.iter().filter(|(_, values)| !values.is_empty()) {
                for name in &runner.step.plan.custom_aggregations {
                    let value = futures::executor::block_on(runner.aggregate(name, values, attempt));
                    add(format!("{}/{name}", column.name), *group, value);
                }
            }
        }
    }
    Ok(totals)
}

fn groups_of(tags: &[TagColumn], row: u32) -> impl Iterator<Item = Group> {
    let slices = tags.iter().enumerate().map(move |(tag, column)| Some((tag, column.rows[row as usize])));
    std::iter::once(None).chain(slices)
}

/// The name under which the plugin itself knows a feedback.
fn own_name<'a>(runner: &'a Runner, declared: &'a FeedbackPlan) -> &'a str {
    let Some(name) = &declared.name else { return &runner.step.entry };
    runner.step.renamed.iter().find(|(_, renamed)| *renamed == name).map_or(name, |(own, _)| own)
}

fn sum_counts(run: &Run, scorer: usize, name: &str, tags: &[TagColumn]) -> Result<BTreeMap<Group, Vec<f64>>> {
    let (index, step) = (run.index()?, &run.manifest().scorers[scorer]);
    let mut reader = index.reader()?;
    let mut sums: BTreeMap<Group, Vec<f64>> = BTreeMap::new();
    for slot in index.slots() {
        let Some(call) = reader.call(slot, scorer)? else { continue };
        let named = call.feedback().iter().filter(|feedback| step.feedback_name(&feedback.name) == name);
        for feedback in named.filter(|feedback| feedback.outcome.failure().is_none()) {
            let counts = feedback.decode_extra()?.counts;
            for group in groups_of(tags, slot.row) {
                let sums = sums.entry(group).or_default();
                sums.resize(sums.len().max(counts.len()), 0.0);
                sums.iter_mut().zip(&counts).for_each(|(sum, count)| *sum += count);
            }
        }
    }
    Ok(sums)
}
