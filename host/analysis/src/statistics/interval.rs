//! The 95% interval of a mean.

use scorebox_model::mean;

use super::{ALPHA, Interval, Z, quantile, student};

/// The values that one row gave, over all its repeats. They are not independent of each other.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cluster {
    /// Their sum.
    pub sum: f64,
    /// How many they are.
    pub count: u32,
}

impl Cluster {
    /// Takes in one more.
    pub fn add(&mut self, value: f64) {
        self.sum += value;
        self.count += 1;
    }

    /// Their mean.
    pub fn mean(self) -> f64 {
        self.sum / f64::from(self.count)
    }
}

/// The interval of `centre`, the mean of all values of `clusters`. If the values are all 0 or 1, it is Wilson's.
pub fn of_mean(centre: f64, clusters: impl Iterator<Item = Cluster> + Clone, binary: bool) -> Option<Interval> {
    let (rows, values) =
        clusters.clone().fold((0, 0.0), |(rows, values), row| (rows + 1, values + f64::from(row.count)));
    let (row_count, per_row) = (rows as f64, values / rows as f64);
    if binary && (per_row == 1.0 || centre == 0.0 || centre == 1.0) {
        return Some(wilson(centre, row_count));
    }
    let spread = mean(clusters.map(|row| ((row.sum - centre * f64::from(row.count)) / per_row).powi(2)))?;
    if binary {
        // As many independent trials as would vary this much.
        return Some(wilson(centre, (centre * (1.0 - centre) * row_count / spread).min(values)));
    }
    let reach = quantile(&student(rows)?, 1.0 - ALPHA / 2.0) * (spread / (row_count - 1.0)).sqrt();
    Some([centre - reach, centre + reach])
}

/// Wilson's interval of a `share` of `trials`.
pub fn wilson(share: f64, trials: f64) -> Interval {
    let weight = Z * Z / trials;
    let middle = (share + weight / 2.0) / (1.0 + weight);
    let reach = (weight * share * (1.0 - share) + weight * weight / 4.0).sqrt() / (1.0 + weight);
    [if share == 0.0 { 0.0 } else { middle - reach }, if share == 1.0 { 1.0 } else { middle + reach }]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn interval(clusters: &[Cluster], binary: bool) -> Interval {
        let (sum, count) = clusters.iter().fold((0.0, 0), |(sum, count), row| (sum + row.sum, count + row.count));
        of_mean(sum / f64::from(count), clusters.iter().copied(), binary).unwrap()
    }

    #[test]
    fn repeating_every_value_narrows_nothing() {
        let rows = |count| [0.0, 1.0, 1.0, 0.0, 1.0].map(|value| Cluster { sum: value * f64::from(count), count });
        for binary in [true, false] {
            let (once, often) = (interval(&rows(1), binary), interval(&rows(7), binary));
            assert!((once[0] - often[0]).abs() < 1e-12 && (once[1] - often[1]).abs() < 1e-12);
        }
    }

    #[test]
    fn clustered_intervals_cover_the_truth_95_times_in_100() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut row = || {
            let (chance, count) = (random.f64(), random.u32(1..8));
            Cluster { sum: (0..count).map(|_| f64::from(random.f64() < chance)).sum(), count }
        };
        for binary in [true, false] {
            let intervals = (0..2000).map(|_| interval(&[(); 60].map(|()| row()), binary));
            let covered = intervals.filter(|[low, high]| (low..high).contains(&&0.5)).count();
            assert!((1860..1940).contains(&covered), "{covered}");
        }
    }
}
