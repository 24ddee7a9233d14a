//! A plugin reaches only what it asks for and the user grants.

mod request;
mod target;

pub use request::{AccessRequest, grants_for, readable};
pub use target::{check_flags, target_for};
