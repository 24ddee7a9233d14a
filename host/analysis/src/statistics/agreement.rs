//! How well two raters of the same rows agree.

use scorebox_model::mean;

use super::interval::wilson;
use super::{Interval, Z};

/// Cohen's kappa of a square confusion matrix, with its interval. There is none when both gave one label throughout.
///
/// The standard error is that of Fleiss, Cohen and Everitt (1969).
pub fn kappa(confusion: &[Vec<u64>]) -> Option<(f64, Interval)> {
    let labels = 0..confusion.len();
    let total = confusion.iter().flatten().sum::<u64>() as f64;
    let first: Vec<f64> = confusion.iter().map(|row| row.iter().sum::<u64>() as f64 / total).collect();
    let second: Vec<f64> =
        labels.clone().map(|j| confusion.iter().map(|row| row[j]).sum::<u64>() as f64 / total).collect();
    let observed = labels.clone().map(|i| confusion[i][i]).sum::<u64>() as f64 / total;
    let chance: f64 = labels.clone().map(|i| first[i] * second[i]).sum();
    let beyond_chance = |agreement: f64| (agreement - chance) / (1.0 - chance);
    let kappa = Some(beyond_chance(observed)).filter(|kappa| kappa.is_finite())?;

    let interval = if observed == 1.0 {
        // The standard error is zero here, however few the rows.
        wilson(1.0, total).map(beyond_chance)
    } else {
        let influence = |i: usize, j: usize| f64::from(i == j) - (second[i] + first[j]) * (1.0 - kappa);
        let cells = labels.clone().flat_map(|i| labels.clone().map(move |j| (i, j)));
        let square: f64 = cells.map(|(i, j)| confusion[i][j] as f64 / total * influence(i, j).powi(2)).sum();
        let variance = (square - (kappa - chance * (1.0 - kappa)).powi(2)).max(0.0) / total;
        let reach = Z * variance.sqrt() / (1.0 - chance);
        [kappa - reach, kappa + reach]
    };
    Some((kappa, interval.map(|end| end.clamp(-1.0, 1.0))))
}

/// Pearson's correlation. There is none when a side is constant.
pub fn pearson(first: &[f64], second: &[f64]) -> Option<f64> {
    let covariance = |left: &[f64], right: &[f64]| {
        let (left_mean, right_mean) = (mean(left.iter().copied())?, mean(right.iter().copied())?);
        mean(left.iter().zip(right).map(|(left, right)| (left - left_mean) * (right - right_mean)))
    };
    let correlation =
        covariance(first, second)? / covariance(first, first)?.sqrt() / covariance(second, second)?.sqrt();
    correlation.is_finite().then(|| correlation.clamp(-1.0, 1.0))
}

/// Spearman's correlation, in which ties share their mean rank.
pub fn spearman(first: &[f64], second: &[f64]) -> Option<f64> {
    pearson(&ranks(first), &ranks(second))
}

fn ranks(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let rank = |value| sorted.partition_point(|other| other < value) + sorted.partition_point(|other| other <= value);
    values.iter().map(|value| rank(value) as f64 / 2.0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_of_kappa_covers_the_truth_95_times_in_100() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut sample = || {
            let mut confusion = vec![vec![0; 3]; 3];
            for _ in 0..300 {
                // Copying the other's label 6 times in 10, and else drawing alike, makes kappa 0.6.
                let [first, other] = [(); 2].map(|()| [0, 0, 0, 1, 1, 2][random.usize(..6)]);
                confusion[first][if random.f64() < 0.6 { first } else { other }] += 1;
            }
            kappa(&confusion).unwrap().1
        };
        let covered = (0..1000).map(|_| sample()).filter(|[low, high]| (low..high).contains(&&0.6)).count();
        assert!((930..970).contains(&covered), "{covered}");
    }

    #[test]
    fn one_label_throughout_has_no_kappa() {
        assert_eq!(kappa(&[vec![9]]), None);
        assert_eq!(pearson(&[1.0, 1.0], &[1.0, 2.0]), None);
    }
}
