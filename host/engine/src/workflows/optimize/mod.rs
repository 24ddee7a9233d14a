//! Prompt optimisation: a model proposes rewrites, each is an ordinary run, and the best is judged on other rows.

mod budget;
mod goal;
mod metric;
mod rewrite;
mod search;
mod split;
mod start;

pub use goal::{Gain, Goal, Optimization, Trial};
pub use start::optimize;
