//! The MLflow run itself: finding or creating it, and its tags, params, dataset, metrics and status.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use scorebox_model::{Comparator, Json, MlflowAddress, PromptVersion, RowChoice, Threshold, digest};
use scorebox_store::{Manifest, Status};
use serde::Serialize;
use serde_json::{Value, json};

use super::parent;
use super::shortened::{LONGEST_NAME, Shortened};
use super::state::State;
use crate::client::ApiRequest;
use crate::error::Result;
use crate::names::{check_metric_name, key, plain_key};
use crate::runs::{Pair, RunReply};
use crate::text::{cut, python_json};
use crate::{Client, RemoteRun, params};

/// The tag with the id of the run folder, or the ids of all that were logged to one run.
pub(crate) const LOCAL_RUN: &str = "scorebox.runId";
/// The tag that says which rows have arrived: a [`RowChoice`], or `partial`.
pub(crate) const UPLOADED: &str = "scorebox.uploaded";
pub(crate) const LINKED_PROMPTS: &str = "mlflow.linkedPrompts";
const VERSION: &str = "scorebox.version";
/// How long another upload may take from creating its run to tagging it with [`VERSION`].
const TIME_TO_BEGIN: Duration = Duration::from_secs(3);
const PARTIAL: &str = "partial";

/// The run that an upload writes to.
pub(super) struct Target {
    pub client: Client,
    /// As it was when the upload began.
    pub run: RemoteRun,
    /// Whether nothing of the run folder has been sent to it before.
    pub is_new: bool,
    pub shortened: Shortened,
    owns_status: bool,
    is_open: AtomicBool,
}

impl Target {
    /// The run that the folder was logged to, else the one that `MLFLOW_RUN_ID` names, else a new one.
    pub fn open(client: Client, manifest: &Manifest, state: &mut State) -> Result<Self> {
        let mut logged = state.run_id.as_ref().map(|id| client.find_run(id)).transpose()?.flatten();
        logged = logged.filter(|run| holds(run, manifest));
        if let (Some(run), Some(name)) = (&logged, &state.experiment)
            && run.experiment_id != client.ensure_experiment(Some(name))?
        {
            logged = None;
        }
        let (run, is_created) = match (logged, &client.settings().run_id) {
            (Some(run), _) => (run, false),
            (None, Some(id)) if manifest.matrix.is_none() => {
                state.experiment = None;
                (client.run(id)?, false)
            }
            (None, _) => {
                state.leave_open = false;
                find_or_create(&client, manifest, state.experiment.as_deref())?
            }
        };
        state.run_id = Some(run.run_id.clone());
        state.url = Some(client.url_of(&run));
        let is_new = is_created || !holds(&run, manifest);
        let shortened = Shortened::default();
        Ok(Self { client, run, is_new, shortened, owns_status: !state.leave_open, is_open: AtomicBool::new(false) })
    }

    pub fn uploaded(&self) -> Uploaded {
        Uploaded { run_id: self.run.run_id.clone(), url: self.client.url_of(&self.run) }
    }

    /// Logs what is known before any row is scored.
    pub fn describe(&self, manifest: &Manifest) -> Result<()> {
        if let Some(name) = &manifest.name {
            self.shortened.fit("run name", name, name, LONGEST_NAME);
        }
        let mut tags = tags(manifest, &self.run, &self.shortened);
        tags.retain(|tag| self.run.tags.get(&tag.key) != Some(&tag.value));
        self.log("tags", tags.iter().map(|tag| json!(tag)).collect())?;

        let mut params = params::of(manifest);
        // A param cannot change, so a second evaluation in one run needs keys of its own.
        if params.iter().any(|param| self.run.params.get(&param.key).is_some_and(|value| *value != param.value)) {
            params.iter_mut().for_each(|param| param.key = key(&format!("{}.{}", manifest.id, param.key)));
        }
        params.retain(|param| !self.run.params.contains_key(&param.key));
        self.log("params", params.iter().map(|param| json!(param)).collect())?;

        self.post("2.0/runs/log-inputs", json!({ "datasets": [{ "dataset": dataset(manifest) }] }))
    }

