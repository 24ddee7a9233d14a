//! The metrics of past runs, as their manifests record them.

use indexmap::IndexSet;
use scorebox_store::Manifest;
use serde_json::{Value, json};

/// A scorer may name a feedback after each row, and each name has its metrics.
const MAX_METRICS: usize = 100;

/// `runs` are oldest first.
pub fn of(runs: &[Manifest]) -> Option<Value> {
    let latest = runs.last()?;
    let keys: IndexSet<&String> = runs.iter().rev().flat_map(|run| run.metrics.keys()).collect();
    let metrics = keys.iter().take(MAX_METRICS).map(|&key| {
        let point = |run: &Manifest| match run.metrics.get(key) {
            // A count of errors is recorded only where there are any.
            None if key.ends_with("error_count") => Some(json!({ "value": 0, "ci95": null })),
            value => value.map(|value| json!({ "value": value, "ci95": run.intervals.get(key) })),
        };
        let name = key.rsplit_once('/').map_or("", |(name, _)| name);
        let unit = latest.scorers.iter().find_map(|step| step.declared(name)?.unit.as_ref());
        json!({ "key": key, "unit": unit.filter(|_| !key.ends_with("error_count")), "points": Vec::from_iter(runs.iter().map(point)) })
    });
    let described = runs.iter().map(|run| {
        json!({
            "id": run.id,
            "name": run.name,
            "started": run.started_ms,
            "commit": super::overview::short_commit(run),
            "data": super::overview::data_name(run),
            "rows": run.dataset.rows,
            "tags": Vec::from_iter(&run.tags),
            "series": Vec::from_iter(run.matrix_values().map(|(key, value)| format!("{key}={value}"))).join(", "),
        })
    });
    let unlisted = keys.len().saturating_sub(MAX_METRICS);
    Some(json!({ "runs": Vec::from_iter(described), "metrics": Vec::from_iter(metrics), "unlisted": unlisted }))
}
