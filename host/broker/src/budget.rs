//! `--max-calls` and `--max-tokens`.
//!
//! A request sets aside the most that it could use before it is sent, and gives back the rest when its usage is
//! known. So the caps hold however many requests are in flight.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use scorebox_model::text::{counted, grouped};
use scorebox_model::{Failure, Spending, code, spelled};
use tokio::sync::Notify;

use crate::lock::lock;
use crate::prompt::Tokens;

/// What a provider wraps around a prompt.
const FRAMING_TOKENS: u64 = 32;
/// No tokeniser makes more than a token of a byte, and prose takes about four. The last calls under a cap are
/// given the benefit of the doubt for this many bytes, or a small cap would allow no call at all.
const TRUSTED_BYTES: u64 = 2048;

/// Is told the total that is spent or set aside, whenever it changes.
pub type SpendingObserver = Box<dyn FnMut(Spending) + Send>;

pub(crate) struct Budget {
    max_calls: u64,
    max_tokens: u64,
    ledger: Mutex<Ledger>,
    has_refused: AtomicBool,
    settled: Notify,
}

#[derive(Default)]
struct Ledger {
    /// What is spent or set aside.
    total: Spending,
    in_flight: u64,
    observer: Option<SpendingObserver>,
    /// The most tokens for a byte that providers have reported, by the binary logarithm of the prompt's size.
    densities: BTreeMap<u32, f64>,
    /// The tokens of the cheapest call so far. With fewer left, a reply would only be cut short and paid for in vain.
    cheapest_call: Option<u64>,
}

impl Ledger {
    fn change(&mut self, change: impl FnOnce(&mut Spending)) {
        change(&mut self.total);
        if let Some(observer) = &mut self.observer {
            observer(self.total);
        }
    }

    fn learn(&mut self, prompt_bytes: u64, input_tokens: u64, all_tokens: u64) {
        let size = prompt_bytes + FRAMING_TOKENS;
        let densest = self.densities.entry(size.ilog2()).or_default();
        *densest = densest.max(input_tokens as f64 / size as f64);
        self.cheapest_call = Some(self.cheapest_call.map_or(all_tokens, |cheapest| cheapest.min(all_tokens)));
    }

    /// The tokens of a prompt that is as dense as any so far. Much shorter ones are mostly framing, and say nothing.
    fn tokens_by_experience(&self, prompt_bytes: u64) -> u64 {
        let size = prompt_bytes + FRAMING_TOKENS;
        let comparable = self.densities.range(size.ilog2() - 1..).map(|(_, density)| *density);
        (comparable.fold(0.0, f64::max) * size as f64).round() as u64
    }
}

/// What one request has set aside. Dropped unsettled, it counts in full: the provider may have done the work.
pub(crate) struct Reservation<'a> {
    budget: &'a Budget,
    prompt_bytes: u64,
    tokens: u64,
    /// The longest reply that the budget can pay for.
    pub reply_tokens: u64,
}

impl Budget {
    pub fn new(max_calls: Option<u64>, max_tokens: Option<u64>) -> Self {
        Self {
            max_calls: max_calls.unwrap_or(u64::MAX),
            max_tokens: max_tokens.unwrap_or(u64::MAX),
            ledger: Mutex::default(),
            has_refused: AtomicBool::new(false),
            settled: Notify::new(),
        }
    }

    /// Goes on from what was `spent` before. The `observer` hears of each request before it is sent.
    pub fn carry_on(&self, spent: Spending, observer: SpendingObserver) {
        let mut ledger = lock(&self.ledger);
        ledger.total = spent;
        ledger.observer = Some(observer);
        // Only the average is known of the earlier calls.
        ledger.cheapest_call = spent.tokens.checked_div(spent.calls);
        self.has_refused.store(false, Relaxed);
    }

    /// Whether a cap has kept a call from being made.
    pub fn has_refused(&self) -> bool {
        self.has_refused.load(Relaxed)
    }

