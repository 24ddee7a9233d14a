//! Whether a candidate may take a baseline's place.

use indexmap::IndexMap;
use scorebox_model::Direction;
use scorebox_model::text::counted;
use scorebox_store::{Run, Status};
use serde::Serialize;

use super::regression::check_pairing;
use super::syntax::{Condition, Rule};
use super::{declared_measure, measures_time, parse_all};
use crate::compare::MIN_PAIRED;
use crate::markdown::number;
use crate::{Change, Comparison, Error, Quantity, Summary, Verdict, summarize};

/// The decision on a candidate.
#[derive(Clone, Debug, Serialize)]
pub struct Promotion {
    /// [`Verdict::Passed`] if it may.
    pub verdict: Verdict,
    /// Why not.
    pub reasons: Vec<String>,
}

impl Promotion {
    fn refuse(&mut self, verdict: Verdict, reason: String) {
        self.verdict = self.verdict.max(verdict);
        if !self.reasons.contains(&reason) {
            self.reasons.push(reason);
        }
    }
}

/// Passes a `candidate` that meets its gates and, on the same rows, is at least as good as `baseline` on every
/// metric that they name.
pub fn judge_promotion(candidate: &Run, baseline: Option<&Run>) -> Result<Promotion, Error> {
    let after = summarize(candidate, baseline)?;
    let mut promotion = Promotion { verdict: after.verdict(), reasons: Vec::from_iter(after.incomplete.clone()) };
    // Without a gate on a metric, there is nothing to set against the baseline.
    if parse_all(candidate.manifest())?.iter().all(|gate| gate.is_about_rows()) {
        promotion.refuse(Verdict::Incomplete, "The run has no gates; run it with at least one `--gate`.".to_owned());
    }
    for gate in after.gates.iter().filter(|gate| !gate.passed) {
        let reason = gate.reason.as_deref().unwrap_or_default();
        promotion.refuse(gate.verdict, format!("The gate `{}` did not pass: {reason}.", gate.gate));
    }
    let (Some(baseline), Some(comparison)) = (baseline, &after.baseline) else { return Ok(promotion) };

    let unpaired = comparison.only_base + comparison.only_candidate;
    if baseline.manifest().status != Status::Finished {
        promotion.refuse(Verdict::Incomplete, "The baseline has not finished.".to_owned());
    } else if unpaired > 0 {
        let rows = counted(unpaired, "row");
        promotion.refuse(Verdict::Incomplete, format!("Only one of the runs has {rows}; run both on the same data."));
    } else {
        let sides = Sides { before: &summarize(baseline, None)?, after: &after, comparison };
        let conditions: Vec<_> =
            parse_all(candidate.manifest())?.into_iter().flat_map(|gate| gate.conditions).collect();
        for condition in &conditions {
            // A metric that is held within a range has no better side.
            let is_opposite = |other: &Condition| {
                (mean_of(&other.name), &other.slices) == (mean_of(&condition.name), &condition.slices)
                    && bounded_side(other).zip(bounded_side(condition)).is_some_and(|(one, other)| one != other)
            };
            // Measured time differs between any two runs, so its gate alone decides.
            let mut timers = candidate.manifest().scorers.iter().filter(|step| measures_time(step));
            if timers.any(|step| declared_measure(&condition.name, step).is_some()) {
                continue;
            }
            sides.check_rows(condition, &mut promotion);
            if !conditions.iter().any(is_opposite) {
                sides.check(condition, &mut promotion);
            }
        }
    }
    Ok(promotion)
}

/// The way that a threshold lets its metric go.
fn bounded_side(condition: &Condition) -> Option<Direction> {
    let Rule::Threshold(threshold) = condition.rule else { return None };
    threshold.direction()
}

/// The feedback, if `name` is its mean.
fn mean_of(name: &str) -> &str {
    name.strip_suffix("/mean").unwrap_or(name)
}

fn place(slice: Option<(&str, &str)>) -> String {
    slice.map(|(tag, label)| format!(" in `{tag}={label}`")).unwrap_or_default()
}

struct Sides<'a> {
    before: &'a Summary,
    after: &'a Summary,
    comparison: &'a Comparison,
}

