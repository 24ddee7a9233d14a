//! Turns a request into a run. The command line and the Python package both call this.
//!
//! Each room depends only on those above it:
//!
//! | Room | Holds |
//! |---|---|
//! | `backend` | What runs a step's code: the sandbox, or a program of the user's |
//! | `trust` | What a run folder may do, and what it may not hold |
//! | `plan` | All that can refuse a run. It gives a `RunPlan`, from a request or from a folder |
//! | `execute` | The stages that fill a folder from a plan |
//! | `live` | The same steps on rows as they come, with no folder |
//! | [`workflows`] | What a command does, as functions on an [`Engine`] |
//!
//! A [`Monitor`] shows the progress and can stop the work.

mod backend;
mod cache;
mod engine;
mod error;
mod execute;
mod live;
mod monitor;
mod plan;
mod setup;
#[cfg(test)]
mod testing;
mod trust;
pub mod workflows;

pub use backend::{Exchanged, Program, ProgramCall, feedback_json};
pub use engine::Engine;
pub use error::{Error, ErrorKind, Result};
pub use execute::Finished;
pub use live::{Allowance, Boundary, BudgetPeriod, Live, Pending, Results, work_main};
pub use monitor::{Meter, Monitor, Reading};
pub use plan::{Caller, Resumption};
pub use scorebox_http::STACK_BYTES;
pub use scorebox_toolchain::carry;
pub use setup::Setup;
