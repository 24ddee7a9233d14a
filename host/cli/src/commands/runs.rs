use indexmap::IndexSet;
use scorebox_analysis::{Document, number};
use scorebox_model::text::{excerpt, grouped};
use scorebox_store::{Manifest, Run};
use serde_json::json;

use crate::exit::Exit;
use crate::flags::pair;
use crate::{context, terminal};

/// More columns than this do not fit a terminal; `--json` has all.
const MAX_METRICS: usize = 6;

#[derive(clap::Args)]
pub struct Args {
    /// Show at most N runs [default: 20, or all with --json]
    #[arg(short = 'n', long, value_name = "N", conflicts_with = "mlflow")]
    limit: Option<usize>,
    /// Only the runs with this tag, or with this value in their matrix
    #[arg(long = "tag", value_name = "K=V", value_parser = pair, conflicts_with = "mlflow")]
    tags: Vec<(String, String)>,
    /// List the runs on the MLflow server
    #[arg(long)]
    mlflow: bool,
    /// An MLflow search filter, such as 'metrics.`correctness/mean` > 0.9'
    #[arg(long, requires = "mlflow")]
    filter: Option<String>,
    /// The MLflow experiment
    #[arg(long, value_name = "NAME", requires = "mlflow")]
    experiment: Option<String>,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    if args.mlflow {
        return super::runs_mlflow::execute(args.filter.as_deref(), args.experiment.as_deref(), args.json);
    }
    let (mut runs, unreadable) = context::engine()?.store.list()?;
    let has_runs = !runs.is_empty();
    runs.retain(|run| run.manifest().has_tags(&args.tags));
    unreadable.iter().for_each(|cause| terminal::note(&format!("warning: {cause}")));
    let limit = args.limit.unwrap_or(if args.json { usize::MAX } else { 20 });
    let shown: Vec<&Manifest> = runs.iter().take(limit).map(Run::manifest).collect();
    if args.json {
        terminal::print_json(&shown.iter().map(|manifest| to_json(manifest)).collect::<Vec<_>>())?;
    } else if runs.is_empty() && has_runs {
        terminal::note("No run has those tags; `scorebox runs --json` gives each run's.");
    } else if runs.is_empty() {
        terminal::note("There are no runs here yet. Try `scorebox init`, then `scorebox run suite.toml`.");
    } else {
        terminal::print(&table(&shown))?;
        if shown.iter().flat_map(|manifest| manifest.metrics.keys()).collect::<IndexSet<_>>().len() > MAX_METRICS {
            terminal::note("--json has the metrics that do not fit here.");
        }
        if shown.len() < runs.len() {
            terminal::note(&format!("{} older runs are not shown; use --limit.", runs.len() - shown.len()));
        }
    }
    Ok(Exit::Success)
}

fn started(manifest: &Manifest) -> chrono::DateTime<chrono::Local> {
    chrono::DateTime::from_timestamp_millis(manifest.started_ms).unwrap_or_default().into()
}

fn to_json(manifest: &Manifest) -> serde_json::Value {
    json!({
        "run_id": manifest.id,
        "name": manifest.name,
        "status": manifest.status,
        "started": started(manifest),
        "data": manifest.dataset.source,
        "rows": manifest.dataset.rows,
        "tags": manifest.tags,
        "matrix_id": manifest.matrix.as_ref().map(|matrix| &matrix.id),
        "metrics": manifest.metrics,
        "ci95": manifest.intervals,
    })
}

fn table(runs: &[&Manifest]) -> String {
    let all_metrics: IndexSet<&String> = runs.iter().flat_map(|manifest| manifest.metrics.keys()).collect();
    let metrics = || all_metrics.iter().take(MAX_METRICS);
    let heads: Vec<&str> =
        ["run", "name", "started", "status", "rows"].into_iter().chain(metrics().map(|key| key.as_str())).collect();
    let line = |manifest: &&Manifest| {
        let fixed = [
            manifest.id.clone(),
            excerpt(manifest.name.as_deref().unwrap_or(""), 60),
            started(manifest).format("%Y-%m-%d %H:%M").to_string(),
            manifest.status.to_string(),
            manifest.dataset.rows.map(grouped).unwrap_or_default(),
        ];
        let value = |key: &&String| {
            let interval = manifest.intervals.get(*key).map(|ends| format!(" ({})", ends.map(number).join(" to ")));
            Some(number(*manifest.metrics.get(*key)?) + &interval.unwrap_or_default())
        };
        fixed.into_iter().chain(metrics().map(|key| value(key).unwrap_or_default())).collect()
    };
    let mut document = Document::default();
    document.table(&heads, 4, runs.iter().map(line));
    document.finish()
}
