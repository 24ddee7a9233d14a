//! Whether the same rows did better or worse in a second run.

use scorebox_model::mean;
use serde::Serialize;
use statrs::distribution::{Binomial, ContinuousCDF, Discrete};

use super::interval::wilson;
use super::{ALPHA, Interval, Z, quantile, student};

/// How often a change must be caught to count as one that would not be missed.
const POWER: f64 = 0.8;

/// A two-sided test of "nothing changed".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Test {
    /// McNemar's exact test, for one pass or fail per row.
    Mcnemar,
    /// The paired t test, for anything else.
    PairedT,
}

/// How far a mean can move.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    /// It is a share of values that are 0 or 1.
    Share,
    /// By the width of the scorer's range, which may be infinite.
    Span(f64),
}

/// The change in a mean between two runs of the same rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Paired {
    delta: f64,
    test: Test,
    count: usize,
    rises: u64,
    falls: u64,
    /// Divided by the count.
    variance: f64,
}

impl Paired {
    /// Takes each row's share of the change, whose mean is `delta`. There is none of no rows.
    pub fn new(delta: f64, differences: &[f64], test: Test) -> Option<Self> {
        let each = differences.iter();
        Some(Self {
            delta,
            test,
            count: differences.len(),
            rises: each.clone().filter(|difference| **difference > 0.0).count() as u64,
            falls: each.clone().filter(|difference| **difference < 0.0).count() as u64,
            variance: mean(each.map(|difference| (difference - delta).powi(2)))?,
        })
    }

    fn standard_error(&self) -> f64 {
        (self.variance / (self.count as f64 - 1.0)).sqrt()
    }

    /// The 95% interval of `delta`, which holds no change that `scale` rules out.
    pub fn interval(&self, scale: Scale) -> Option<Interval> {
        if self.test == Test::Mcnemar {
            let [rises, falls, count] = [self.rises, self.falls, self.count as u64].map(|count| count as f64);
            return Some([-tango_upper(falls, rises, count), tango_upper(rises, falls, count)]);
        }
        let reach = student(self.count).map(|t| quantile(&t, 1.0 - ALPHA / 2.0) * self.standard_error());
        match scale {
            Scale::Span(span) => Some([(self.delta - reach?).max(-span), (self.delta + reach?).min(span)]),
            Scale::Share => {
                // Where the rows all did much the same, t claims certainty. Allow for others that went unseen.
                let unseen = wilson(0.0, self.count as f64)[1];
                let reach = reach.unwrap_or(2.0);
                let low = self.delta - reach.max((1.0 + self.delta) * unseen);
                let high = self.delta + reach.max((1.0 - self.delta) * unseen);
                Some([low.max(-1.0), high.min(1.0)])
            }
        }
    }

    /// How often chance alone would give a change this large, in either direction.
    pub fn p_value(&self) -> Option<f64> {
        let Self { count, rises, falls, .. } = *self;
        let errors = (self.delta / self.standard_error()).abs();
        match self.test {
            _ if rises + falls == 0 => Some(1.0),
            Test::Mcnemar => Some(mcnemar(rises, falls)),
            Test::PairedT => student(count).filter(|_| !errors.is_nan()).map(|t| 2.0 * t.sf(errors)),
        }
    }

    /// Whether there are enough rows for any change to be significant at `level`.
    pub fn can_reach(&self, level: f64) -> bool {
        match self.test {
            Test::Mcnemar => mcnemar(0, self.count as u64) < level,
            Test::PairedT => self.count > 1,
        }
    }

    /// The least change that a test at `level` would catch four times in five, on rows as noisy as these.
    pub fn detectable(&self, level: f64) -> Option<f64> {
        let Self { count, variance, .. } = *self;
        let t = student(count)?;
        let errors = quantile(&t, 1.0 - level / 2.0) + quantile(&t, POWER);
        Some(match self.test {
            Test::PairedT => errors * self.standard_error(),
            Test::Mcnemar => {
                // The flips that make up the change add noise too: solve change² = k · (variance + change).
                let k = errors * errors / count as f64;
                f64::midpoint(k, (k * k + 4.0 * k * variance).sqrt()).min(1.0)
            }
        })
    }
}

/// The high end of Tango's score interval for a difference of paired proportions: the largest change that a score
/// test does not reject.
fn tango_upper(rises: f64, falls: f64, count: f64) -> f64 {
    const HALVINGS: usize = 60;
    let mut accepted = (rises - falls) / count;
    let mut rejected = 1.0;
    for _ in 0..HALVINGS {
        let change = f64::midpoint(accepted, rejected);
        // The likeliest chance of a fall, were `change` the true one, is the larger root of a quadratic.
        let linear = (2.0 * count - rises + falls) * change - rises - falls;
        let discriminant = linear * linear + 8.0 * count * falls * change * (1.0 - change);
        let fall_chance = (discriminant.max(0.0).sqrt() - linear) / (4.0 * count);
        let variance = count * (2.0 * fall_chance + change * (1.0 - change));
        if count * change - (rises - falls) <= Z * variance.max(0.0).sqrt() {
            accepted = change;
        } else {
            rejected = change;
        }
    }
    accepted
}

