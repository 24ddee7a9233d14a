//! Prediction-powered inference: the mean of people's labels over all rows, from their labels on a few and a scorer's
//! values on all. This is the power-tuned form of Angelopoulos, Duchi and Zrnic (2023), arXiv:2311.01453.

use scorebox_model::mean;

use super::{Interval, Z};

/// The estimated mean.
pub struct Powered {
    pub mean: f64,
    pub ci95: Interval,
    /// How far the scorer is believed, from 0 to 1. At 0, this is the mean of the labels alone.
    pub weight: f64,
}

/// `labelled` has a person's label and the scorer's value for some rows, and `unlabelled` the values of the others.
pub fn estimate(labelled: &[(f64, f64)], unlabelled: &[f64]) -> Option<Powered> {
    let labelled_rows = labelled.len() as f64;
    let unlabelled_rows = unlabelled.len() as f64;
    let values = labelled.iter().map(|(_, value)| *value);
    let mean_label = mean(labelled.iter().map(|(label, _)| *label))?;
    let mean_value = mean(values.clone())?;
    let covariance = mean(labelled.iter().map(|(label, value)| (label - mean_label) * (value - mean_value)))?;
    let all_rows = labelled_rows + unlabelled_rows;
    let spread = moments(values.chain(unlabelled.iter().copied()))?.1 * all_rows / (all_rows - 1.0);
    let best_weight = covariance / ((1.0 + labelled_rows / unlabelled_rows) * spread);
    let weight = if spread > 0.0 { best_weight.clamp(0.0, 1.0) } else { 0.0 };

    let (guess, guess_variance) = moments(unlabelled.iter().map(|value| weight * value))?;
    let (bias, bias_variance) = moments(labelled.iter().map(|(label, value)| label - weight * value))?;
    let centre = guess + bias;
    let reach = Z * (guess_variance / unlabelled_rows + bias_variance / labelled_rows).sqrt();
    Some(Powered { mean: centre, ci95: [centre - reach, centre + reach], weight })
}

/// The mean, and the mean square around it.
fn moments(values: impl Iterator<Item = f64> + Clone) -> Option<(f64, f64)> {
    let centre = mean(values.clone())?;
    Some((centre, mean(values.map(|value| (value - centre).powi(2)))?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_holds_the_true_rate_where_the_scorers_own_does_not() {
        let mut random = fastrand::Rng::with_seed(5);
        // The scorer passes every good answer, and a third of the bad ones.
        let mut row = || {
            let is_good = random.f64() < 0.6;
            (f64::from(is_good), f64::from(is_good || random.f64() < 0.33))
        };
        let mut covered = 0;
        for _ in 0..1000 {
            let labelled = [(); 150].map(|()| row());
            let [low, high] = estimate(&labelled, &[(); 1500].map(|()| row().1)).unwrap().ci95;
            covered += u32::from(low < 0.6 && 0.6 < high);
        }
        assert!((925..975).contains(&covered), "{covered}");
    }
}
