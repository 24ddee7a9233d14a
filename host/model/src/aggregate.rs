use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One of MLflow's ways to turn a feedback's values into a metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Aggregation {
    /// The least value.
    Min,
    /// The greatest value.
    Max,
    /// The plain mean.
    Mean,
    /// The middle value, or the mean of the middle two.
    Median,
    /// The variance, divided by n.
    Variance,
    /// The 90th percentile, interpolated linearly.
    P90,
}

impl Aggregation {
    /// All six.
    pub const ALL: [Self; 6] = [Self::Min, Self::Max, Self::Mean, Self::Median, Self::Variance, Self::P90];

    /// The last part of a metric's key.
    pub fn name(self) -> &'static str {
        match self {
            Self::Min => "min",
            Self::Max => "max",
            Self::Mean => "mean",
            Self::Median => "median",
            Self::Variance => "variance",
            Self::P90 => "p90",
        }
    }

    /// The aggregation of that [`name`](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|aggregation| aggregation.name() == name)
    }

    /// The metric of finite `values`, which it may reorder. Their order changes no digit.
    ///
    /// There is none without values, or when it is too large for a float.
    pub fn of(self, values: &mut [f64]) -> Option<f64> {
        let each = values.iter().copied();
        let metric = match self {
            Self::Min => each.min_by(f64::total_cmp),
            Self::Max => each.max_by(f64::total_cmp),
            Self::Mean => mean(each),
            Self::Variance => mean(each.clone()).and_then(|centre| mean(each.map(|value| (value - centre).powi(2)))),
            Self::Median => percentile(values, 0.5),
            Self::P90 => percentile(values, 0.9),
        };
        metric.filter(|metric| metric.is_finite())
    }
}

/// The mean of `values`, with the same digits in any order. There is none of no values, or of an infinite one.
///
/// Float addition depends on order, which workers, resumption and shards all change. So this adds 128-bit integers,
/// in units of 2⁻⁹⁰ of the largest value, and rounds once.
pub fn mean(values: impl Iterator<Item = f64> + Clone) -> Option<f64> {
    const STEPS: f64 = (1u128 << 90) as f64;
    let (count, largest) =
        values.clone().fold((0, f64::MIN_POSITIVE), |(count, largest), value| (count + 1, largest.max(value.abs())));
    // Infinity's bits are the exponent's, so this is a power of two, and dividing by it is exact.
    let unit = f64::from_bits(largest.to_bits() & f64::INFINITY.to_bits());
    (count > 0 && unit.is_finite()).then(|| {
        let sum: i128 = values.map(|value| (value / unit * STEPS) as i128).sum();
        (sum / count) as f64 / STEPS * unit
    })
}

/// Interpolates from the nearer neighbour, as NumPy does.
fn percentile(values: &mut [f64], fraction: f64) -> Option<f64> {
    let position = values.len().checked_sub(1)? as f64 * fraction;
    let (_, &mut below, rest) = values.select_nth_unstable_by(position as usize, f64::total_cmp);
    let above = rest.iter().copied().min_by(f64::total_cmp).unwrap_or(below);
    let (gap, part) = (above - below, position.fract());
    Some(if part < 0.5 { below + gap * part } else { above - gap * (1.0 - part) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_six_are_mlflows() {
        let metrics = Aggregation::ALL.map(|aggregation| aggregation.of(&mut [10.0, 2.0, 1.0, 3.0]).unwrap());
        assert_eq!(metrics, [1.0, 10.0, 4.0, 2.5, 12.5, 7.900000000000001]);
        assert_eq!(Aggregation::ALL.map(|aggregation| aggregation.of(&mut [])), [None; 6]);
    }

    #[test]
    fn order_changes_no_digit() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut values: Vec<f64> =
                (0..random.usize(1..60)).map(|_| (random.f64() - 0.5) * 10f64.powi(random.i32(-20..20))).collect();
            let before = Aggregation::ALL.map(|aggregation| aggregation.of(&mut values));
            random.shuffle(&mut values);
            assert_eq!(before, Aggregation::ALL.map(|aggregation| aggregation.of(&mut values)));
        }
    }

    #[test]
    fn the_mean_of_equal_values_is_that_value() {
        for value in [0.0, 0.1, -0.7, 1e-310, f64::MAX] {
            assert_eq!(mean(std::iter::repeat_n(value, 1000)), Some(value));
        }
    }

    #[test]
    fn a_variance_beyond_floats_is_absent() {
        assert_eq!(Aggregation::Variance.of(&mut [f64::MAX, f64::MIN]), None);
    }
}
