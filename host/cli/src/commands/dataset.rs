use std::io::{BufWriter, Cursor, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use scorebox_analysis::Document;
use scorebox_data::{Options, Origin};
use scorebox_engine::Engine;
use scorebox_mlflow::{Client, Dataset, Merged, Records};
use scorebox_model::MlflowAddress;
use scorebox_model::text::{counted, grouped};
use scorebox_suite::{DataRef, RunRef};
use serde_json::json;

use super::runs_mlflow::local_time;
use crate::terminal::{note, print, print_json};
use crate::{Exit, context, output_file};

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
        data: Option<String>,
        #[command(flatten)]
        choice: Choice,
    },
    /// Add rows, traces or a run's failures; a row whose inputs are there already updates that record
    Merge {
        /// The dataset's name or id
        name: String,
        /// A file, `-`, `run:RUN` or `mlflow:/…`
        data: String,
        #[command(flatten)]
        choice: Choice,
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
struct Choice {
    /// Of a run, take only the rows that failed or have an error
    #[arg(long, requires = "data", conflicts_with_all = ["map", "limit"])]
    failed: bool,
    /// Fill a place in the row from a column, as for `run`
    #[arg(long, requires = "data", value_name = "TARGET=COLUMN")]
    map: Vec<String>,
    /// Take only the first N rows
    #[arg(long, requires = "data", value_name = "N")]
    limit: Option<u64>,
}

pub fn execute(Args { action, experiment, json }: Args) -> Result<Exit> {
    let engine = context::engine()?;
    let client = engine.mlflow()?;
    let experiment = experiment.as_deref();
    let read = |data: &str, choice| read(data, choice, &engine, &client, experiment);
    match action {
        Action::Create { name, data, choice } => {
            let records = data.map(|data| read(&data, choice)).transpose()?.unwrap_or_default();
            merge(&client, &client.create_dataset(&name, experiment)?, &records, json)?;
        }
        Action::Merge { name, data, choice } => {
            merge(&client, &client.dataset(&name, experiment)?, &read(&data, choice)?, json)?;
        }
        Action::List => list(&client.datasets(experiment)?, json)?,
        Action::Export { name, output } => export(&client, &client.dataset(&name, experiment)?, output)?,
    }
    Ok(Exit::Success)
}

fn read(data: &str, choice: Choice, engine: &Engine, client: &Client, experiment: Option<&str>) -> Result<Records> {
    let Choice { failed, map, limit } = choice;
    let data: DataRef = data.parse()?;
    let run = match &data {
        DataRef::Run(run) => Some(run.clone()),
        DataRef::Mlflow { address: MlflowAddress::Run(id), .. } if failed => Some(RunRef::Mlflow(id.clone())),
        _ => None,
    };
    if let Some(run) = run {
        ensure!(map.is_empty() && limit.is_none(), "--map and --limit do not apply to the rows of a run");
        return Ok(Records::of_run(&engine.find_run(&run)?, failed)?);
    }
    ensure!(!failed, "--failed needs a run as the data, as in `run:latest`");
    let origin = match data {
        DataRef::File(path) => Origin::Path(path),
        DataRef::Mlflow { address, text } => {
            let mut lines = Vec::new();
            client.download(&address, experiment, limit, &mut lines)?;
            Origin::Stream { name: text, reader: Box::new(Cursor::new(lines)) }
        }
        _ => Origin::Stdin,
    };
    let pair = |text: &String| {
        let (target, column) = text.split_once('=').with_context(|| format!("--map {text} is not TARGET=COLUMN"))?;
        Ok((target.to_owned(), column.to_owned()))
    };
    let options = Options { map: map.iter().map(pair).collect::<Result<_>>()?, limit, ..Options::default() };
    let (records, notes) = Records::read(origin, &options)?;
    notes.iter().for_each(|text| note(text));
    Ok(records)
}

fn merge(client: &Client, dataset: &Dataset, records: &Records, json: bool) -> Result<()> {
    let Dataset { dataset_id, name, .. } = dataset;
    let merged = client.merge_records(dataset, records);
    let Merged { inserted, updated } =
        merged.with_context(|| format!("`{name}` may lack some rows; `scorebox dataset merge` is safe to repeat"))?;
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

fn export(client: &Client, dataset: &Dataset, output: Option<PathBuf>) -> Result<()> {
    let Some(path) = output else {
        let mut out = BufWriter::new(crate::terminal::Stream);
        return match client.export_dataset(dataset, None, &mut out) {
            // The caller ends quietly on a closed pipe, if it can see the cause.
            Err(scorebox_mlflow::Error::Io(cause)) => Err(cause.into()),
            exported => Ok(exported.map(|()| out.flush())??),
        };
    };
    let is_jsonl = path.extension().is_some_and(|extension| extension == "jsonl");
    ensure!(is_jsonl, "a dataset is exported as JSON Lines, so the name of {} must end in .jsonl", path.display());
    output_file::prepare_folder(&path)?;
    // The file is replaced only once every row is here.
    let mut lines = Vec::new();
    client.export_dataset(dataset, None, &mut lines)?;
    Ok(fs_err::write(path, lines)?)
}
