//! MLflow's evaluation datasets.

use std::io::Write;

use scorebox_data::{Options, Origin};
use scorebox_model::text::{did_you_mean, printable};
use scorebox_model::{Fields, Json, Row, spelled};
use scorebox_store::Run;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Client;
use crate::client::{ApiRequest, Page, paged, segment};
use crate::error::{Error, Result};
use crate::rows::{each_row, mlflow_id, trace_of};
use crate::text::python_json;
use crate::upload::has_failed;

const RECORDS_PER_REQUEST: usize = 1000;

/// A stored dataset.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Dataset {
    /// MLflow's id, `d-…`.
    pub dataset_id: String,
    /// Its name, which MLflow does not keep unique.
    pub name: String,
    /// What changes with each merge.
    pub digest: String,
    /// The types of its fields, as JSON.
    pub schema: Option<String>,
    /// Its size, as JSON.
    pub profile: Option<String>,
    /// When it last changed, in milliseconds since 1970.
    pub last_update_time: i64,
}

impl Dataset {
    /// The number of its records.
    pub fn rows(&self) -> u64 {
        let profile = serde_json::from_str::<serde_json::Value>(self.profile.as_deref().unwrap_or_default());
        profile.ok().and_then(|profile| profile["num_records"].as_u64()).unwrap_or(0)
    }
}

/// Rows that are checked and ready to merge, so that a bad one is found before any is sent.
#[derive(Debug, Default)]
pub struct Records(Vec<String>);

impl Records {
    fn push(&mut self, row: &Row<'_>) -> Result<()> {
        let row = &*scorebox_data::with_exchange(row);
        if row.inputs.is_empty() {
            let place = self.0.len();
            return Err(Error::Usage(format!("row {place} has no inputs, which MLflow identifies a record by")));
        }
        let source = match trace_of(row) {
            Some(trace) => {
                let mut data = json!({ "trace_id": mlflow_id(trace) });
                trace.session.iter().for_each(|session| data["session_id"] = json!(session));
                json!({ "source_type": "TRACE", "source_data": data })
            }
            None => json!({ "source_type": if row.expectations.is_empty() { "CODE" } else { "HUMAN" } }),
        };
        let mut record = Fields::default();
        record.set("inputs", Json::of(&row.inputs));
        row.outputs.iter().for_each(|outputs| record.set("outputs", outputs.borrowed()));
        record.set("expectations", Json::of(&row.expectations));
        record.set("tags", Json::of(&row.tags));
        record.set("source", Json::of(&source));
        self.0.push(python_json(&Json::of(&record)));
        Ok(())
    }

    /// The rows of a file or a stream, and notes on how its columns were read.
    pub fn read(origin: Origin, options: &Options) -> Result<(Self, Vec<String>)> {
        let mut records = Self::default();
        let mapper = each_row(origin, options, |row| records.push(&row))?;
        Ok((records, mapper.notes()))
    }

    /// The rows of `run`, or those that failed or have an error. Of several repeats, the first such one counts.
    pub fn of_run(run: &Run, only_failed: bool) -> Result<Self> {
        let index = run.index()?;
        let mut reader = index.reader()?;
        let (mut records, mut last_row) = (Self::default(), None);
        for slot in index.slots() {
            let mut evaluation = reader.evaluation(slot)?;
            if last_row != Some(slot.row) && (!only_failed || has_failed(&evaluation)) {
                if evaluation.prediction.is_some() {
                    // The server does not know a prediction's trace by its local id.
                    evaluation.row.trace = None;
                }
                records.push(&evaluation.row)?;
                last_row = Some(slot.row);
            }
        }
        Ok(records)
    }
}

/// What a merge did.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Merged {
    /// Rows with new inputs.
    #[serde(alias = "inserted_count")]
    pub inserted: u64,
    /// Rows that were merged into a record with the same inputs.
    #[serde(alias = "updated_count")]
    pub updated: u64,
}

#[derive(Deserialize)]
struct DatasetReply {
    dataset: Dataset,
}

impl Client {
    /// All datasets, or those of the experiment `experiment`.
    pub fn datasets(&self, experiment: Option<&str>) -> Result<Vec<Dataset>> {
        self.require_datasets()?;
        let experiment_id = experiment.map(|name| self.experiment(Some(name))).transpose()?;
        let mut search = json!({ "experiment_ids": experiment_id.as_slice(), "max_results": 1000 });
        let pages = paged(|token| {
            search["page_token"] = token.into();
            self.call(&ApiRequest::post("3.0/datasets/search", &search))
        });
        pages.collect()
    }

