//! Scoring a run's stored rows again, to confirm its results and the metrics that it records.

mod check;
mod records;
mod replay;
mod verification;

pub use check::verify;
pub use verification::{Difference, Verification};
