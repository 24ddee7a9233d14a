//! Gates: their text, what their names refer to, and whether a run meets them.

mod check;
mod evidence;
mod finding;
mod judge;
mod omissions;
mod promotion;
mod regression;
mod syntax;

pub(crate) use evidence::Evidence;
pub use finding::GateResult;
pub use promotion::{Promotion, judge_promotion};
use scorebox_model::text::did_you_mean;
use scorebox_model::{Aggregation, Step, spelled};
use scorebox_store::Manifest;
pub use syntax::Gate;

use crate::Error;
use crate::attempts::{self, Passing};
use crate::markdown::quoted;

/// The metric that counts failed predictions.
pub(crate) const PREDICT_ERRORS: &str = "predict_error_count";

/// What a gate's name asks of a feedback.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Measure<'a> {
    Aggregation(Aggregation),
    PassAtK,
    Attempts(Passing, u32),
    Share(&'a str),
    Corpus,
    /// An aggregation that the plugin computes.
    Custom,
}

const MEAN: Measure<'_> = Measure::Aggregation(Aggregation::Mean);

impl<'a> Measure<'a> {
    /// What `name` asks of the feedback `feedback` of `step`, if it is about that one.
    fn of(name: &'a str, step: &Step, feedback: &str) -> Option<Self> {
        if name == feedback {
            return Some(MEAN);
        }
        match name.strip_prefix(feedback)?.strip_prefix('/')? {
            "pass_at_k" => Some(Self::PassAtK),
            suffix if let Some((passing, k)) = Passing::parse(suffix) => Some(Self::Attempts(passing, k)),
            "corpus" if step.declared(feedback).is_some_and(|declared| declared.corpus) => Some(Self::Corpus),
            suffix if step.plan.custom_aggregations.iter().any(|custom| custom == suffix) => Some(Self::Custom),
            suffix => {
                suffix.strip_prefix("share/").map(Self::Share).or(Aggregation::named(suffix).map(Self::Aggregation))
            }
        }
    }
}

/// Refuses, before a run starts, a gate that could never be judged, and adds the slices and the k that gates need.
///
/// An aggregation that a gate needs is computed for that feedback whether or not its scorer lists it.
pub fn check_gates(manifest: &mut Manifest) -> Result<(), Error> {
    for gate in parse_all(manifest)? {
        for condition in &gate.conditions {
            condition.check(manifest).map_err(|problem| Error::Gate { gate: gate.to_string(), problem })?;
            if let Some(slices) = condition.slices.as_ref().filter(|slices| !manifest.slices.contains(&slices.tag)) {
                manifest.slices.push(slices.tag.clone());
            }
            let suffix = condition.name.rsplit_once('/').map(|(_, suffix)| suffix);
            manifest.settings.k.extend(suffix.and_then(Passing::parse).map(|(_, k)| k));
        }
    }
    attempts::check_repeats(manifest)
}

/// Whether a gate of `manifest` may be about the scorer `step`.
pub fn gates_need(manifest: &Manifest, step: &Step) -> bool {
    let is_about = |name: &str, step: &Step| counts_errors_of(name, step) || declared_measure(name, step).is_some();
    let is_unclaimed = |name: &str| name != PREDICT_ERRORS && !manifest.scorers.iter().any(|step| is_about(name, step));
    let mut gates = manifest.gates.iter().filter_map(|gate| gate.parse::<Gate>().ok());
    gates.any(|gate| gate.metric_names().any(|name| is_about(name, step) || (step.plan.dynamic && is_unclaimed(name))))
}

pub(crate) fn parse_all(manifest: &Manifest) -> Result<Vec<Gate>, Error> {
    manifest.gates.iter().map(|gate| gate.parse()).collect()
}

/// What `gates` ask of the feedback `feedback` of `step`.
pub(crate) fn measures<'a>(gates: &'a [Gate], step: &Step, feedback: &str) -> impl Iterator<Item = Measure<'a>> {
    gates.iter().flat_map(Gate::metric_names).filter_map(move |name| Measure::of(name, step, feedback))
}

/// Whether the values of `step` come from a clock, and so move with the load on the machine.
fn measures_time(step: &Step) -> bool {
    ["latency", "time_to_first_token"].contains(&step.entry.as_str())
}

const MEANS_ONLY: &str = "`no_regression` compares means; name the feedback alone";

fn missing_baseline(manifest: &Manifest) -> String {
    if manifest.baseline.is_some() {
        let how = spelled!("scorebox report --baseline RUN", "scorebox.report(baseline=RUN, …)");
        format!("the run has no usable copy of its baseline; name one with `{how}`")
    } else {
        format!(
            "there is no baseline to compare with; name a run with `{}`",
            spelled!("--baseline RUN", "baseline=RUN")
        )
    }
}

fn declared_names(step: &Step) -> impl Iterator<Item = &str> {
    let declared = step.plan.feedback.iter().map(|declared| step.feedback_name(&declared.name));
    declared.chain(step.plan.feedback.is_empty().then_some(step.name.as_str()))
}

fn declared_measure<'a>(name: &'a str, step: &Step) -> Option<Measure<'a>> {
    declared_names(step).find_map(|feedback| Measure::of(name, step, feedback))
}

fn counts_errors_of(name: &str, step: &Step) -> bool {
    name.strip_suffix("/error_count") == Some(&step.name)
}

/// Whether `name` is one of the counts that are absent when they are zero.
fn counts_errors(name: &str, manifest: &Manifest) -> bool {
    (name == PREDICT_ERRORS && manifest.predict.is_some())
        || manifest.scorers.iter().any(|step| counts_errors_of(name, step))
}

fn unknown(name: &str, known: Vec<&str>) -> String {
    let feedback = name.rsplit_once('/').map_or(name, |(feedback, _)| feedback);
    if known.contains(&feedback) {
        let measures = quoted(Aggregation::ALL.map(Aggregation::name));
        return format!(
            "`{name}` is not a metric; after `{feedback}/` write {measures}, `pass_at_K`, `pass_all_K` or `share/LABEL`"
        );
    }
    format!("no scorer gives `{name}` (known: {}){}", quoted(&known), did_you_mean(feedback, known.iter().copied()))
}
