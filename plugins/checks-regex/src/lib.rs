//! The built-in scorers that need a regular expression engine.

mod pattern;
mod pii;
mod python;

use scorebox_sdk::Feedback;

scorebox_sdk::plugin![pattern::regex_match, pii::pii_detection];

/// MLflow's verdict on a row that has nothing to check.
fn no_output() -> Feedback {
    Feedback::new("no").rationale("The row has no output.")
}
