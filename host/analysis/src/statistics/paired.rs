//! Whether the same rows did better or worse in a second run.

use scorebox_model::mean;
use serde::Serialize;
use statrs::distribution::{Binomial, ContinuousCDF, Discrete};

use super::interval::wilson;
use super::{ALPHA, Interval, quantile, student};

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

    /// The t interval of `delta`.
    pub fn interval(&self) -> Option<Interval> {
        let Self { count, variance, .. } = *self;
        if self.test == Test::Mcnemar && variance == 0.0 {
            // The rows all did the same, so t would claim certainty. Allow for as many others as may have gone unseen.
            let unseen = wilson(0.0, count as f64)[1];
            return Some([-1.0, 1.0].map(|end| self.delta + (end - self.delta) * unseen));
        }
        let reach = quantile(&student(count)?, 1.0 - ALPHA / 2.0) * self.standard_error();
        Some([self.delta - reach, self.delta + reach])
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

/// Adds up the tail, as statrs's `cdf` gives up early on a million trials.
fn mcnemar(rises: u64, falls: u64) -> f64 {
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
        let [low, high] = paired(&[0.0; 20], Test::Mcnemar).interval().unwrap();
        assert!(low < -0.15 && high > 0.15);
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
