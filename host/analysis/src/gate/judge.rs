//! Whether a run meets a gate. In doubt it does not.

use indexmap::IndexMap;
use scorebox_model::text::{counted, did_you_mean, grouped};
use scorebox_model::{Threshold, spelled};
use scorebox_store::{Column, EntryValue, Status};

use super::evidence::Evidence;
use super::finding::{Finding, GateResult, test};
use super::omissions::check_label;
use super::regression::{check_pairing, no_regression};
use super::syntax::{Condition, Rule, Selection};
use super::{Gate, MEAN, MEANS_ONLY, Measure, counts_errors, missing_baseline, unknown};
use crate::markdown::quoted;
use crate::statistics::ALPHA;
use crate::{Change, FeedbackSummary, Summary, Verdict};

/// The whole run, or one slice.
struct Scope<'a> {
    slice: Option<(&'a str, &'a str)>,
    metrics: &'a IndexMap<String, f64>,
    feedback: &'a IndexMap<String, FeedbackSummary>,
}

impl Evidence<'_> {
    pub fn judge(&self, gate: &Gate) -> GateResult {
        if gate.is_about_rows() {
            return GateResult::of(gate.to_string(), [self.no_failed_rows()]);
        }
        let by_condition = gate.conditions.iter().map(|condition| self.findings(condition));
        let findings = by_condition.flat_map(|findings| findings.unwrap_or_else(|reason| vec![Err(reason)]));
        GateResult::of(gate.to_string(), findings)
    }

    fn check_finished(&self) -> Result<(), String> {
        if self.manifest.status == Status::Finished { Ok(()) } else { Err("the run has not finished".to_owned()) }
    }

    fn no_failed_rows(&self) -> Finding {
        self.check_finished()?;
        let Summary { failed_rows, rows, feedback, .. } = self.summary;
        if *failed_rows > 0 {
            let reason = format!("{} of {} failed a check", grouped(*failed_rows), counted(*rows, "row"));
            return Ok((Verdict::GateFailed, Some(reason)));
        }
        // A run without scorers is as the user asked: it only predicts, or its judges were allowed to be left out.
        if !self.manifest.scorers.is_empty() && feedback.values().all(|feedback| feedback.scored == 0) {
            return Err("no row was scored".to_owned());
        }
        Ok((Verdict::Passed, None))
    }

    fn findings(&self, condition: &Condition) -> Result<Vec<Finding>, String> {
        self.check_finished()?;
        let name = condition.name.as_str();
        let measure = |column: &Column| Measure::of(name, &self.manifest.scorers[column.scorer], &column.name);
        let targets = self.scores.columns.iter().filter_map(|column| Some((column, measure(column)?)));
        let target = targets.max_by_key(|(column, _)| column.name.len());
        match target {
            Some((column, measure)) => self.check_column(condition, column, measure)?,
            None if counts_errors(name, self.manifest) => {}
            None => return Err(unknown(name, self.summary.feedback.keys().map(String::as_str).collect())),
        }

        let scopes = self.scopes(condition.slices.as_ref())?;
        let judge = |scope: &Scope<'_>| match (condition.rule, target) {
            (Rule::Threshold(threshold), None) => {
                Ok(test(name, scope.metrics.get(name).copied().unwrap_or(0.0), threshold))
            }
            (Rule::Threshold(threshold), Some((column, measure))) => {
                self.threshold(scope, name, column, measure, threshold)
            }
            (Rule::NoRegression { margin, min_paired }, Some((column, MEAN))) => {
                self.check_errors(scope, &column.name)?;
                let change = self.change(scope, &column.name)?;
                check_pairing(&column.name, change, min_paired)?;
                // Bonferroni: many slices together raise no more false alarms than one would.
                no_regression(&column.name, change, margin, ALPHA / scopes.len() as f64)
            }
            (Rule::NoRegression { .. }, _) => Err(MEANS_ONLY.to_owned()),
        };
        let placed = |scope: &Scope<'_>| {
            let place = |reason: String| match scope.slice {
                Some((tag, value)) => format!("in `{tag}={value}`, {reason}"),
                None => reason,
            };
            judge(scope).map(|(verdict, reason)| (verdict, reason.map(place))).map_err(place)
        };
        Ok(scopes.iter().map(placed).collect())
    }

    fn scopes<'s>(&'s self, selection: Option<&'s Selection>) -> Result<Vec<Scope<'s>>, String> {
        let Some(Selection { tag, value }) = selection else {
            return Ok(vec![Scope { slice: None, metrics: &self.summary.metrics, feedback: &self.summary.feedback }]);
        };
        let slices = self.summary.slices.get(tag).ok_or_else(|| format!("the run is not sliced by `{tag}`"))?;
        if slices.keys().all(|label| label == scorebox_store::TagColumn::UNTAGGED) {
            return Err(format!("no row has the tag `{tag}`"));
        }
        if let Some(value) = value.as_ref().filter(|value| !slices.contains_key(*value)) {
            let hint = did_you_mean(value, slices.keys().map(String::as_str));
            return Err(format!("no row has `{tag}={value}` (known: {}){hint}", quoted(slices.keys())));
        }
        let chosen = slices.iter().filter(|(label, _)| value.as_ref().is_none_or(|value| value == *label));
        Ok(chosen
            .map(|(label, slice)| Scope {
                slice: Some((tag, label)),
                metrics: &slice.metrics,
                feedback: &slice.feedback,
            })
            .collect())
    }

    /// What must hold of the feedback as a whole, whichever slices are judged.
    fn check_column(&self, condition: &Condition, column: &Column, measure: Measure<'_>) -> Result<(), String> {
        if let Measure::Share(label) = measure {
            check_label(column, label)?;
        }
        // Only now is it known that a scorer which declares no range gives verdicts.
        let has_verdicts = column.entries.iter().any(|entry| matches!(entry.value(), EntryValue::Verdict(_)));
        let has_numbers = column.entries.iter().any(|entry| matches!(entry.value(), EntryValue::Number(_)));
        let declared = self.manifest.scorers[column.scorer].range(&column.name);
        condition.check_range(measure.range(if has_verdicts && !has_numbers { [0.0, 1.0] } else { declared }))?;
        self.check_omissions(column, measure, condition.rule)?;
        self.check_lost_slices(condition, &column.name)
    }

    /// A slice that has gone has no scope of its own to fail in.
    fn check_lost_slices(&self, condition: &Condition, name: &str) -> Result<(), String> {
        let Some(Selection { tag, value: None }) = &condition.slices else { return Ok(()) };
        let Some(comparison) = &self.summary.baseline else { return Ok(()) };
        match (condition.rule, comparison.lost_slices.get(&(name.to_owned(), tag.clone()))) {
            (Rule::NoRegression { min_paired, .. }, Some(labels)) if min_paired > 0.0 => Err(format!(
                "only the baseline has rows whose `{tag}` is {}; run both on the same rows, or give `min_paired=0`",
                quoted(labels)
            )),
            _ => Ok(()),
        }
    }

    fn check_errors(&self, scope: &Scope<'_>, name: &str) -> Result<(), String> {
        let Some(&FeedbackSummary { scored, unaveraged, skipped, errors, mean, .. }) = scope.feedback.get(name) else {
            return Err(format!("`{name}` has no value"));
        };
        let calls = grouped(scored + unaveraged + skipped + errors);
        let coverage = format!("{} of {calls} scored, {}", grouped(scored), counted(errors, "error"));
        if scored + unaveraged == 0 && mean.is_none() {
            Err(format!("`{name}` has no value: {coverage}"))
        } else if errors > 0 && self.summary.incomplete.is_some() {
            Err(format!(
                "`{name}` has errors beyond `{option}`: {coverage}",
                option = spelled!("--max-errors", "max_errors=")
            ))
        } else {
            Ok(())
        }
    }

    fn threshold(
        &self,
        scope: &Scope<'_>,
        name: &str,
        column: &Column,
        measure: Measure<'_>,
        threshold: Threshold,
    ) -> Finding {
        self.check_errors(scope, &column.name)?;
        let key = if name == column.name { format!("{name}/mean") } else { name.to_owned() };
        match (scope.metrics.get(&key), measure) {
            (Some(value), _) => Ok(test(&key, *value, threshold)),
            (None, Measure::Share(label)) => {
                let reason = format!("no row has the label `{label}` (seen: {})", quoted(&column.labels));
                Ok((test(&key, 0.0, threshold).0, Some(reason)))
            }
            (None, _) => Err(format!("`{key}` has no value")),
        }
    }

    fn change(&self, scope: &Scope<'_>, name: &str) -> Result<&Change, String> {
        let comparison = self.summary.baseline.as_ref().ok_or_else(|| missing_baseline(self.manifest))?;
        let changes = match scope.slice {
            Some((tag, value)) => &comparison.slices[tag][value].feedback,
            None => &comparison.feedback,
        };
        changes.get(name).ok_or_else(|| match comparison.paired {
            0 => "no row pairs with the baseline; rows pair by `id`, else by their inputs".to_owned(),
            _ => format!("no row has a value of `{name}` in both this run and the baseline"),
        })
    }
}
