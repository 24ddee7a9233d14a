//! The rows that a gate's metric says nothing about. They count against `--max-errors`, as errors do.

use scorebox_model::text::counted;
use scorebox_model::{Aggregation, Direction, OnError, Outcome, spelled};
use scorebox_store::{Column, EntryValue, ScoreEntry};

use super::syntax::Rule;
use super::{Evidence, Measure};
use crate::markdown::quoted;

impl Evidence<'_> {
    pub(super) fn check_omissions(&self, column: &Column, measure: Measure<'_>, rule: Rule) -> Result<(), String> {
        let name = &column.name;
        let is_stray = |entry: &&ScoreEntry| match entry.value() {
            EntryValue::Json => true,
            EntryValue::Label(_) => !matches!(measure, Measure::Share(_)),
            _ => false,
        };
        let errors_are_felt = errors_are_felt(column, measure, rule);
        let is_unfelt_error =
            |entry: &&ScoreEntry| !errors_are_felt && entry.value() == EntryValue::Error && entry.passed == Some(false);
        let mut omitted = self.rows_of(column.entries.iter().filter(|entry| is_stray(entry) || is_unfelt_error(entry)));
        if column.is_rare && self.manifest.scorers[column.scorer].on_error == OnError::Fail {
            // A failed call is no value of a rare name, though it might have given one.
            let statuses = self.scores.scorers[column.scorer].statuses.iter().enumerate();
            let failed = statuses.filter(|(_, status)| status.is_failure());
            omitted.extend(failed.map(|(slot, _)| slot / self.scores.repeat as usize));
            omitted.sort_unstable();
            omitted.dedup();
        }
        let all_errors = self.counts_as_error.iter().filter(|counts| **counts).count()
            + omitted.iter().filter(|row| !self.counts_as_error[**row]).count();
        if omitted.is_empty() || self.manifest.max_errors.allows(all_errors as u64, self.summary.rows) {
            return Ok(());
        }

        let stray_rows = self.rows_of(column.entries.iter().filter(is_stray));
        if stray_rows.is_empty() {
            let rows = counted(omitted.len() as u64, "row");
            return Err(format!(
                "`{name}` has errors on {rows}, and {}, or allow them with `{option}`",
                why_unfelt(column, measure),
                option = spelled!("--max-errors", "max_errors=")
            ));
        }
        let rows = counted(stray_rows.len() as u64, "row");
        Err(if column.entries.iter().any(|entry| entry.value() == EntryValue::Json) {
            format!(
                "`{name}` has values that cannot be averaged on {rows}, such as lists or objects; \
                 return a number or a verdict, or allow them with `{option}`",
                option = spelled!("--max-errors", "max_errors=")
            )
        } else {
            format!(
                "`{name}` has labels that cannot be averaged on {rows} ({}); \
                 gate on `{name}/share/LABEL`, or allow them with `{option}`",
                quoted(&column.labels),
                option = spelled!("--max-errors", "max_errors=")
            )
        })
    }

    fn rows_of<'e>(&self, entries: impl Iterator<Item = &'e ScoreEntry>) -> Vec<usize> {
        let mut rows: Vec<usize> = entries.map(|entry| (entry.slot / self.scores.repeat) as usize).collect();
        rows.dedup();
        rows
    }
}

/// Whether an error that counts as a failure can only push this gate towards failing.
fn errors_are_felt(column: &Column, measure: Measure<'_>, rule: Rule) -> bool {
    let Rule::Threshold(threshold) = rule else { return column.worst.is_some() };
    match (measure, &column.worst) {
        (Measure::PassAtK | Measure::Attempts(..), _) => {
            threshold.direction() != Some(Direction::Lower) && threshold.bound > 0.0
        }
        (Measure::Aggregation(Aggregation::Variance), _) => false,
        (Measure::Aggregation(_), Some(worst)) => match threshold.direction() {
            Some(direction) => direction == worst.direction,
            None => worst.value.number() != Some(threshold.bound),
        },
        _ => false,
    }
}

fn why_unfelt(column: &Column, measure: Measure<'_>) -> &'static str {
    match (measure, &column.worst) {
        _ if column.is_rare => "a rare name cannot count them as failures; retry them",
        (Measure::Aggregation(_), None) => "no worst value to count them as; declare the scorer's range",
        (Measure::Aggregation(aggregation), Some(_)) if aggregation != Aggregation::Variance => {
            "their worst value would help this gate; say which way is good with `direction`"
        }
        _ => "this metric cannot count them as failures; retry them",
    }
}

/// A label that no row has counts as 0, so it must not be a slip of the pen.
pub(super) fn check_label(column: &Column, label: &str) -> Result<(), String> {
    if column.labels.contains(label) {
        return Ok(());
    }
    if Outcome::Label(label.to_owned()).verdict().is_some() {
        return Err(format!("`{label}` is averaged; gate on `{}/mean`", column.name));
    }
    let is_slip = |seen: &&String| {
        strsim::osa_distance(&seen.to_lowercase(), &label.to_lowercase()) <= usize::from(label.len() > 4)
    };
    match column.labels.iter().find(is_slip) {
        Some(seen) => Err(format!("no row has the label `{label}`; did you mean `{seen}`?")),
        None => Ok(()),
    }
}
