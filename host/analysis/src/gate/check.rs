//! The gates that are refused before a run starts.

use scorebox_model::{Aggregation, Step, spelled};
use scorebox_store::Manifest;

use super::syntax::{Condition, Rule};
use super::{MEAN, MEANS_ONLY, Measure, counts_errors, declared_names, measures_time, missing_baseline, unknown};

const SHARES: [f64; 2] = [0.0, 1.0];
const NOT_NEGATIVE: [f64; 2] = [0.0, f64::INFINITY];

impl Condition {
    pub(super) fn check(&self, manifest: &Manifest) -> Result<(), String> {
        let name = self.name.as_str();
        let is_regression = matches!(self.rule, Rule::NoRegression { .. });
        if is_regression && manifest.baseline.is_none() {
            return Err(missing_baseline(manifest));
        }
        if counts_errors(name, manifest) {
            return if is_regression { Err(MEANS_ONLY.to_owned()) } else { self.check_range(NOT_NEGATIVE) };
        }
        let Some((step, feedback, measure)) = self.declared_target(manifest) else {
            // A dynamic scorer's names are known only when it has run.
            if manifest.scorers.iter().any(|step| step.plan.dynamic) {
                return Ok(());
            }
            return Err(unknown(name, manifest.scorers.iter().flat_map(declared_names).collect()));
        };
        if is_regression && measure != MEAN {
            return Err(MEANS_ONLY.to_owned());
        }
        if measure == Measure::PassAtK && manifest.repeat == 1 {
            return Err(spelled!("`pass_at_k` needs `--repeat 2` or more", "`pass_at_k` needs `repeat=2` or more"));
        }
        if matches!(self.rule, Rule::NoRegression { margin: None, .. }) && measures_time(step) {
            return Err(format!(
                "`{feedback}` is measured time, and the load on a machine shifts all rows together, so an unchanged \
                 app would often fail; say what rise you accept, as in `no_regression({feedback}, margin=200)`"
            ));
        }
        self.check_range(measure.range(step.range(feedback)))
    }

    fn declared_target<'a>(&'a self, manifest: &'a Manifest) -> Option<(&'a Step, &'a str, Measure<'a>)> {
        let mut declared = manifest.scorers.iter().flat_map(|step| declared_names(step).map(move |name| (step, name)));
        declared.find_map(|(step, feedback)| Some((step, feedback, Measure::of(&self.name, step, feedback)?)))
    }

    /// Refuses a bound or a margin that decides the gate whatever values within `range` the run has.
    pub(super) fn check_range(&self, range: [f64; 2]) -> Result<(), String> {
        let name = &self.name;
        let [least, most] = range;
        match self.rule {
            Rule::Threshold(threshold) => {
                threshold.check_within(range).map_err(|problem| format!("for `{name}`, {problem}"))
            }
            Rule::NoRegression { margin: Some(margin), .. } if margin > most - least => Err(format!(
                "the margin {margin} is wider than the range of `{name}`, which is from {least} to {most}; \
                 give it in the scorer's own units"
            )),
            Rule::NoRegression { .. } => Ok(()),
        }
    }
}

impl Measure<'_> {
    /// Where the metric can lie, given where the feedback's `values` can.
    pub(super) fn range(self, values: [f64; 2]) -> [f64; 2] {
        match self {
            Self::Aggregation(Aggregation::Variance) => NOT_NEGATIVE,
            Self::Aggregation(_) | Self::Corpus => values,
            Self::PassAtK | Self::Attempts(..) | Self::Share(_) => SHARES,
            Self::Custom => [f64::NEG_INFINITY, f64::INFINITY],
        }
    }
}
