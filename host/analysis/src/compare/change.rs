//! How one feedback changed over paired rows.

use scorebox_model::{Direction, mean};
use scorebox_store::Column;
use serde::Serialize;

use super::{Pairing, Side};
use crate::Interval;
use crate::statistics::interval::Cluster;
use crate::statistics::paired::{Paired, Test};
use crate::summary::{clusters, is_binary};

/// The mean of one feedback in two runs, over the paired rows that have a value in both.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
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
    /// The candidate's rows that have a value, or whose partner has.
    #[serde(skip)]
    pub(crate) comparable: u64,
    #[serde(skip)]
    pub(crate) paired: Paired,
}

/// One row of the candidate and its partner, of which at least one has a value.
#[derive(Clone, Copy)]
pub(crate) struct RowPair {
    pub row: u32,
    base: Cluster,
    candidate: Cluster,
}

/// One feedback on the rows of two runs.
pub(crate) struct Pairs {
    pub rows: Vec<RowPair>,
    direction: Direction,
    test: Test,
}

impl Pairs {
    pub fn new(sides: [(Side<'_>, &Column); 2], pairing: &Pairing) -> Self {
        let [before, after] = sides.map(|(side, column)| {
            let mut rows = vec![Cluster::default(); side.scores.rows];
            clusters(&column.entries, side.scores.repeat).for_each(|(row, cluster)| rows[row as usize] = cluster);
            rows
        });
        let pairs = (0..).zip(after).zip(&pairing.partners).map(|((row, candidate), partner)| {
            let base = partner.and_then(|partner| before.get(partner as usize)).copied().unwrap_or_default();
            RowPair { row, base, candidate }
        });
        let rows: Vec<RowPair> = pairs.filter(|pair| pair.base.count + pair.candidate.count > 0).collect();
        let is_pass_or_fail = sides.iter().all(|(_, column)| is_binary(&column.entries))
            && rows.iter().all(|pair| pair.base.count.max(pair.candidate.count) == 1);
        // A run from MLflow declares no direction, so one side's word is enough.
        let mut declared = sides.iter().filter_map(|(side, column)| side.step(column).declared(&column.name));
        Self {
            rows,
            direction: if declared.any(|plan| plan.direction == Direction::Lower) {
                Direction::Lower
            } else {
                Direction::Higher
            },
            test: if is_pass_or_fail { Test::Mcnemar } else { Test::PairedT },
        }
    }

    /// The base's and the candidate's values on each row, of which single zeros and ones are passes and fails.
    #[cfg(test)]
    pub fn of_values(values: Vec<[Cluster; 2]>) -> Self {
        let is_pass_or_fail = values.iter().flatten().all(|row| row.count == 1 && row.sum.fract() == 0.0);
        let rows = (0..).zip(values).map(|(row, [base, candidate])| RowPair { row, base, candidate }).collect();
        Self { rows, direction: Direction::Higher, test: if is_pass_or_fail { Test::Mcnemar } else { Test::PairedT } }
    }

    /// How much better the candidate did on a row that has both values.
    fn gain(&self, pair: &RowPair) -> Option<f64> {
        pair.is_whole().then(|| sign(self.direction) * (pair.candidate.mean() - pair.base.mean()))
    }

    /// Each row that changed, with its gain.
    pub fn changed_rows(&self) -> impl Iterator<Item = (u32, f64)> {
        self.rows.iter().filter_map(|pair| Some((pair.row, self.gain(pair).filter(|gain| *gain != 0.0)?)))
    }

    /// The change over `rows`, which are some of these.
    pub fn change(&self, rows: &[RowPair]) -> Option<Change> {
        let whole = rows.iter().filter(|pair| pair.is_whole());
        let base = Pooled::of(whole.clone().map(|pair| pair.base))?;
        let candidate = Pooled::of(whole.clone().map(|pair| pair.candidate))?;
        let differences: Vec<f64> = whole.map(|pair| candidate.part(pair.candidate) - base.part(pair.base)).collect();
        let delta = mean(differences.iter().copied())?;
        let paired = Paired::new(delta, &differences, self.test)?;
        let gains = rows.iter().filter_map(|pair| self.gain(pair));
        Some(Change {
            base: base.mean,
            candidate: candidate.mean,
            delta,
            ci95: paired.interval(),
            p_value: paired.p_value(),
            improved: gains.clone().filter(|gain| *gain > 0.0).count() as u64,
            regressed: gains.filter(|gain| *gain < 0.0).count() as u64,
            rows: differences.len() as u64,
            test: self.test,
            direction: self.direction,
            comparable: rows.len() as u64,
            paired,
        })
    }
}

impl RowPair {
    fn is_whole(&self) -> bool {
        self.base.count > 0 && self.candidate.count > 0
    }
}

impl Change {
    /// How much worse the candidate is.
    pub(crate) fn loss(&self) -> f64 {
        -sign(self.direction) * self.delta
    }

    /// The same at the bad end of the interval.
    pub(crate) fn worst_loss(&self) -> Option<f64> {
        self.ci95?.into_iter().map(|end| -sign(self.direction) * end).reduce(f64::max)
    }
}

fn sign(direction: Direction) -> f64 {
    match direction {
        Direction::Higher => 1.0,
        Direction::Lower => -1.0,
    }
}

/// The mean of all values of some rows, as the summary has it.
struct Pooled {
    mean: f64,
    values_per_row: f64,
}

impl Pooled {
    fn of(rows: impl Iterator<Item = Cluster> + Clone) -> Option<Self> {
        let (count, values) =
            rows.clone().fold((0.0, 0.0), |(count, values), row| (count + 1.0, values + f64::from(row.count)));
        let values_per_row = values / count;
        Some(Self { mean: mean(rows.map(|row| row.sum))? / values_per_row, values_per_row })
    }

    /// A row's pull on the mean, scaled so that the parts average to it. Among rows of one size that is the row's mean.
    fn part(&self, row: Cluster) -> f64 {
        let weight = f64::from(row.count) / self.values_per_row;
        weight * row.mean() + (1.0 - weight) * self.mean
    }
}
