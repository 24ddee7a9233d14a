//! A run in a ranking: what it is called there, and what its app cost.

use indexmap::IndexMap;
use scorebox_model::Aggregation;
use scorebox_store::{Manifest, MatrixPlace, Run};
use serde::Serialize;

use crate::compare::Side;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct RankedRun {
    pub run_id: String,
    pub name: Option<String>,
    /// What tells it from the others.
    pub label: String,
    /// Its values of the keys that its matrix varies.
    pub matrix: IndexMap<String, String>,
    pub rows: u64,
    /// Of the app's model calls on all rows, where each was paid for and has a price.
    pub cost: Option<f64>,
    pub tokens: Option<u64>,
    /// The median time of an answer.
    pub latency_ms: Option<f64>,
    pub latency_p90_ms: Option<f64>,
}

impl RankedRun {
    pub fn of_all(sides: &[Side<'_>]) -> Vec<Self> {
        let manifests: Vec<&Manifest> = sides.iter().map(|side| side.run.manifest()).collect();
        let is_one_matrix = shared_matrix(sides).is_some();
        let label = |manifest: &Manifest| match &manifest.name {
            _ if is_one_matrix => {
                Vec::from_iter(manifest.matrix_values().map(|(key, value)| format!("{key}={value}"))).join(", ")
            }
            Some(name) if manifests.iter().filter(|other| other.name == manifest.name).count() == 1 => name.clone(),
            Some(name) => format!("{name} ({})", manifest.id),
            None => manifest.id.clone(),
        };
        sides.iter().map(|side| Self::new(*side, label(side.run.manifest()))).collect()
    }

    fn new(side: Side<'_>, label: String) -> Self {
        let manifest = side.run.manifest();
        let predictions = side.scores.predictions.as_ref();
        let usage = predictions.map(|results| results.usage).filter(|usage| usage.calls > 0);
        // A cached reply is free and instant, which says nothing about the app.
        let is_measured = usage.is_none_or(|usage| usage.cached_calls == 0);
        let durations = predictions.filter(|_| is_measured).into_iter().flat_map(|results| &results.durations_ms);
        let mut durations: Vec<f64> = durations.copied().map(f64::from).collect();
        Self {
            run_id: manifest.id.clone(),
            name: manifest.name.clone(),
            label,
            matrix: manifest.matrix_values().map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
            rows: side.scores.rows as u64,
            cost: usage.filter(|_| is_measured).and_then(|usage| usage.cost),
            tokens: usage.map(|usage| usage.input_tokens.saturating_add(usage.output_tokens)),
            latency_ms: Aggregation::Median.of(&mut durations),
            latency_p90_ms: Aggregation::P90.of(&mut durations),
        }
    }
}

fn matrix_id(run: &Run) -> Option<&str> {
    run.manifest().matrix.as_ref().map(|matrix| matrix.id.as_str())
}

/// The matrix that all of `sides` are runs of.
pub(crate) fn shared_matrix<'a>(sides: &[Side<'a>]) -> Option<&'a MatrixPlace> {
    let first = sides.first()?.run;
    first.manifest().matrix.as_ref().filter(|_| sides.iter().all(|side| matrix_id(side.run) == matrix_id(first)))
}
