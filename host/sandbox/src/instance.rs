use scorebox_model::{Arguments, Failure, Feedback, Plan};

use crate::guest::{Answered, Guest, Prediction, Requests};
use crate::mode::block_on;
use crate::packed::PackedRows;

/// A running plugin whose calls block the thread, which needs 5 MiB of free stack.
pub struct Instance(pub(crate) Guest);

impl Instance {
    /// Makes this instance the entry `name`, with a JSON object as its config.
    pub fn configure(&mut self, name: &str, config: &str) -> Result<Plan, Failure> {
        block_on(self.0.configure(name, config))
    }

    /// Starts the random bytes of a seeded instance over, from `seed`.
    #[inline]
    pub fn reseed(&mut self, seed: u64) {
        self.0.reseed(seed);
    }

    /// Scores one row. Names and values come back unchecked.
    pub fn score(&mut self, arguments: &Arguments<'_>) -> Result<Vec<Feedback>, Failure> {
        block_on(self.0.score(arguments))
    }

    /// Scores `rows` on the budget of one. If calls of their own could have given other results, it gives nothing and
    /// is spent: random numbers are seeded by row, and a failure carries the prints of its own row.
    pub fn score_batch(&mut self, rows: &PackedRows) -> Option<Vec<Result<Vec<Feedback>, Failure>>> {
        block_on(self.0.score_batch(rows))
    }

    /// Whether the last call drew random numbers or ran code, for which each row has a seed and a budget of its own.
    pub fn needs_own_calls(&self) -> bool {
        self.0.needs_own_calls
    }

    /// Has an interpreter answer `requests`, on the budget of one row with arguments of `row_bytes`.
    pub fn answer(&mut self, requests: &Requests<'_>, row_bytes: usize) -> Result<Answered, Failure> {
        block_on(self.0.answer(requests, row_bytes))
    }

    /// Hands a child a `run-code` request, with what is left of its fuel and time. The reply is unchecked.
    pub fn run(&mut self, request: &str, fuel: u64, timeout_ms: u64) -> Result<String, Failure> {
        block_on(self.0.run(request, fuel, timeout_ms))
    }

    /// What a child has printed since this was last called, unless that passed its limit.
    pub fn take_stdout(&self) -> Option<String> {
        self.0.take_stdout()
    }

    /// Computes the corpus metric of the feedback `name` from its summed counts.
    pub fn total(&mut self, name: &str, sums: &[f64]) -> Result<f64, Failure> {
        block_on(self.0.reduce(|exports| &exports.total, name, sums))
    }

    /// Applies the plugin's own aggregation `name`.
    pub fn aggregate(&mut self, name: &str, values: &[f64]) -> Result<f64, Failure> {
        block_on(self.0.reduce(|exports| &exports.aggregate, name, values))
    }

    /// Whether a trap or a limit cut a call short. Such an instance fails every further call: drop it.
    pub fn is_spent(&self) -> bool {
        self.0.is_spent
    }

    /// The fuel that the last call used.
    pub fn fuel_used(&self) -> u64 {
        self.0.fuel_used()
    }

    /// The most linear memory that it has held, in bytes.
    pub fn peak_memory(&self) -> u64 {
        self.0.peak_memory()
    }
}

/// A running plugin whose calls are futures for tokio.
pub struct AsyncInstance(pub(crate) Guest);

impl AsyncInstance {
    /// Makes this instance the entry `name`, with a JSON object as its config.
    pub async fn configure(&mut self, name: &str, config: &str) -> Result<Plan, Failure> {
        self.0.configure(name, config).await
    }

    /// Scores one row. Names and values come back unchecked.
    pub async fn score(&mut self, arguments: &Arguments<'_>) -> Result<Vec<Feedback>, Failure> {
        self.0.score(arguments).await
    }

    /// Has an interpreter answer `requests`, on the budget of one row with arguments of `row_bytes`.
    pub async fn answer(&mut self, requests: &Requests<'_>, row_bytes: usize) -> Result<Answered, Failure> {
        self.0.answer(requests, row_bytes).await
    }

    /// Starts the random bytes of a seeded instance over, from `seed`.
    pub fn reseed(&mut self, seed: u64) {
        self.0.reseed(seed);
    }

    /// Gets the app's outputs for one row. Only `inputs` and `context` reach the guest.
    pub async fn predict(&mut self, arguments: &Arguments<'_>) -> Result<Prediction, Failure> {
        self.0.predict(arguments).await
    }

    /// Whether a trap, a limit or a dropped future cut a call short. Such an instance fails every further call.
    pub fn is_spent(&self) -> bool {
        self.0.is_spent
    }
}