    /// The dataset with the name or id `name`. Of several, that of the experiment counts.
    pub fn dataset(&self, name: &str, experiment: Option<&str>) -> Result<Dataset> {
        self.require_datasets()?;
        // The server's filters have no way to quote every name.
        let all = self.datasets(None)?;
        let is_named = |dataset: &&Dataset| dataset.name == name || dataset.dataset_id == name;
        let named: Vec<_> = all.iter().filter(is_named).collect();
        let shown = printable(name);
        match named[..] {
            [only] => Ok(only.clone()),
            [] => {
                let hint = did_you_mean(name, all.iter().map(|dataset| dataset.name.as_str()));
                Err(Error::Usage(format!(
                    "MLflow has no dataset `{shown}`{listing}{hint}",
                    listing = spelled!(" (`scorebox dataset list` lists them)", "")
                )))
            }
            _ => {
                let experiment = experiment.or(self.settings().experiment_name.as_deref());
                let nearby = experiment.map(|name| self.datasets(Some(name))).transpose()?.unwrap_or_default();
                if let [only] = nearby.iter().filter(is_named).collect::<Vec<_>>()[..] {
                    return Ok(only.clone());
                }
                let ids = named.iter().map(|dataset| dataset.dataset_id.as_str()).collect::<Vec<_>>().join(", ");
                Err(Error::Usage(format!("MLflow has several datasets named `{shown}`; use one of their ids: {ids}")))
            }
        }
    }

    /// Makes an empty dataset, whose name must be new.
    pub fn create_dataset(&self, name: &str, experiment: Option<&str>) -> Result<Dataset> {
        self.require_datasets()?;
        let find = || {
            let named = self.datasets(None)?.into_iter().find(|dataset| dataset.name == name);
            Ok(named.map(|dataset| DatasetReply { dataset }))
        };
        if find()?.is_some() {
            let name = printable(name);
            return Err(Error::Usage(format!(
                "MLflow already has a dataset `{name}`; `scorebox dataset merge` adds to it"
            )));
        }
        let create = json!({
            "name": name,
            "experiment_ids": [self.ensure_experiment(experiment)?],
            "tags": json!({ "mlflow.user": self.settings().user }).to_string(),
        });
        Ok(self.create(&ApiRequest::post("3.0/datasets/create", &create), find)?.dataset)
    }

    /// Adds `records`. One whose inputs are there already replaces the outputs, and adds its expectations and tags.
    pub fn merge_records(&self, dataset: &Dataset, records: &Records) -> Result<Merged> {
        records.0.chunks(RECORDS_PER_REQUEST).try_fold(Merged::default(), |total, batch| {
            let body = json!({ "records": format!("[{}]", batch.join(",")) });
            let Merged { inserted, updated } = self.call(&ApiRequest::post(&records_path(dataset), &body))?;
            Ok(Merged { inserted: total.inserted + inserted, updated: total.updated + updated })
        })
    }

    /// Writes the first `limit` records of `dataset` as rows.
    pub fn export_dataset(&self, dataset: &Dataset, limit: Option<u64>, out: &mut dyn Write) -> Result<()> {
        #[derive(Deserialize)]
        struct Reply {
            records: Option<String>,
            next_page_token: Option<String>,
        }

        let lines = paged(|token| {
            let request = ApiRequest::get(&records_path(dataset))
                .with("max_results", limit.unwrap_or(u64::MAX).clamp(1, RECORDS_PER_REQUEST as u64))
                .with("page_token", token.unwrap_or_default());
            let Reply { records, next_page_token } = self.call(&request)?;
            let records: Vec<Fields<'_>> =
                serde_json::from_str(records.as_deref().unwrap_or("[]")).map_err(|error| Error::Reply {
                    request: format!("a request for `{}`", dataset.name),
                    cause: error.to_string(),
                })?;
            Ok(Page { items: records.iter().map(line).collect(), next_page_token })
        });
        lines.take(limit.map_or(usize::MAX, |limit| limit as usize)).try_for_each(|line| Ok(out.write_all(&line?)?))
    }
}

fn records_path(dataset: &Dataset) -> String {
    format!("3.0/datasets/{}/records", segment(&dataset.dataset_id))
}

/// A record as a row. It gets no id, so that it pairs by its inputs with the same row of a file.
fn line(record: &Fields<'_>) -> Vec<u8> {
    let fields = |key| record.get(key).and_then(|value| value.to::<Fields<'_>>().ok()).unwrap_or_default();
    let mut row = Row {
        inputs: fields("inputs"),
        // The server stores an empty object for a record that came without outputs.
        outputs: record.get("outputs").filter(|outputs| !matches!(outputs.get(), "null" | "{}")).map(Json::borrowed),
        expectations: fields("expectations"),
        tags: fields("tags"),
        ..Row::default()
    };
    row.tags.0.retain(|(name, _)| !name.starts_with("mlflow."));
    let mut line = Vec::new();
    row.write_line(&mut line);
    line
}
