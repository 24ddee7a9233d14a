//! What every way of running a step has in common.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use scorebox_model::{Arguments, Failure, Feedback, Kind, Plan, Step, code};
use scorebox_sandbox::{Entropy, PackedRows};

use super::outlet::Outlet;
use super::outside::Outside;
use super::partner::Partner;
use super::plugins::PluginFile;
use super::prediction::AppReply;

/// What one call of a scorer gave.
pub type Scored = Result<Vec<Feedback>, Failure>;

/// One call into a step's code.
pub struct Invocation<'a> {
    pub step: &'a Step,
    /// The step's config as JSON.
    pub config: &'a str,
    pub entropy: Entropy,
    /// Its way out of the sandbox, if it was granted one.
    pub outlet: Option<Arc<dyn Outlet>>,
    /// Set for a turn of a conversation that the app may remember.
    pub partner: Option<Partner>,
}

/// What comes back is unchecked: the [`Runner`](super::Runner) settles it.
#[async_trait]
pub trait Backend: Send + Sync {
    async fn score(&self, call: &Invocation<'_>, arguments: &Arguments<'_>) -> Result<Vec<Feedback>, Failure>;

    /// The app's reply, and how long it worked on it.
    async fn predict(&self, call: &Invocation<'_>, arguments: &Arguments<'_>) -> (AppReply, Duration);

    /// Applies the step's own aggregation `name`.
    async fn aggregate(&self, call: &Invocation<'_>, name: &str, values: &[f64]) -> Result<f64, Failure>;

    /// The plan of the step's entry with its config. A program has told its plans already.
    fn configure(&self, _call: &Invocation<'_>, _kind: Kind) -> Result<Plan, Failure> {
        Err(Failure::new(code::SCORER_ERROR, "it is not a WebAssembly plugin"))
    }

    /// Starts an instance for many rows, which only a plugin has.
    fn open(&self, _call: &Invocation<'_>) -> Result<Box<dyn PureInstance>, Failure> {
        Err(Failure::new(code::SCORER_ERROR, "it is not a WebAssembly plugin"))
    }

    /// The bytes that a run keeps of it.
    fn plugin(&self) -> Option<&PluginFile> {
        None
    }

    /// What lies around a plugin in the sandbox.
    fn outside(&self) -> Option<&Arc<Outside>> {
        None
    }
}

/// A configured scorer whose calls block the thread.
pub trait PureInstance: Send {
    /// `seed` starts its random numbers over.
    fn score(&mut self, seed: u64, arguments: &Arguments<'_>) -> Result<Vec<Feedback>, Failure>;

    /// How many rows it would take in its next call.
    fn batch_rows(&self) -> usize {
        1
    }

    /// Scores `rows` in one call, which has the limits of one row. Nothing, if they must be scored one by one.
    fn score_batch(&mut self, _rows: &PackedRows) -> Option<Vec<Scored>> {
        None
    }

    /// Gives the next call its way out, for a step that has a grant.
    fn connect(&mut self, _outlet: Option<Arc<dyn Outlet>>) {}

    /// Whether a limit that it hit may be the fault of its earlier calls.
    fn is_worn_by_use(&self) -> bool {
        true
    }

    /// Computes the corpus metric of the feedback `name` from its summed counts.
    fn total(&mut self, name: &str, sums: &[f64]) -> Result<f64, Failure>;

    /// Whether a trap or a limit cut a call short, after which it must be dropped.
    fn is_spent(&self) -> bool;

    /// The fuel of its last call, and the most bytes of memory that it has held.
    fn usage(&self) -> (u64, u64);
}