    /// Adds the prompts that the app `loaded` to those of the run.
    pub fn link_prompts(&self, manifest: &Manifest, loaded: &[Value]) -> Result<()> {
        let mut linked = prompts_of(manifest, self.run.tags.get(LINKED_PROMPTS));
        let new = Vec::from_iter(loaded.iter().filter(|prompt| !linked.contains(prompt)).cloned());
        if new.is_empty() {
            return Ok(());
        }
        linked.extend(new);
        self.log("tags", vec![json!(Pair::new(LINKED_PROMPTS, python_json(&Json::of(&linked))))])
    }

    /// Logs the metrics that the server lacks or has another value for.
    pub fn log_metrics(&self, manifest: &Manifest) -> Result<()> {
        if manifest.status != Status::Finished {
            return Ok(());
        }
        let mut metrics: IndexMap<String, f64> = manifest.metrics.iter().map(|(k, value)| (key(k), *value)).collect();
        // A metric cannot be deleted, so a count of errors that have since been retried becomes 0.
        let counts = manifest.scorers.iter().map(|step| key(&format!("{}/error_count", step.name)));
        for count in counts.chain(["predict_error_count".to_owned()]) {
            if self.run.metrics.contains_key(&count) {
                metrics.entry(count).or_insert(0.0);
            }
        }
        let logged = |key: &str| self.run.metrics.get(key).or_else(|| self.run.metrics.get(&plain_key(key)));
        metrics.retain(|key, value| value.is_finite() && logged(key) != Some(value));

        // The server shows the value with the latest time.
        let timestamp = chrono::Utc::now().timestamp_millis().max(self.run.last_metric_ms.saturating_add(1));
        let stored = manifest.dataset.mlflow.as_ref().unwrap_or(&Value::Null);
        let entries = metrics.iter().map(|(key, value)| {
            json!({
                "key": key, "value": value, "timestamp": timestamp, "step": 0,
                "dataset_name": stored["name"], "dataset_digest": stored["digest"],
            })
        });
        self.log("metrics", entries.collect())
    }

    /// Marks the run as incomplete. It is called before any change to the rows.
    pub fn reopen(&self) -> Result<()> {
        if self.is_open.swap(true, Relaxed) {
            return Ok(());
        }
        if self.run.tags.get(UPLOADED).is_some_and(|rows| rows != PARTIAL) {
            self.log("tags", vec![json!(Pair::new(UPLOADED, PARTIAL))])?;
        }
        if self.owns_status && self.run.status != "RUNNING" {
            self.post("2.0/runs/update", json!({ "status": "RUNNING" }))?;
        }
        Ok(())
    }

    /// Says that the chosen rows have arrived, and how the run ended.
    pub fn close(&self, manifest: &Manifest, rows: RowChoice) -> Result<()> {
        let (status, uploaded) = match manifest.status {
            Status::Finished => ("FINISHED", rows.to_string()),
            Status::Failed => ("FAILED", PARTIAL.to_owned()),
            Status::Running | Status::Interrupted => ("KILLED", PARTIAL.to_owned()),
        };
        self.log("tags", vec![json!(Pair::new(UPLOADED, uploaded))])?;
        if !self.owns_status {
            return Ok(());
        }
        let end_time = manifest.finished_ms.unwrap_or_else(|| chrono::Utc::now().timestamp_millis());
        self.post("2.0/runs/update", json!({ "status": status, "end_time": end_time }))
    }

    /// Sends `body` with the run's id.
    pub fn post(&self, path: &str, mut body: Value) -> Result<()> {
        body["run_id"] = json!(self.run.run_id);
        self.client.send(&ApiRequest::post(path, &body))
    }

    /// Logs `entries` as `tags`, `params` or `metrics`.
    fn log(&self, kind: &str, mut entries: Vec<Value>) -> Result<()> {
        let post = |entries: &[Value]| self.post("2.0/runs/log-batch", json!({ kind: entries }));
        for batch in entries.chunks_mut(if kind == "metrics" { 1000 } else { 100 }) {
            match post(batch) {
                Err(error) if error.is_about_content() => {}
                sent => {
                    sent?;
                    continue;
                }
            }
            // Servers differ in what they count as a letter, and one key that they refuse fails its whole batch.
            for entry in batch {
                if post(std::slice::from_ref(entry)).is_err() {
                    entry["key"] = plain_key(entry["key"].as_str().unwrap_or_default()).into();
                    post(std::slice::from_ref(entry))?;
                }
            }
        }
        Ok(())
    }
}

