//! Turns a suite into a run. The command line and the Python package both call this.

mod setup;

use anyhow::Result;
use scorebox_store::{Run, Store};
pub use setup::Setup;

/// Runs suites and reads runs.
pub struct Engine {
    /// Its folders and variables.
    pub setup: Setup,
    /// Where its runs are.
    pub store: Store,
}

impl Engine {
    /// An engine that has touched nothing yet.
    pub fn new(setup: Setup) -> Self {
        Self { store: Store::new(setup.store_dir.clone()), setup }
    }

    /// The run that `reference` names.
    pub fn find_run(&self, reference: &str) -> Result<Run> {
        Ok(self.store.find(reference)?)
    }
}
