//! From the SPECs that the user typed to steps that are ready to run.

mod config;
mod entries;
mod level;
mod meaning;
mod names;
mod offer;
mod resolver;
mod step;

pub use level::default_limits;
pub use resolver::{Resolver, RowsFrom};
