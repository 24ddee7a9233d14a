//! Intervals, paired tests and agreement. Nothing here is random, and the order of the data changes no digit.

pub mod agreement;
pub mod interval;
pub mod paired;
pub mod powered;

use statrs::distribution::{Continuous, ContinuousCDF, StudentsT};

/// The low and high ends of a 95% interval.
pub type Interval = [f64; 2];

/// The share of the time that an interval misses, and the level of a two-sided test.
pub const ALPHA: f64 = 0.05;

/// How many standard errors a 95% normal interval reaches to each side.
const Z: f64 = 1.959_963_984_540_054;

/// Student's t for the mean of `count` values, which takes at least two.
fn student(count: usize) -> Option<StudentsT> {
    StudentsT::new(0.0, 1.0, count as f64 - 1.0).ok()
}

/// The point that has `probability`, a half or more, below it.
///
/// This is Newton's method, as statrs's own inverse can loop for ever on many degrees of freedom.
fn quantile(distribution: &StudentsT, probability: f64) -> f64 {
    let mut point = 0.0;
    loop {
        // The curve is concave here, so every step but one of rounding noise goes up.
        let step = (probability - distribution.cdf(point)) / distribution.pdf(point);
        point += step;
        if step < 1e-9 {
            return point;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_of_t_are_the_tabulated_ones() {
        for (count, expected) in [(2, 12.706205), (3, 4.302653), (31, 2.042272), (1001, 1.962339), (5_000_000, Z)] {
            assert!((quantile(&student(count).unwrap(), 0.975) - expected).abs() < 1e-5, "{count}");
        }
        assert!(student(1).is_none());
    }
}
