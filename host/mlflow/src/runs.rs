//! Experiments and runs on the server.

use indexmap::IndexMap;
use scorebox_model::spelled;
use scorebox_model::text::printable;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Client;
use crate::client::{ApiRequest, paged, segment};
use crate::databricks::TABLE_TAG;
use crate::error::{EXISTS, Error, MISSING, Result, unless};

const DEFAULT_EXPERIMENT_ID: &str = "0";

/// A run as the server has it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Wire")]
pub struct RemoteRun {
    /// MLflow's id.
    pub run_id: String,
    /// Its name.
    pub name: String,
    /// The experiment that it is in.
    pub experiment_id: String,
    /// `RUNNING`, `FINISHED`, `FAILED` or `KILLED`.
    pub status: String,
    /// When it started, in milliseconds since 1970.
    pub started_ms: i64,
    /// The latest value of each metric.
    pub metrics: IndexMap<String, f64>,
    /// Its params.
    pub params: IndexMap<String, String>,
    /// Its tags.
    pub tags: IndexMap<String, String>,
    #[serde(skip)]
    pub(crate) last_metric_ms: i64,
    #[serde(skip)]
    pub(crate) is_deleted: bool,
}

#[derive(Deserialize)]
struct Wire {
    info: Info,
    #[serde(default)]
    data: Data,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    run_id: String,
    run_name: String,
    experiment_id: String,
    status: String,
    start_time: i64,
    lifecycle_stage: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Data {
    metrics: Vec<Metric>,
    params: Vec<Pair>,
    tags: Vec<Pair>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metric {
    key: String,
    /// NaN comes as a string.
    value: Value,
    timestamp: i64,
}

/// A tag or a param.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pair {
    pub key: String,
    pub value: String,
}

impl Pair {
    pub fn new(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self { key: key.into(), value: value.into() }
    }
}

impl From<Wire> for RemoteRun {
    fn from(Wire { info, data }: Wire) -> Self {
        let by_key = |pairs: Vec<Pair>| pairs.into_iter().map(|pair| (pair.key, pair.value)).collect();
        Self {
            run_id: info.run_id,
            name: info.run_name,
            experiment_id: info.experiment_id,
            status: info.status,
            started_ms: info.start_time,
            last_metric_ms: data.metrics.iter().map(|metric| metric.timestamp).max().unwrap_or_default(),
            metrics: data.metrics.into_iter().map(|m| (m.key, m.value.as_f64().unwrap_or(f64::NAN))).collect(),
            params: by_key(data.params),
            tags: by_key(data.tags),
            is_deleted: info.lifecycle_stage == "deleted",
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct RunReply {
    pub run: RemoteRun,
}

#[derive(Deserialize)]
struct ExperimentReply {
    experiment: Experiment,
}

#[derive(Deserialize)]
struct Experiment {
    experiment_id: String,
    #[serde(default)]
    name: String,
    #[serde(default)]
    lifecycle_stage: String,
    #[serde(default)]
    tags: Vec<Pair>,
}

impl Client {
    /// Checks quickly that the server answers, is new enough, takes our credentials, and has the `experiment` or what
    /// the variables name.
    pub fn check(&self, experiment: Option<&str>) -> Result<()> {
        let client = self.for_preflight();
        client.check_version()?;
        match &self.settings().run_id {
            Some(id) => client.run(id).map(drop),
            None => client.find_experiment(experiment).map(drop),
        }
    }

    /// The runs of an experiment that match MLflow's `filter`, newest first.
    pub fn runs(&self, filter: Option<&str>, experiment: Option<&str>) -> Result<Vec<RemoteRun>> {
        self.search_runs(&self.experiment(experiment)?, filter.unwrap_or_default())
    }

    pub(crate) fn search_runs(&self, experiment_id: &str, filter: &str) -> Result<Vec<RemoteRun>> {
        let mut search = json!({
            "experiment_ids": [experiment_id],
            "filter": filter,
            "order_by": ["attributes.start_time DESC"],
            "max_results": 1000,
        });
        let pages = paged(|token| {
            search["page_token"] = token.into();
            self.call(&ApiRequest::post("2.0/runs/search", &search))
        });
        pages.collect()
    }

    /// The run `id`, unless it is missing or deleted.
    pub(crate) fn find_run(&self, id: &str) -> Result<Option<RemoteRun>> {
        let reply = unless(MISSING, self.call::<RunReply>(&ApiRequest::get("2.0/runs/get").with("run_id", id)))?;
        Ok(reply.map(|reply| reply.run).filter(|run| !run.is_deleted))
    }

    pub(crate) fn run(&self, id: &str) -> Result<RemoteRun> {
        self.find_run(id)?.ok_or_else(|| {
            Error::Usage(format!(
                "MLflow has no run `{}`; {listing} lists them",
                printable(id),
                listing = spelled!("`scorebox runs --mlflow`", "mlflow.search_runs()")
            ))
        })
    }

    /// The page that shows the rows of `run`.
    pub(crate) fn url_of(&self, run: &RemoteRun) -> String {
        let settings = self.settings();
        if settings.is_databricks {
            return format!(
                "{}/ml/experiments/{}/runs/{}",
                settings.server,
                segment(&run.experiment_id),
                segment(&run.run_id)
            );
        }
        let workspace = settings.workspace.as_ref().map(|name| format!("&workspace={}", segment(name)));
        format!(
            "{}/#/experiments/{}/evaluation-runs?selectedRunUuid={}{}",
            settings.server,
            segment(&run.experiment_id),
            segment(&run.run_id),
            workspace.unwrap_or_default()
        )
    }

    /// The id of the experiment `name`, else of the one that the variables name, else of the default one.
    pub(crate) fn experiment(&self, name: Option<&str>) -> Result<String> {
        self.find_experiment(name)?.ok_or_else(|| {
            let name = name.or(self.settings().experiment_name.as_deref()).unwrap_or_default();
            Error::Usage(format!("MLflow has no experiment named `{}`", printable(name)))
        })
    }

    /// The same, but a name that is new gets an experiment.
    pub(crate) fn ensure_experiment(&self, name: Option<&str>) -> Result<String> {
        if let Some(id) = self.find_experiment(name)? {
            return Ok(id);
        }
        let create = json!({ "name": name.or(self.settings().experiment_name.as_deref()) });
        unless(EXISTS, self.send(&ApiRequest::post("2.0/experiments/create", &create)))?;
        self.experiment(name)
    }

    /// Gives `None` for a name that is not taken yet.
    fn find_experiment(&self, name: Option<&str>) -> Result<Option<String>> {
        let settings = self.settings();
        let id = settings.experiment_id.as_deref().filter(|_| name.is_none());
        let name = name.or(settings.experiment_name.as_deref());
        if settings.is_databricks && id.is_none() && !name.is_some_and(|name| name.starts_with('/')) {
            let fix = "set MLFLOW_EXPERIMENT_ID, or MLFLOW_EXPERIMENT_NAME to a path such as /Shared/evals";
            return Err(Error::Usage(format!("on Databricks an experiment is a path in the workspace; {fix}")));
        }
        let request = match (id, name) {
            (None, Some(name)) => ApiRequest::get("2.0/experiments/get-by-name").with("experiment_name", name),
            _ => ApiRequest::get("2.0/experiments/get").with("experiment_id", id.unwrap_or(DEFAULT_EXPERIMENT_ID)),
        };
        let Some(ExperimentReply { experiment }) = unless(MISSING, self.call(&request))? else {
            return match (id, name) {
                (None, Some(_)) => Ok(None),
                _ => Err(Error::Usage(format!(
                    "MLflow has no experiment with the id `{}`; set MLFLOW_EXPERIMENT_NAME or MLFLOW_EXPERIMENT_ID",
                    printable(id.unwrap_or(DEFAULT_EXPERIMENT_ID))
                ))),
            };
        };
        let found = printable(&experiment.name);
        if experiment.lifecycle_stage == "deleted" {
            return Err(Error::Usage(format!(
                "the MLflow experiment `{found}` is deleted; restore it or name another"
            )));
        }
        if experiment.tags.iter().any(|tag| tag.key == TABLE_TAG) {
            self.refuse_on_databricks(&format!("the traces of `{found}`"), "name an experiment that stores its own")?;
        }
        if id.is_some() && name.is_some_and(|name| name != experiment.name) {
            return Err(Error::Usage(format!(
                "MLFLOW_EXPERIMENT_ID is the experiment `{found}`, but MLFLOW_EXPERIMENT_NAME is another; unset one"
            )));
        }
        Ok(Some(experiment.experiment_id))
    }
}