fn holds(run: &RemoteRun, manifest: &Manifest) -> bool {
    run.tags.get(LOCAL_RUN).is_some_and(|ids| ids.split(',').any(|id| id == manifest.id))
}

/// The run, and whether it was created just now.
fn find_or_create(client: &Client, manifest: &Manifest, experiment: Option<&str>) -> Result<(RemoteRun, bool)> {
    let parent = manifest.matrix.as_ref().map(|matrix| parent::of_matrix(client, manifest, matrix, experiment));
    let parent = parent.transpose()?;
    let experiment_id = match &parent {
        Some(parent) => parent.experiment_id.clone(),
        None => client.ensure_experiment(experiment)?,
    };
    let filter = format!("tags.`{LOCAL_RUN}` = '{}'", manifest.id);
    let find = || Ok(client.search_runs(&experiment_id, &filter)?.pop().map(|run| RunReply { run }));
    if let Some(RunReply { run }) = find()? {
        return Ok((run, false));
    }
    let user = &client.settings().user;
    let mut tags = vec![
        Pair::new(LOCAL_RUN, &manifest.id),
        Pair::new("mlflow.user", user),
        Pair::new("mlflow.source.name", "scorebox"),
        Pair::new("mlflow.source.type", "LOCAL"),
    ];
    tags.extend(parent.map(|parent| Pair::new("mlflow.parentRunId", parent.run_id)));
    let create = json!({
        "experiment_id": experiment_id,
        "user_id": user,
        "start_time": manifest.started_ms,
        "run_name": cut(manifest.name.as_ref().unwrap_or(&manifest.id), LONGEST_NAME),
        "tags": tags,
    });
    let created = client.create(&ApiRequest::post("2.0/runs/create", &create), find)?.run;
    let Some(rival) = rival_of(&created, || client.search_runs(&experiment_id, &filter))? else {
        return Ok((created, true));
    };
    client.send(&ApiRequest::post("2.0/runs/delete", &json!({ "run_id": created.run_id })))?;
    Ok((rival, false))
}

/// The run to use in place of `ours`, if a copy of the folder has created one at the same moment.
///
/// One whose upload has begun wins, as it saw no other. Among those that all saw each other, the lowest id does.
fn rival_of(ours: &RemoteRun, search: impl Fn() -> Result<Vec<RemoteRun>>) -> Result<Option<RemoteRun>> {
    if search()?.iter().all(|run| run.run_id == ours.run_id) {
        return Ok(None);
    }
    std::thread::sleep(TIME_TO_BEGIN);
    let winner = search()?.into_iter().min_by_key(|run| (!run.tags.contains_key(VERSION), run.run_id.clone()));
    Ok(winner.filter(|winner| winner.run_id != ours.run_id))
}

fn tags(manifest: &Manifest, run: &RemoteRun, shortened: &Shortened) -> Vec<Pair> {
    let earlier = run.tags.get(LOCAL_RUN).into_iter().flat_map(|ids| ids.split(','));
    let judges = manifest.scorers.iter().filter_map(|step| step.access.model.as_deref());
    let ours = [
        ("mlflow.runType", Some("genai_evaluate".to_owned())),
        ("mlflow.source.git.commit", manifest.git_commit.clone()),
        ("mlflow.genaiEvaluate.qualityCriteria", quality_criteria(&manifest.gates)),
        (LINKED_PROMPTS, linked_prompts(manifest, run.tags.get(LINKED_PROMPTS))),
        (LOCAL_RUN, listed([manifest.id.as_str()].into_iter().chain(earlier))),
        (VERSION, Some(manifest.scorebox_version.clone())),
        ("scorebox.model", manifest.predict.as_ref().and_then(|step| step.access.model.clone())),
        ("scorebox.judgeModels", listed(judges)),
        ("scorebox.prompt", manifest.prompt.as_ref().map(|prompt| format!("{}/{}", prompt.name, prompt.version))),
    ];
    for name in manifest.tags.keys() {
        shortened.fit("tag", name, name, LONGEST_NAME);
    }
    let mut tags: IndexMap<_, _> = manifest.tags.iter().map(|(name, value)| (key(name), value.clone())).collect();
    tags.extend(ours.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
    tags.into_iter().map(|(name, value)| Pair::new(&name, shortened.fit("tag", &name, &value, 8000))).collect()
}

/// The distinct `items` with commas between them, if there are any.
fn listed<'a>(items: impl Iterator<Item = &'a str>) -> Option<String> {
    let items = Vec::from_iter(items.collect::<IndexSet<_>>());
    (!items.is_empty()).then(|| items.join(","))
}

