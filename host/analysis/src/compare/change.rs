//! How one feedback changed over paired rows.

use scorebox_model::Direction;
use serde::Serialize;

use crate::Interval;
use crate::statistics::ALPHA;
use crate::statistics::paired::{Paired, Test};

/// The share of each run's rows with a value that must pair, for a change to speak for the runs.
pub(crate) const MIN_PAIRED: f64 = 0.9;

/// The mean of one feedback in two runs, over the paired rows that have a value in both.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// What the means are of.
    pub of: Quantity,
    /// The base's mean.
    pub base: f64,
    /// The candidate's mean.
    pub candidate: f64,
    /// The second less the first.
    pub delta: f64,
    /// Its 95% interval.
    pub ci95: Option<Interval>,
    /// How often chance alone would give a change this large, in either direction.
    pub p_value: Option<f64>,
    /// The rows that got better.
    pub improved: u64,
    /// The rows that got worse.
    pub regressed: u64,
    /// The rows that were compared.
    pub rows: u64,
    /// The test behind `p_value`.
    pub test: Test,
    /// Which way is better.
    pub direction: Direction,
    /// What it comes to, `pass_rate` included.
    pub verdict: Trend,
    /// The change in the share that passes, for numbers that pass and fail. A mean can rise while more rows fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pass_rate: Option<Box<Change>>,
    /// The rows that have a value in the base and in the candidate, paired or not.
    #[serde(skip)]
    pub(crate) valued: [u64; 2],
    #[serde(skip)]
    pub(crate) paired: Paired,
}

/// What a [`Change`] measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    /// The feedback's values.
    Values,
    /// Whether they passed.
    Passes,
}

/// What a [`Change`] comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    /// Significantly better, and no more rows fail.
    Better,
    /// Significantly worse, in the mean or in the share that passes.
    Worse,
    /// No row changed.
    Same,
    /// Anything else.
    Unclear,
}

impl Change {
    /// Whether the candidate leads, by chance or not. It cannot lead by failing more rows, or by leaving rows out.
    pub fn is_gain(&self) -> bool {
        self.loss() < 0.0 && !self.fails_more_rows() && self.is_paired_enough(MIN_PAIRED)
    }

    pub(crate) fn fails_more_rows(&self) -> bool {
        self.pass_rate.as_ref().is_some_and(|passes| passes.loss() > 0.0)
    }

    /// Whether at least `share` of each run's rows with a value were compared.
    pub(crate) fn is_paired_enough(&self, share: f64) -> bool {
        self.valued.iter().all(|valued| self.rows as f64 / *valued as f64 >= share)
    }

    /// How much worse the candidate is.
    pub(crate) fn loss(&self) -> f64 {
        -self.direction.sign() * self.delta
    }

    /// The same at the bad end of the interval.
    pub(crate) fn worst_loss(&self) -> Option<f64> {
        self.ci95?.into_iter().map(|end| -self.direction.sign() * end).reduce(f64::max)
    }

    pub(super) fn trend(&self) -> Trend {
        if self.pass_rate.as_ref().is_some_and(|passes| passes.verdict == Trend::Worse) {
            return Trend::Worse;
        }
        match self.p_value {
            _ if self.improved + self.regressed == 0 && self.delta == 0.0 => Trend::Same,
            Some(..ALPHA) if self.loss() > 0.0 => Trend::Worse,
            Some(..ALPHA) if !self.fails_more_rows() => Trend::Better,
            _ => Trend::Unclear,
        }
    }
}
