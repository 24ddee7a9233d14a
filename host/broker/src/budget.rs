//! `--max-calls` and `--max-tokens`.
//!
//! A request sets aside the most that it could use before it is sent, and gives back the rest when its usage is
//! known. So the caps hold however many requests are in flight.

use std::sync::Mutex;

use scorebox_model::text::{counted, grouped};
use scorebox_model::{Failure, Usage, code};
use tokio::sync::Notify;

use crate::lock;

/// What a provider wraps around a prompt.
const FRAMING_TOKENS: u64 = 32;
/// No tokeniser makes more than a token of a byte, and prose takes about four. The last calls under a cap are
/// given the benefit of the doubt for this many bytes, or a small cap would allow no call at all.
const TRUSTED_BYTES: u64 = 2048;

pub(crate) struct Budget {
    max_calls: u64,
    max_tokens: u64,
    ledger: Mutex<Ledger>,
    settled: Notify,
}

/// What is spent or set aside.
struct Ledger {
    calls: u64,
    tokens: u64,
    in_flight: u64,
}

/// What one request has set aside. Dropped unsettled, it counts in full: the provider may have done the work.
pub(crate) struct Reservation<'a> {
    budget: &'a Budget,
    tokens: u64,
    /// The longest reply that the budget can pay for.
    pub reply_tokens: u64,
}

impl Budget {
    pub fn new(max_calls: Option<u64>, max_tokens: Option<u64>, spent: Usage) -> Self {
        let calls = spent.calls.saturating_sub(spent.cached_calls);
        let tokens = if calls == 0 { 0 } else { spent.input_tokens.saturating_add(spent.output_tokens) };
        Self {
            max_calls: max_calls.unwrap_or(u64::MAX),
            max_tokens: max_tokens.unwrap_or(u64::MAX),
            ledger: Mutex::new(Ledger { calls, tokens, in_flight: 0 }),
            settled: Notify::new(),
        }
    }

    /// Sets aside one call. Near a cap it waits for the requests in flight, which may give some back.
    pub async fn reserve(&self, prompt_bytes: u64, reply_tokens: u64) -> Result<Reservation<'_>, Failure> {
        loop {
            let settled = self.settled.notified();
            if let Some(reservation) = self.try_reserve(prompt_bytes, reply_tokens)? {
                return Ok(reservation);
            }
            settled.await;
        }
    }

    fn try_reserve(&self, prompt_bytes: u64, mut reply_tokens: u64) -> Result<Option<Reservation<'_>>, Failure> {
        let mut ledger = lock(&self.ledger);
        let left = self.max_tokens.saturating_sub(ledger.tokens);
        let mut tokens = reply_tokens.saturating_add(prompt_bytes + FRAMING_TOKENS);
        if ledger.calls >= self.max_calls || tokens > left {
            if ledger.in_flight > 0 {
                return Ok(None);
            }
            if ledger.calls >= self.max_calls {
                let message =
                    format!("the run has made its {}; raise --max-calls", counted(self.max_calls, "model call"));
                return Err(Failure::new(code::BUDGET_EXHAUSTED, message));
            }
            let prompt_tokens = prompt_bytes - prompt_bytes.min(TRUSTED_BYTES) * 3 / 4 + FRAMING_TOKENS;
            if prompt_tokens >= left {
                return Err(self.out_of_tokens());
            }
            reply_tokens = reply_tokens.min(left - prompt_tokens);
            tokens = left;
        }
        ledger.calls += 1;
        ledger.tokens += tokens;
        ledger.in_flight += 1;
        Ok(Some(Reservation { budget: self, tokens, reply_tokens }))
    }

    /// The error of a call that `--max-tokens` cannot pay for.
    pub fn out_of_tokens(&self) -> Failure {
        let cap = grouped(self.max_tokens);
        let message = format!("too few of the run's {cap} tokens are left for this call; raise --max-tokens");
        Failure::new(code::BUDGET_EXHAUSTED, message)
    }
}

impl Reservation<'_> {
    /// The request was answered, and used `tokens`.
    pub fn settle(self, tokens: u64) {
        let mut ledger = lock(&self.budget.ledger);
        ledger.tokens = ledger.tokens.saturating_sub(self.tokens).saturating_add(tokens);
    }

    /// The request was turned away, which is free.
    pub fn refund(self) {
        lock(&self.budget.ledger).calls -= 1;
        self.settle(0);
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        lock(&self.budget.ledger).in_flight -= 1;
        self.budget.settled.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[tokio::test]
    async fn concurrent_calls_never_pass_the_caps_and_use_most_of_them() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (max_calls, max_tokens) = (random.u64(1..150), random.u64(1..100_000));
            let budget = Arc::new(Budget::new(Some(max_calls), Some(max_tokens), Usage::default()));
            let mut calls = tokio::task::JoinSet::new();
            for _ in 0..200 {
                let (budget, mut random) = (budget.clone(), random.fork());
                calls.spawn(async move {
                    let bytes = random.u64(..2000);
                    let reservation = budget.reserve(bytes, 1000).await.ok()?;
                    for _ in 0..random.u8(..5) {
                        tokio::task::yield_now().await;
                    }
                    let used = bytes / 4 + random.u64(..=reservation.reply_tokens);
                    reservation.settle(used);
                    Some(used)
                });
            }
            let used: Vec<u64> = calls.join_all().await.into_iter().flatten().collect();
            let (calls, tokens) = (used.len() as u64, used.iter().sum::<u64>());
            assert!(calls <= max_calls && tokens <= max_tokens, "seed {seed}");
            assert!(calls == max_calls || tokens + 600 > max_tokens, "seed {seed}");
        }
    }

    #[tokio::test]
    async fn a_refused_request_is_free_and_an_abandoned_one_is_not() {
        let budget = Budget::new(Some(3), None, Usage { calls: 5, cached_calls: 3, ..Usage::default() });
        budget.reserve(10, 10).await.unwrap().refund();
        drop(budget.reserve(10, 10).await.unwrap());
        assert!(budget.reserve(10, 10).await.is_err());
    }
}