impl Sides<'_> {
    /// Whatever its metric does, the candidate may not fail more rows of the feedback, or leave many without a value.
    fn check_rows(&self, condition: &Condition, promotion: &mut Promotion) {
        let min_paired = match condition.rule {
            Rule::NoRegression { min_paired, .. } => min_paired,
            Rule::Threshold(_) => MIN_PAIRED,
        };
        let metric = condition.name.as_str();
        let name = match metric.rsplit_once('/') {
            Some((feedback, _)) if !self.after.feedback.contains_key(metric) => feedback,
            _ => metric,
        };
        for slice in self.slices(condition) {
            let Some(change) = self.change(name, slice) else { continue };
            if let Err(reason) = check_pairing(name, change, min_paired) {
                promotion.refuse(Verdict::Incomplete, format!("Too few rows compare{}: {reason}.", place(slice)));
            }
            let passes = if change.of == Quantity::Passes { Some(change) } else { change.pass_rate.as_deref() };
            if let Some(passes) = passes.filter(|passes| passes.loss() > 0.0) {
                let [before, after] = [passes.base, passes.candidate].map(number);
                let reason = format!("The pass rate of `{name}`{} fell from {before} to {after}.", place(slice));
                promotion.refuse(Verdict::GateFailed, reason);
            }
        }
    }

    fn check(&self, condition: &Condition, promotion: &mut Promotion) {
        let name = &condition.name;
        let direction = match condition.rule {
            Rule::Threshold(_) => bounded_side(condition),
            Rule::NoRegression { .. } => self.change_of_mean(name, None).map(|change| change.direction),
        };
        // Whatever meets an `==` is as good as can be.
        let Some(direction) = direction else { return };
        for slice in self.slices(condition) {
            let place = place(slice);
            let Some([before, after]) = self.values(name, slice) else {
                let reason =
                    format!("The runs do not both have `{name}`{place}; run both with the same scorers and gates.");
                promotion.refuse(Verdict::Incomplete, reason);
                continue;
            };
            let loss = if direction == Direction::Higher { before - after } else { after - before };
            // The same values in another order may sum to another last digit.
            if loss > 4.0 * f64::EPSILON * before.abs() {
                let (before, after) = (number(before), number(after));
                promotion.refuse(Verdict::GateFailed, format!("`{name}`{place} got worse, from {before} to {after}."));
            }
        }
    }

    /// The tag and label of each slice that `condition` is about, or `None` for the whole run.
    fn slices<'s>(&'s self, condition: &'s Condition) -> Vec<Option<(&'s str, &'s str)>> {
        let Some(selection) = &condition.slices else { return vec![None] };
        let labels = self.after.slices.get(&selection.tag).into_iter().flat_map(IndexMap::keys);
        let chosen = labels.filter(|&label| selection.value.as_ref().is_none_or(|value| value == label));
        chosen.map(|label| Some((selection.tag.as_str(), label.as_str()))).collect()
    }

    fn change(&self, feedback: &str, slice: Option<(&str, &str)>) -> Option<&Change> {
        match slice {
            Some((tag, label)) => self.comparison.slices.get(tag)?.get(label)?.feedback.get(feedback),
            None => self.comparison.feedback.get(feedback),
        }
    }

    fn change_of_mean(&self, name: &str, slice: Option<(&str, &str)>) -> Option<&Change> {
        self.change(mean_of(name), slice).filter(|change| change.of == Quantity::Values)
    }

    /// The baseline's and the candidate's value. Means are over the rows that have a value in both.
    fn values(&self, name: &str, slice: Option<(&str, &str)>) -> Option<[f64; 2]> {
        if let Some(change) = self.change_of_mean(name, slice) {
            return Some([change.base, change.candidate]);
        }
        let value = |summary: &Summary| {
            let metrics = match slice {
                Some((tag, label)) => &summary.slices.get(tag)?.get(label)?.metrics,
                None => &summary.metrics,
            };
            let is_zero_if_absent = name.ends_with("error_count")
                || name.split_once("/share/").is_some_and(|(feedback, _)| summary.feedback.contains_key(feedback));
            metrics.get(name).copied().or(is_zero_if_absent.then_some(0.0))
        };
        Some([value(self.before)?, value(self.after)?])
    }
}
