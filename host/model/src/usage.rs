use std::ops::{Add, AddAssign, Sub};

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

impl Usage {
    /// The part that did not come from the cache. Where some replies did, each is taken to be of the same size.
    pub fn paid(&self) -> Spending {
        let calls = self.calls.saturating_sub(self.cached_calls);
        let all_tokens = self.input_tokens.saturating_add(self.output_tokens);
        let tokens = u128::from(all_tokens) * u128::from(calls) / u128::from(self.calls.max(1));
        Spending { calls, tokens: tokens as u64 }
    }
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

/// What counts against `--max-calls` and `--max-tokens`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spending {
    /// The requests that a provider may have charged for.
    pub calls: u64,
    /// Their prompt and reply tokens together.
    pub tokens: u64,
}

impl Add for Spending {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { calls: self.calls.saturating_add(other.calls), tokens: self.tokens.saturating_add(other.tokens) }
    }
}

impl Sub for Spending {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { calls: self.calls.saturating_sub(other.calls), tokens: self.tokens.saturating_sub(other.tokens) }
    }
}

impl AddAssign for Spending {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}
