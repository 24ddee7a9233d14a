//! What both scorers say alike.

use scorebox_sdk::Feedback;

/// MLflow's verdict on a row that has nothing to check.
pub fn no_output() -> Feedback {
    Feedback::new("no").rationale("The row has no output.")
}