/// The tag that lists the run's prompt after those in `earlier`.
pub(super) fn linked_prompts(manifest: &Manifest, earlier: Option<&String>) -> Option<String> {
    manifest.prompt.as_ref().map(|_| python_json(&Json::of(&prompts_of(manifest, earlier))))
}

/// The prompts of that tag.
pub(super) fn prompts_of(manifest: &Manifest, earlier: Option<&String>) -> Vec<Value> {
    let earlier: Vec<PromptVersion> = earlier.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let own = manifest.prompt.as_ref().filter(|own| !earlier.contains(own));
    earlier.iter().chain(own).map(|prompt| json!(prompt)).collect()
}

/// The gates as MLflow's criteria, if it can express them all: a part of them could pass where the run fails.
fn quality_criteria(gates: &[String]) -> Option<String> {
    let rule = |gate: &String| {
        let (metric, threshold) = gate.split_at(gate.find(['<', '>'])?);
        let metric = metric.trim().trim_matches('`');
        let Threshold { comparator, bound } = threshold.parse().ok()?;
        let comparator = match comparator {
            Comparator::AtLeast => "GTE",
            Comparator::AtMost => "LTE",
            _ => return None,
        };
        let metric = if metric.contains('/') { metric.to_owned() } else { format!("{metric}/mean") };
        // An absent error count is 0 to us, but fails MLflow's rule.
        (check_metric_name(&metric).is_ok() && !metric.contains(' ') && !metric.contains("error_count"))
            .then(|| json!({ "metricKey": metric, "comparator": comparator, "threshold": bound }))
    };
    // MLflow's criteria have no rule on rows.
    let on_metrics = gates.iter().filter(|gate| *gate != scorebox_model::NO_FAILED_ROWS);
    let rules = on_metrics.map(rule).collect::<Option<Vec<_>>>().filter(|rules| !rules.is_empty())?;
    let revision = &digest(gates.join("\n").as_bytes())[..32];
    Some(json!({ "schemaVersion": 1, "revision": revision, "rules": rules }).to_string())
}

fn dataset(manifest: &Manifest) -> Value {
    let dataset = &manifest.dataset;
    if let Some(stored) = &dataset.mlflow {
        return json!({
            "name": stored["name"],
            "digest": stored["digest"],
            "source_type": "mlflow_evaluation_dataset",
            "source": json!({ "dataset_id": stored["dataset_id"] }).to_string(),
            "schema": stored["schema"],
            "profile": stored["profile"],
        });
    }
    let file = std::path::Path::new(&dataset.source).file_name().filter(|_| !MlflowAddress::is_meant(&dataset.source));
    let name = file.map_or("dataset".into(), |name| name.to_string_lossy());
    json!({
        "name": cut(&name, 500),
        "digest": dataset.digest.as_deref().and_then(|digest| digest.get(..8)).unwrap_or("unknown"),
        "source_type": "code",
        "source": json!({ "tags": { "mlflow.source.name": cut(&dataset.source, 8000) } }).to_string(),
        "profile": json!({ "num_rows": dataset.rows }).to_string(),
    })
}

/// Where a run now is.
#[derive(Clone, Debug, Serialize)]
pub struct Uploaded {
    /// MLflow's id for it.
    pub run_id: String,
    /// Its page.
    pub url: String,
}