/// Holm's correction: each of `p_values` as it must be read, given that the others were tried too.
pub fn corrected(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|left, right| p_values[*left].total_cmp(&p_values[*right]));
    let mut corrected = vec![1.0; p_values.len()];
    let mut highest: f64 = 0.0;
    for (rank, place) in order.into_iter().enumerate() {
        highest = highest.max(p_values[place] * (p_values.len() - rank) as f64);
        corrected[place] = highest.min(1.0);
    }
    corrected
}

/// The exact sign test. It adds up the tail, as statrs's `cdf` gives up early on a million trials.
pub fn mcnemar(rises: u64, falls: u64) -> f64 {
    let coin = Binomial::new(0.5, rises + falls).expect("a half is a probability");
    let terms = (0..=rises.min(falls)).rev().map(|heads| coin.pmf(heads)).take_while(|term| *term > 0.0);
    (2.0 * terms.fold(0.0, |sum, term| sum + term)).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paired(differences: &[f64], test: Test) -> Paired {
        Paired::new(mean(differences.iter().copied()).unwrap(), differences, test).unwrap()
    }

    fn is_significant_drop(paired: &Paired) -> bool {
        paired.delta < 0.0 && paired.p_value().unwrap() < ALPHA
    }

    #[test]
    fn mcnemar_is_the_two_sided_binomial_tail() {
        assert!((mcnemar(0, 6) - 2.0 / 64.0).abs() < 1e-12);
        assert_eq!(mcnemar(4, 4), 1.0);
        assert!((mcnemar(499_000, 501_000) - 0.0456).abs() < 1e-4);
    }

    #[test]
    fn no_flips_is_not_certainty() {
        let [low, high] = paired(&[0.0; 20], Test::Mcnemar).interval(Scale::Share).unwrap();
        assert!(low < -0.15 && high > 0.15);
    }

    /// How often in 1,000 samples the interval holds the true change. Each row is tried `repeats` times in each run.
    fn coverage(rows: usize, rise: f64, fall: f64, repeats: u32) -> f64 {
        let mut random = fastrand::Rng::with_seed(4);
        let test = if repeats == 1 { Test::Mcnemar } else { Test::PairedT };
        let mut covered = 0;
        for _ in 0..1000 {
            let mut differences = Vec::new();
            for _ in 0..rows {
                // Half of the repeats share the row's own draw, as a real app's answers to one question do.
                let own = random.f64();
                let draws = (0..repeats).map(|_| if random.bool() { own } else { random.f64() });
                let flips: f64 = draws.map(|draw| f64::from(draw < rise) - f64::from(draw > 1.0 - fall)).sum();
                differences.push(flips / f64::from(repeats));
            }
            let paired = paired(&differences, test);
            let [low, high] = paired.interval(Scale::Share).unwrap();
            assert!([-1.0, low, paired.delta, high, 1.0].is_sorted(), "{low} to {high} on {differences:?}");
            covered += u32::from((low..=high).contains(&(rise - fall)));
        }
        f64::from(covered) / 1000.0
    }

    #[test]
    fn the_interval_of_a_pass_rate_stays_in_range_and_covers_the_truth() {
        for repeats in [1, 3] {
            let mut rates = Vec::new();
            for rows in [1, 2, 8, 30, 100] {
                for (rise, fall) in [(0.05, 0.0), (0.1, 0.1), (0.1, 0.3), (0.6, 0.05), (0.0, 0.9)] {
                    rates.push(coverage(rows, rise, fall, repeats));
                }
            }
            // Counts are whole numbers, so no interval is at 95% everywhere.
            assert!(rates.iter().all(|rate| *rate >= 0.88), "{rates:?}");
            let on_30_rows_or_more = mean(rates[15..].iter().copied()).unwrap();
            assert!((0.945..0.985).contains(&on_30_rows_or_more), "{rates:?}");
        }
    }

    #[test]
    fn a_detectable_drop_is_caught_about_four_times_in_five() {
        let mut random = fastrand::Rng::with_seed(3);
        for noise in [0.0, 0.1] {
            let steady: Vec<f64> =
                (0..400).map(|row| f64::from(row < (noise * 800.0) as i32) * [1.0, -1.0][row as usize % 2]).collect();
            let drop = paired(&steady, Test::Mcnemar).detectable(ALPHA).unwrap();
            let mut difference = || {
                let draw = random.f64();
                f64::from(draw < noise) - f64::from(draw > 1.0 - noise - drop)
            };
            let runs = (0..500).map(|_| paired(&[(); 400].map(|()| difference()), Test::Mcnemar));
            let caught = runs.filter(is_significant_drop).count();
            assert!((360..440).contains(&caught), "{caught} of 500 at noise {noise}");
        }
    }
}
