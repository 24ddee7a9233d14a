//! Following an experiment's traces as they arrive, and assessing them in place.

mod follower;
mod trace;

pub use follower::{Follower, Scored};
pub use trace::LiveTrace;