    pub fn spent(&self) -> Spending {
        lock(&self.ledger).total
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
        let left = self.max_tokens.saturating_sub(ledger.total.tokens);
        let experienced = ledger.tokens_by_experience(prompt_bytes);
        let mut tokens = reply_tokens.saturating_add(experienced.max(prompt_bytes + FRAMING_TOKENS));
        let is_out_of_calls = ledger.total.calls >= self.max_calls;
        if is_out_of_calls || tokens > left {
            if ledger.in_flight > 0 {
                return Ok(None);
            }
            if is_out_of_calls {
                self.has_refused.store(true, Relaxed);
                let message = format!(
                    "the run has made its {}; raise {option}",
                    counted(self.max_calls, "model call"),
                    option = spelled!("--max-calls", "max_calls=")
                );
                return Err(Failure::new(code::BUDGET_EXHAUSTED, message));
            }
            let as_prose = prompt_bytes - prompt_bytes.min(TRUSTED_BYTES) * 3 / 4 + FRAMING_TOKENS;
            let prompt_tokens = as_prose.max(experienced);
            if prompt_tokens >= left || ledger.cheapest_call.is_some_and(|cheapest| cheapest > left) {
                return Err(self.out_of_tokens());
            }
            reply_tokens = reply_tokens.min(left - prompt_tokens);
            tokens = left;
        }
        ledger.change(|total| *total += Spending { calls: 1, tokens });
        ledger.in_flight += 1;
        Ok(Some(Reservation { budget: self, prompt_bytes, tokens, reply_tokens }))
    }

    /// The error of a call that `--max-tokens` cannot pay for.
    pub fn out_of_tokens(&self) -> Failure {
        self.has_refused.store(true, Relaxed);
        let cap = grouped(self.max_tokens);
        let message = format!(
            "too few of the run's {cap} tokens are left for this call; raise {option}",
            option = spelled!("--max-tokens", "max_tokens=")
        );
        Failure::new(code::BUDGET_EXHAUSTED, message)
    }
}

impl Reservation<'_> {
    /// The request was answered, and used this many tokens.
    fn settle(self, input_tokens: u64, output_tokens: u64) {
        let used = input_tokens.saturating_add(output_tokens);
        let mut ledger = lock(&self.budget.ledger);
        ledger.learn(self.prompt_bytes, input_tokens, used);
        ledger.change(|total| total.tokens = total.tokens.saturating_sub(self.tokens).saturating_add(used));
    }

    /// The same. Where the server reported no `usage`, which must not make its calls free, the sizes stand in.
    pub fn settle_reported(self, usage: Tokens, reply_bytes: u64) {
        let estimate = (self.prompt_bytes.div_ceil(4), reply_bytes.div_ceil(4));
        match (usage.input_tokens, usage.output_tokens) {
            (0, 0) => self.settle(estimate.0, estimate.1),
            (input_tokens, output_tokens) => self.settle(input_tokens, output_tokens),
        }
    }

    /// The request was turned away, which is free.
    pub fn refund(self) {
        lock(&self.budget.ledger).change(|total| {
            total.calls = total.calls.saturating_sub(1);
            total.tokens = total.tokens.saturating_sub(self.tokens);
        });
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
            let budget = Arc::new(Budget::new(Some(max_calls), Some(max_tokens)));
            let mut calls = tokio::task::JoinSet::new();
            for _ in 0..200 {
                let (budget, mut random) = (budget.clone(), random.fork());
                calls.spawn(async move {
                    let bytes = random.u64(..2000);
                    let reservation = budget.reserve(bytes, 1000).await.ok()?;
                    for _ in 0..random.u8(..5) {
                        tokio::task::yield_now().await;
                    }
                    let output_tokens = random.u64(..=reservation.reply_tokens);
                    reservation.settle(bytes / 4, output_tokens);
                    Some(bytes / 4 + output_tokens)
                });
            }
            let used: Vec<u64> = calls.join_all().await.into_iter().flatten().collect();
            let (calls, tokens) = (used.len() as u64, used.iter().sum::<u64>());
            assert!(calls <= max_calls && tokens <= max_tokens, "seed {seed}");
            assert!(calls == max_calls || tokens + 1500 > max_tokens, "seed {seed}");
        }
    }

    #[tokio::test]
    async fn a_refused_request_is_free_and_an_abandoned_one_is_not() {
        let budget = Budget::new(Some(3), None);
        let (observer, totals) = std::sync::mpsc::channel();
        budget.carry_on(Spending { calls: 2, tokens: 0 }, Box::new(move |total| observer.send(total.calls).unwrap()));
        budget.reserve(10, 10).await.unwrap().refund();
        drop(budget.reserve(10, 10).await.unwrap());
        assert!(budget.reserve(10, 10).await.is_err());
        assert_eq!(totals.try_iter().collect::<Vec<_>>(), [3, 2, 3]);
    }

    #[tokio::test]
    async fn prompts_of_a_token_a_byte_do_not_pass_the_cap() {
        for max_tokens in (3000..9000).step_by(97) {
            let budget = Budget::new(None, Some(max_tokens));
            while let Ok(reservation) = budget.reserve(1500, 200).await {
                let output_tokens = reservation.reply_tokens;
                reservation.settle(1500, output_tokens);
            }
            assert!((max_tokens - 1700..=max_tokens).contains(&budget.spent().tokens), "{max_tokens}");
        }
    }
}
