use anyhow::Result;
use indexmap::IndexSet;
use scorebox_analysis::{Document, number};
use scorebox_mlflow::RemoteRun;

use crate::context;
use crate::exit::Exit;
use crate::terminal::{note, print, print_json};

/// More columns than this wrap in a terminal.
const SHOWN_METRICS: usize = 6;

/// `runs --mlflow`.
pub fn execute(filter: Option<&str>, experiment: Option<&str>, json: bool) -> Result<Exit> {
    let runs = context::engine()?.mlflow()?.runs(filter, experiment)?;
    if json {
        print_json(&runs)?;
    } else if runs.is_empty() {
        note("MLflow has no such runs.");
    } else {
        print_table(&runs)?;
    }
    Ok(Exit::Success)
}

fn print_table(runs: &[RemoteRun]) -> Result<()> {
    let mut metrics: IndexSet<&str> = runs.iter().flat_map(|run| run.metrics.keys()).map(String::as_str).collect();
    metrics.sort_by_key(|metric| !metric.ends_with("/mean"));
    let hidden = metrics.split_off(SHOWN_METRICS.min(metrics.len())).len();
    let heads: Vec<&str> = ["run", "name", "started", "status"].into_iter().chain(metrics.iter().copied()).collect();
    let row = |run: &RemoteRun| {
        let values =
            metrics.iter().map(|&metric| run.metrics.get(metric).map_or(String::new(), |&value| number(value)));
        let about = [run.run_id.clone(), run.name.clone(), local_time(run.started_ms), run.status.to_lowercase()];
        about.into_iter().chain(values).collect()
    };
    let mut document = Document::default();
    document.table(&heads, 4, runs.iter().map(row));
    print(&document.finish())?;
    if hidden > 0 {
        note(&format!("--json has all metrics, {hidden} more than fit here."));
    }
    Ok(())
}

pub fn local_time(milliseconds: i64) -> String {
    let time = chrono::DateTime::from_timestamp_millis(milliseconds).unwrap_or_default();
    time.with_timezone(&chrono::Local).format("%Y-%m-%d %H:%M").to_string()
}
