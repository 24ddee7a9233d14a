//! Subprocesses that are sent a line of JSON for each request, and reply with a line that repeats its `id`.
//!
//! A [`Pool`] queues requests for its drivers. Each driver keeps one process running, decides how many requests it is
//! given at once, times them, and works out whose fault it is when the process ends or falls silent.
//! `docs/guides/command.md` describes the lines.

mod driver;
mod family;
mod faults;
mod input;
mod launch;
mod lines;
mod output;
mod overlap;
mod pool;
mod queue;
mod running;
mod session;
mod stall;

pub use launch::Launch;
pub use pool::Pool;
