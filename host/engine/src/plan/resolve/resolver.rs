//! What resolving a request's SPECs depends on.

use std::collections::HashMap;
use std::sync::Arc;

use scorebox_model::Limits;
use scorebox_suite::{RunRequest, Spec};

use crate::backend::Program;
use crate::engine::Engine;

/// MLflow's timeout for a scorer. The user's own program is more often slow than stuck.
const PROGRAM_TIMEOUT_MS: u64 = 300_000;

pub struct Resolver<'a> {
    pub engine: &'a Engine,
    pub request: &'a RunRequest,
    /// The caller's own programs, by the source that their specs give.
    pub programs: HashMap<String, Arc<dyn Program>>,
    /// Whether a project folder may go through its compiler, whose build scripts run outside the sandbox.
    pub compiles_projects: bool,
    /// Whether a remote plugin goes into the lock file on first use. Merely looking at one does not pin it.
    pub pins_plugins: bool,
    /// No row will be scored, so a script is told of no variable or file that it could be denied.
    pub is_only_looking: bool,
    pub rows_from: RowsFrom,
}

/// Whose rows the steps will get, which decides how long an instance may live.
#[derive(Clone, Copy, PartialEq)]
pub enum RowsFrom {
    /// One dataset.
    Run,
    /// The calling program, a batch at a time.
    Caller,
    /// Different people, none of whom may learn another's.
    Strangers,
}

impl<'a> Resolver<'a> {
    pub fn new(engine: &'a Engine, request: &'a RunRequest) -> Self {
        Self {
            engine,
            request,
            programs: HashMap::new(),
            compiles_projects: false,
            pins_plugins: false,
            is_only_looking: false,
            rows_from: RowsFrom::Run,
        }
    }

    /// The SPEC's limits, else the request's, else `defaults`.
    pub fn limits(&self, spec: &Spec, defaults: Limits) -> Limits {
        spec.limits.or(&self.request.limits).over(defaults)
    }

    pub(super) fn program_limits(&self, spec: &Spec) -> Limits {
        self.limits(spec, Limits { timeout_ms: PROGRAM_TIMEOUT_MS, ..Limits::default() })
    }
}
