//! Scoring rows as they come, with no run folder: for `serve`, `watch` and Python's `score`.
//!
//! [`Live`] selects each scorer's arguments as a run does, and calls the same runners. For other people's rows, the
//! sandbox is in a [`worker`] process.

mod allowance;
mod job;
mod pending;
mod scorers;
mod worker;

pub use allowance::{Allowance, BudgetPeriod};
pub use pending::{Pending, Results};
pub use scorers::{Boundary, Live};
pub use worker::work_main;
