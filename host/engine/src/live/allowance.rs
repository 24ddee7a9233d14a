//! The budget of work that has no end: it starts over each hour or day.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::{Duration, Instant};

use scorebox_broker::Broker;
use scorebox_model::Spending;

use super::scorers::Live;

/// How long a model that was given up on is left alone.
const REST: Duration = Duration::from_secs(60);

/// What `max_calls` and `max_tokens` are counted over. Each begins on the clock, in UTC.
#[derive(Clone, Copy, Debug)]
pub enum BudgetPeriod {
    /// From each full hour.
    Hour,
    /// From each midnight.
    Day,
}

impl BudgetPeriod {
    /// When the current one began, in seconds since 1970.
    fn start(self, now: i64) -> i64 {
        let seconds = match self {
            Self::Hour => 3600,
            Self::Day => 86_400,
        };
        now - now % seconds
    }
}

impl FromStr for BudgetPeriod {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "hour" => Ok(Self::Hour),
            "day" => Ok(Self::Day),
            _ => Err("write `hour` or `day`"),
        }
    }
}

/// Keeps the broker of a [`Live`] going.
pub struct Allowance {
    broker: Broker,
    period: Option<BudgetPeriod>,
    /// Holds the period's start, calls and tokens, so that a restart does not renew the budget.
    file: Option<PathBuf>,
    period_start: Option<i64>,
    tried_again: Instant,
}

impl Allowance {
    /// It goes on from what `file` says, if there is one.
    pub fn new(live: &Live, period: BudgetPeriod, file: Option<PathBuf>) -> Self {
        let mut allowance = Self { period: Some(period), file, ..Self::without_renewal(live) };
        allowance.renew();
        allowance
    }

    /// One budget for as long as `live` lasts.
    pub fn without_renewal(live: &Live) -> Self {
        Self { broker: live.broker.clone(), period: None, file: None, period_start: None, tried_again: Instant::now() }
    }

    /// Starts a new period if its time has come, and tries again what was given up on. Call it every few seconds.
    pub fn renew(&mut self) {
        if self.tried_again.elapsed() > REST {
            self.tried_again = Instant::now();
            self.broker.try_again();
        }
        let Some(period) = self.period else { return };
        let start = period.start(chrono::Utc::now().timestamp());
        if self.period_start.replace(start) == Some(start) {
            return;
        }
        let file = self.file.clone();
        let record = move |total: Spending| {
            if let Some(file) = &file {
                // Whole or not at all. Within this process the cap holds even if the disk fails.
                let draft = file.with_extension("new");
                let text = serde_json::json!([start, total.calls, total.tokens]).to_string();
                let _ = fs_err::write(&draft, text).and_then(|()| fs_err::rename(&draft, file));
            }
        };
        self.broker.carry_on(self.spent_since(start).unwrap_or_default(), Box::new(record));
    }

    fn spent_since(&self, start: i64) -> Option<Spending> {
        let (recorded_start, calls, tokens): (i64, u64, u64) =
            serde_json::from_slice(&fs_err::read(self.file.as_ref()?).ok()?).ok()?;
        (recorded_start >= start).then_some(Spending { calls, tokens })
    }
}
