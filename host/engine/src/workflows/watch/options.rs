//! What `watch` takes beside a request.

use std::time::Duration;

use crate::live::{Boundary, BudgetPeriod};

/// Which traces to score, and when.
pub struct WatchOptions {
    /// The share of traces, or with a multi-turn scorer of conversations.
    pub sample_rate: f64,
    /// How far back it looks at its first start, and for late traces. The rolling metrics cover as much.
    pub lookback: Duration,
    /// How long a conversation must have had no turn.
    pub quiet: Duration,
    /// The pause between looks.
    pub interval: Duration,
    /// What the caps on calls and tokens are for.
    pub budget_period: BudgetPeriod,
    /// End when all that is there has been scored.
    pub once: bool,
    /// Where the sandbox is.
    pub boundary: Boundary,
}

impl WatchOptions {
    /// Whether the sample has the trace or conversation `id`. A higher rate only adds to it.
    pub(super) fn samples(&self, id: &str) -> bool {
        let hash = u32::from_str_radix(&scorebox_model::digest(id.as_bytes())[..8], 16).unwrap_or_default();
        f64::from(hash) < self.sample_rate * 2_f64.powi(32)
    }
}

pub(super) fn milliseconds(time: Duration) -> i64 {
    time.as_millis() as i64
}

pub(super) fn now_ms() -> i64 {
    chrono::Utc::now().timestamp_millis()
}
