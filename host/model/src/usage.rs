use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// What model calls consumed. Run folders store this type by position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Replies received, cached ones included.
    pub calls: u64,
    /// Replies that came from the cache.
    pub cached_calls: u64,
    /// Prompt tokens. A cached reply counts what it first used.
    pub input_tokens: u64,
    /// Reply tokens, counted likewise.
    pub output_tokens: u64,
    /// The price of the calls that were not cached, where the user gave prices.
    pub cost: Option<f64>,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.cached_calls = self.cached_calls.saturating_add(other.cached_calls);
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost = [self.cost, other.cost].into_iter().flatten().reduce(|sum, cost| sum + cost);
    }
}
