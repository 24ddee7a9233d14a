use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use scorebox_analysis::Document;
use scorebox_engine::workflows::{self, DatasetRows};
use scorebox_mlflow::{Client, Dataset, Merged};
use scorebox_model::text::{counted, grouped};
use scorebox_suite::DataRef;
use serde_json::json;

use super::runs_mlflow::local_time;
use crate::context;
use crate::exit::Exit;
use crate::flags::pair;
use crate::terminal::{note, print, print_json};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// The MLflow experiment, in place of the one that the environment names
    #[arg(long, global = true, value_name = "NAME")]
    experiment: Option<String>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a dataset, empty or with the rows of DATA
    Create {
        /// A name that no dataset has yet
        name: String,
        /// A file, `-`, `run:RUN` or `mlflow:/…`
        data: Option<DataRef>,
        #[command(flatten)]
        rows: RowFlags,
    },
    /// Add rows, traces or a run's failures; a row whose inputs are there already updates that record
    Merge {
        /// The dataset's name or id
        name: String,
        /// A file, `-`, `run:RUN` or `mlflow:/…`
        data: DataRef,
        #[command(flatten)]
        rows: RowFlags,
    },
    /// List datasets
    List,
    /// Print a dataset's rows as JSON Lines
    Export {
        /// The dataset's name or id
        name: String,
        /// Write them to this .jsonl file
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

#[derive(clap::Args)]
struct RowFlags {
    /// Of a run, take only the rows that failed or have an error
    #[arg(long, requires = "data", conflicts_with_all = ["map", "limit"])]
    failed: bool,
    /// Fill a place in the row from a column, as for `run`
    #[arg(long, requires = "data", value_name = "TARGET=COLUMN", value_parser = pair)]
    map: Vec<(String, String)>,
    /// Take only the first N rows
    #[arg(long, requires = "data", value_name = "N")]
    limit: Option<u64>,
}

impl RowFlags {
    fn of(self, data: DataRef) -> DatasetRows {
        DatasetRows { data, only_failed: self.failed, map: self.map.into_iter().collect(), limit: self.limit }
    }
}

pub fn execute(Args { action, experiment, json }: Args) -> Result<Exit> {
    let engine = context::engine()?;
    let experiment = experiment.as_deref();
    match action {
        Action::Create { name, data, rows } => {
            let rows = data.map(|data| rows.of(data));
            show_merged(workflows::create_dataset(&engine, &name, experiment, rows)?, json)?;
        }
        Action::Merge { name, data, rows } => {
            show_merged(workflows::merge_into_dataset(&engine, &name, experiment, rows.of(data))?, json)?;
        }
        Action::List => list(&engine.mlflow()?.datasets(experiment)?, json)?,
        Action::Export { name, output: Some(path) } => workflows::export_dataset(&engine, &name, experiment, &path)?,
        Action::Export { name, output: None } => print_rows(&engine.mlflow()?, &name, experiment)?,
    }
    Ok(Exit::Success)
}

fn show_merged((dataset, merged): (Dataset, Merged), json: bool) -> Result<()> {
    let Dataset { dataset_id, name, .. } = dataset;
    let Merged { inserted, updated } = merged;
    if json {
        return print_json(
            &json!({ "dataset_id": dataset_id, "name": name, "inserted": inserted, "updated": updated }),
        );
    }
    note(&format!("Added {} to mlflow:/datasets/{name}.", counted(inserted, "row")));
    if updated > 0 {
        note(&format!("{} had the inputs of an existing record, and updated it.", counted(updated, "row")));
    }
    Ok(())
}

fn list(datasets: &[Dataset], json: bool) -> Result<()> {
    if json {
        let entry = |dataset: &Dataset| {
            let Dataset { dataset_id, name, digest, last_update_time, .. } = dataset;
            let rows = dataset.rows();
            json!({ "dataset_id": dataset_id, "name": name, "digest": digest, "rows": rows, "updated_ms": last_update_time })
        };
        return print_json(&datasets.iter().map(entry).collect::<Vec<_>>());
    }
    if datasets.is_empty() {
        note("MLflow has no datasets; make one with `scorebox dataset create`.");
        return Ok(());
    }
    let row = |dataset: &Dataset| {
        let updated = local_time(dataset.last_update_time);
        vec![dataset.name.clone(), dataset.dataset_id.clone(), updated, grouped(dataset.rows())]
    };
    let mut document = Document::default();
    document.table(&["dataset", "id", "updated", "rows"], 3, datasets.iter().map(row));
    Ok(print(&document.finish())?)
}

fn print_rows(client: &Client, name: &str, experiment: Option<&str>) -> Result<()> {
    let mut out = BufWriter::new(crate::terminal::Stream);
    client.export_dataset(&client.dataset(name, experiment)?, None, &mut out)?;
    Ok(out.flush()?)
}
