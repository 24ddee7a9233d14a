//! The first predictions, which show whether the app works before the rest is paid for.

use scorebox_model::{Failure, MaxErrors, code};
use scorebox_store::Answer;

/// After failures on this many rows, and no success, the app is taken to be broken.
pub const TRIAL_ROWS: u64 = 3;

/// While it lasts, predictions are made one at a time.
pub struct Trial {
    /// Whether the user allows as many errors as a failed trial has.
    tolerates_failure: bool,
    pub is_over: bool,
    failed_rows: u64,
    last_failed_row: Option<u32>,
    /// The result of the remaining rows, once the app is taken to be broken.
    pub broken: Option<Failure>,
}

impl Trial {
    pub fn new(max_errors: MaxErrors, rows: usize) -> Self {
        let tolerates_failure = max_errors.allows(TRIAL_ROWS, rows as u64);
        Self { tolerates_failure, is_over: false, failed_rows: 0, last_failed_row: None, broken: None }
    }

    /// Notes a prediction for `row`. The repeats of a row come one after another.
    pub fn note(&mut self, row: u32, answer: &Answer) {
        let Err(failure) = answer else {
            self.is_over = true;
            self.broken = None;
            return;
        };
        // That says something about the row, not about the app.
        if failure.code == code::MISSING_FIELD || self.broken.is_some() || self.is_over {
            return;
        }
        if self.last_failed_row.replace(row) != Some(row) {
            self.failed_rows += 1;
        }
        if self.failed_rows < TRIAL_ROWS {
            return;
        }
        if self.tolerates_failure {
            self.is_over = true;
        } else {
            let message = format!("not tried, as the first {TRIAL_ROWS} predictions failed: {}", failure.message);
            self.broken = Some(Failure::new(code::PREDICT_ERROR, message));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_failures(max_errors: u64, rows: &[u32]) -> (bool, bool) {
        let mut trial = Trial::new(MaxErrors::Rows(max_errors), 100);
        for row in rows {
            trial.note(*row, &Err(Failure::new(code::PREDICT_ERROR, "down")));
        }
        (trial.broken.is_some(), trial.is_over)
    }

    #[test]
    fn it_takes_three_rows_to_give_up_on_an_app_however_often_each_is_repeated() {
        assert_eq!(after_failures(1, &[0, 0, 0, 1, 1, 1]), (false, false));
        assert_eq!(after_failures(1, &[0, 1, 2]), (true, false));
        assert_eq!(after_failures(3, &[0, 1, 2]), (false, true));
    }
}
