//! Whether a candidate may take a baseline's place.

use indexmap::IndexMap;
use scorebox_model::text::counted;
use scorebox_model::{Comparator, Direction};
use scorebox_store::{Run, Status};
use serde::Serialize;

use super::parse_all;
use super::syntax::{Condition, Rule};
use crate::markdown::number;
use crate::{Comparison, Error, Summary, Verdict, summarize};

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
    if after.gates.is_empty() {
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
    match threshold.comparator {
        Comparator::AtLeast | Comparator::Above => Some(Direction::Higher),
        Comparator::AtMost | Comparator::Below => Some(Direction::Lower),
        Comparator::Equal => None,
    }
}

/// The feedback, if `name` is its mean.
fn mean_of(name: &str) -> &str {
    name.strip_suffix("/mean").unwrap_or(name)
}

struct Sides<'a> {
    before: &'a Summary,
    after: &'a Summary,
    comparison: &'a Comparison,
}

impl Sides<'_> {
    fn check(&self, condition: &Condition, promotion: &mut Promotion) {
        let name = &condition.name;
        let direction = match condition.rule {
            Rule::Threshold(_) => bounded_side(condition),
            Rule::NoRegression { .. } => self.comparison.feedback.get(mean_of(name)).map(|change| change.direction),
        };
        // Whatever meets an `==` is as good as can be.
        let Some(direction) = direction else { return };
        for slice in self.slices(condition) {
            let place = slice.map(|(tag, label)| format!(" in `{tag}={label}`")).unwrap_or_default();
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

    /// The baseline's and the candidate's value. Means are over the rows that have a value in both.
    fn values(&self, name: &str, slice: Option<(&str, &str)>) -> Option<[f64; 2]> {
        let changes = match slice {
            Some((tag, label)) => &self.comparison.slices.get(tag)?.get(label)?.feedback,
            None => &self.comparison.feedback,
        };
        if let Some(change) = changes.get(mean_of(name)) {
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
