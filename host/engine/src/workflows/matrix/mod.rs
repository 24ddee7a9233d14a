//! A run for each combination of a matrix.
//!
//! All folders are made and given their rows before anything is paid for. They are then finished one after another,
//! as `resume` would, so a matrix and its resumption are the same code, and only one app is loaded at a time.

mod finish;
mod labels;
mod prepare;

pub use finish::{FinishedMatrix, resume_matrix};
pub use prepare::run_matrix;
