//! Several rows in one call, which has the limits of one row.

use scorebox_model::{Arguments, Failure};
use scorebox_sandbox::{Instance, PackedRows};

use super::interface::{PureInstance, Scored};

/// The arguments of a batch are copied several times on their way in.
pub const MAX_BATCH_BYTES: usize = 64 << 10;
/// More rows than this save nothing.
const MAX_BATCH_ROWS: u64 = 256;
/// A batch is planned to use this fraction of one row's limits, so that rows may differ.
const BATCH_SHARE: u64 = 16;

/// How many rows to ask for next, after `rows` of them took `used` of what one call `may_use`.
pub fn rows_that_fit(rows: usize, used: u64, may_use: u64) -> usize {
    (may_use / BATCH_SHARE / (used / rows as u64).max(1)).clamp(1, MAX_BATCH_ROWS) as usize
}

/// An instance of a plugin that exports `batch-scoring`.
pub struct Batching {
    instance: Instance,
    fuel_of_a_call: u64,
    batch_rows: usize,
}

impl Batching {
    pub fn new(instance: Instance, fuel_of_a_call: u64) -> Self {
        Self { instance, fuel_of_a_call, batch_rows: 1 }
    }

    fn plan_after(&mut self, rows: usize) {
        let fitting = rows_that_fit(rows, self.instance.fuel_used(), self.fuel_of_a_call);
        self.batch_rows = if self.instance.needs_own_calls() { 1 } else { fitting };
    }
}

impl PureInstance for Batching {
    fn score(&mut self, seed: u64, arguments: &Arguments<'_>) -> Scored {
        let scored = PureInstance::score(&mut self.instance, seed, arguments);
        self.plan_after(1);
        scored
    }

    fn batch_rows(&self) -> usize {
        self.batch_rows
    }

    fn score_batch(&mut self, rows: &PackedRows) -> Option<Vec<Scored>> {
        let scored = self.instance.score_batch(rows);
        self.plan_after(rows.count());
        scored
    }

    fn total(&mut self, name: &str, sums: &[f64]) -> Result<f64, Failure> {
        self.instance.total(name, sums)
    }

    fn is_spent(&self) -> bool {
        self.instance.is_spent()
    }

    fn usage(&self) -> (u64, u64) {
        self.instance.usage()
    }
}
