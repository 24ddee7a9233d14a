//! Filling and exporting MLflow's evaluation datasets.

use std::io::Cursor;
use std::path::Path;

use anyhow::Context;
use indexmap::IndexMap;
use scorebox_data::{Options, Origin};
use scorebox_mlflow::{Client, Dataset, Merged, Records};
use scorebox_model::MlflowAddress;
use scorebox_suite::{DataRef, RunRef};

use super::output_file::prepare_folder;
use crate::engine::Engine;
use crate::error::{Result, bail, ensure};

/// The rows to put into a dataset.
pub struct DatasetRows {
    /// Where they come from.
    pub data: DataRef,
    /// Of a run, only those that failed or have an error.
    pub only_failed: bool,
    /// For each field of a row, the column that fills it.
    pub map: IndexMap<String, String>,
    /// Only the first rows.
    pub limit: Option<u64>,
}

/// Makes the dataset `name`. Its `rows` are read first, so that bad ones leave no empty dataset behind.
pub fn create_dataset(
    engine: &Engine,
    name: &str,
    experiment: Option<&str>,
    rows: Option<DatasetRows>,
) -> Result<(Dataset, Merged)> {
    let client = engine.mlflow()?;
    let records = match rows {
        Some(rows) => read(engine, &client, rows, experiment)?,
        None => Records::default(),
    };
    add(&client, client.create_dataset(name, experiment)?, &records)
}

/// Adds `rows` to the dataset `name`. A row whose inputs are there already updates that record.
pub fn merge_into_dataset(
    engine: &Engine,
    name: &str,
    experiment: Option<&str>,
    rows: DatasetRows,
) -> Result<(Dataset, Merged)> {
    let client = engine.mlflow()?;
    let dataset = client.dataset(name, experiment)?;
    add(&client, dataset, &read(engine, &client, rows, experiment)?)
}

/// Writes the rows of the dataset `name` to `path`, which is replaced only once every row is here.
pub fn export_dataset(engine: &Engine, name: &str, experiment: Option<&str>, path: &Path) -> Result<()> {
    let client = engine.mlflow()?;
    let dataset = client.dataset(name, experiment)?;
    let is_jsonl = path.extension().is_some_and(|extension| extension == "jsonl");
    ensure!(is_jsonl, "a dataset is exported as JSON Lines, so the name of {} must end in .jsonl", path.display());
    prepare_folder(path)?;
    let mut lines = Vec::new();
    client.export_dataset(&dataset, None, &mut lines)?;
    Ok(fs_err::write(path, lines)?)
}

fn add(client: &Client, dataset: Dataset, records: &Records) -> Result<(Dataset, Merged)> {
    let merged = client.merge_records(&dataset, records).with_context(|| {
        format!("`{}` may lack some rows; `scorebox dataset merge` is safe to repeat", dataset.name)
    })?;
    Ok((dataset, merged))
}

fn read(engine: &Engine, client: &Client, rows: DatasetRows, experiment: Option<&str>) -> Result<Records> {
    let origin = match &rows.data {
        DataRef::Run(run) => return read_run(engine, run, &rows),
        DataRef::Mlflow { address: MlflowAddress::Run(id), .. } if rows.only_failed => {
            return read_run(engine, &RunRef::Mlflow(id.clone()), &rows);
        }
        _ if rows.only_failed => bail!("--failed needs a run as the data, as in `run:latest`"),
        DataRef::File(path) => Origin::Path(path.clone()),
        DataRef::Stdin => Origin::Stdin,
        DataRef::Mlflow { address, text } => {
            let mut lines = Vec::new();
            client.download(address, experiment, rows.limit, &mut lines)?;
            Origin::Stream { name: text.clone(), reader: Box::new(Cursor::new(lines)) }
        }
    };
    let (records, notes) = Records::read(origin, &Options { map: rows.map, limit: rows.limit, ..Options::default() })?;
    for note in notes {
        engine.monitor.note(&note);
    }
    Ok(records)
}

fn read_run(engine: &Engine, run: &RunRef, rows: &DatasetRows) -> Result<Records> {
    ensure!(rows.map.is_empty() && rows.limit.is_none(), "--map and --limit do not apply to the rows of a run");
    Ok(Records::of_run(&engine.find_run(run)?, rows.only_failed)?)
}
