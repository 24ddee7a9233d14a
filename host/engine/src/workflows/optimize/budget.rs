//! One cap on calls and one on tokens, over all the runs and rewrites of a search.

use scorebox_model::Spending;
use scorebox_model::text::counted;

pub struct SearchBudget {
    max_calls: u64,
    max_tokens: Option<u64>,
    pub spent: Spending,
}

/// The caps of one run, or of one call of the writer.
pub struct Caps {
    pub calls: u64,
    pub tokens: Option<u64>,
}

impl SearchBudget {
    pub fn new(max_calls: u64, max_tokens: Option<u64>) -> Self {
        Self { max_calls, max_tokens, spent: Spending::default() }
    }

    /// What may be spent now, so that `reserve` is left.
    pub fn caps(&self, reserve: Spending) -> Caps {
        let taken = self.spent + reserve;
        Caps {
            calls: self.max_calls.saturating_sub(taken.calls),
            tokens: self.max_tokens.map(|most| most.saturating_sub(taken.tokens)),
        }
    }

    /// The cap that has no room for `cost`, in words.
    pub fn shortfall(&self, cost: Spending) -> Option<String> {
        let needed = self.spent + cost;
        if needed.calls > self.max_calls {
            return Some(counted(self.max_calls, "call"));
        }
        self.max_tokens.filter(|most| needed.tokens > *most).map(|most| counted(most, "token"))
    }
}

/// What `to_rows` rows should cost, if `from_rows` rows had this `cost`.
pub fn scaled(cost: Spending, from_rows: u64, to_rows: u64) -> Spending {
    let scale = |amount: u64| amount.saturating_mul(to_rows).div_ceil(from_rows);
    Spending { calls: scale(cost.calls), tokens: scale(cost.tokens) }
}
