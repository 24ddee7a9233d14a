//! What an instance is given.

use std::path::PathBuf;
use std::sync::Arc;

use scorebox_model::Limits;
use serde::{Deserialize, Serialize};

use crate::{Host, Surroundings};

/// What one instance may use and reach. The default reaches nothing.
#[derive(Clone, Default)]
pub struct Options {
    /// The limits on each call, and on the instance's memory.
    pub limits: Limits,
    /// Where its time and randomness come from.
    pub entropy: Entropy,
    /// The folders that it may read: the name that it sees, and the real path.
    pub read: Vec<(String, PathBuf)>,
    /// Its variables, and what it is denied for lack of a grant. Without them, it sees nothing and misses nothing.
    pub surroundings: Option<Arc<dyn Surroundings>>,
    /// Who answers its requests. Without one, all are denied.
    pub host: Option<Arc<dyn Host>>,
    /// Makes it the child of a `run-code` request, with this input. Its standard output is then a result, and its
    /// timeout counts only its own work.
    pub child_stdin: Option<String>,
}

/// Where a guest's time and randomness come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Entropy {
    /// Both repeat. The clock moves with the fuel that is used, and a sleep makes it jump.
    Seeded {
        /// The seed of all random bytes.
        seed: u64,
        /// The date at the start, in milliseconds since 1970.
        start_ms: i64,
    },
    /// The system's clock and randomness, for a guest that talks to a server.
    Real,
}

impl Default for Entropy {
    fn default() -> Self {
        Self::Seeded { seed: 0, start_ms: 0 }
    }
}
