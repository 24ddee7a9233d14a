//! What people would say of the whole run, from their labels on a part of it.

use scorebox_model::mean;
use serde::Serialize;

use crate::Interval;
use crate::statistics::interval::{self, Cluster};
use crate::statistics::powered;

/// A scorer's mean, corrected for its bias. For yes and no, each mean is the share of yeses.
#[derive(Clone, Debug, Serialize)]
pub struct Corrected {
    /// The mean of people's labels, had they labelled every row.
    pub rate: f64,
    /// Its 95% interval.
    pub ci95: Option<Interval>,
    /// The rows that it is about: all that have one value.
    pub rows: u64,
    /// The scorer's own mean over those.
    pub scorer_rate: f64,
    /// The mean of the labels alone.
    pub labels_rate: f64,
    /// Its 95% interval.
    pub labels_ci95: Option<Interval>,
    /// How far the scorer was believed, from 0 to 1.
    pub weight: f64,
}

impl Corrected {
    /// `labelled` has a label and a value for each of its rows. There is nothing to correct if every row has a label.
    pub(super) fn new(labelled: &[(f64, f64)], unlabelled: &[f64], is_yes_or_no: bool) -> Option<Self> {
        let found = powered::estimate(labelled, unlabelled)?;
        let labels = labelled.iter().map(|(label, _)| *label);
        let labels_rate = mean(labels.clone())?;
        let clusters = labels.clone().map(|sum| Cluster { sum, count: 1 });
        let labels_ci95 = interval::of_mean(labels_rate, clusters, is_yes_or_no);
        // Labels that are all alike show no spread, which the formula would take for certainty.
        let are_alike = labels.clone().all(|label| label == labelled[0].0);
        let within = |value: f64| if is_yes_or_no { value.clamp(0.0, 1.0) } else { value };
        Some(Self {
            rate: within(found.mean),
            ci95: if are_alike { labels_ci95.filter(|_| is_yes_or_no) } else { Some(found.ci95.map(within)) },
            rows: (labelled.len() + unlabelled.len()) as u64,
            scorer_rate: mean(labelled.iter().map(|(_, value)| *value).chain(unlabelled.iter().copied()))?,
            labels_rate,
            labels_ci95,
            weight: found.weight,
        })
    }
}
