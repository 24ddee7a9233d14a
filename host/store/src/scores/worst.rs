//! `on_error = "fail"`. It is applied as results are read, so the folder keeps each error for `resume --errors`.

use super::Worst;
use scorebox_model::{Direction, OnError, Outcome, Step};

use super::{Column, Kind, ScoreEntry, Scores, StepResults};

impl Scores {
    pub(super) fn count_errors_as_failures(&mut self, steps: &[Step]) {
        for column in &mut self.columns {
            let step = &steps[column.scorer];
            if step.on_error == OnError::Fail {
                column.worst = worst_of(column, step);
                if !column.is_rare {
                    add_failed_calls(column, &self.scorers[column.scorer]);
                }
                fail_errors(column);
            }
        }
    }
}

/// Labels have no worst value, and nor have numbers without a bound: the worst seen so far could be a perfect score.
fn worst_of(column: &Column, step: &Step) -> Option<Worst> {
    let direction = step.good_direction(&column.name, column.verdicts())?;
    let has_verdicts = column.entries.iter().any(|entry| matches!(entry.kind, Kind::Verdict));
    let has_numbers = column.entries.iter().any(|entry| matches!(entry.kind, Kind::Number));
    if has_verdicts && !has_numbers {
        return Some(Worst { value: Outcome::Boolean(direction == Direction::Lower), direction });
    }
    if !has_numbers && !column.labels.is_empty() {
        return None;
    }
    let [least, most] = step.range(&column.name);
    let bound = if direction == Direction::Higher { least } else { most };
    bound.is_finite().then_some(Worst { value: Outcome::Number(bound), direction })
}

fn add_failed_calls(column: &mut Column, calls: &StepResults) {
    for (slot, status) in (0..).zip(&calls.statuses) {
        if status.is_failure() {
            column.entries.push(ScoreEntry { slot, passed: None, kind: Kind::Error, version: 0, number: 0.0 });
        }
    }
    column.entries.sort_by_key(|entry| entry.slot);
}

fn fail_errors(column: &mut Column) {
    let worst = column.worst.as_ref().and_then(|worst| worst.value.number());
    for entry in column.entries.iter_mut().filter(|entry| matches!(entry.kind, Kind::Error)) {
        entry.passed = Some(false);
        if let Some(number) = worst {
            entry.kind = Kind::Worst;
            entry.number = number;
        }
    }
}
