//! Reading traces from the server.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use scorebox_model::Json;
use scorebox_model::text::printable;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::Client;
use crate::assessment::Assessment;
use crate::client::{ApiRequest, Page, paged, segment};
use crate::error::{Error, MISSING, Result, unless};

/// The most traces in one request.
pub(crate) const BATCH: usize = 100;

pub(crate) const TRACE_ARTIFACT: &str = "/ajax-api/2.0/mlflow/get-trace-artifact";

pub(crate) const SOURCE_RUN: &str = "mlflow.sourceRun";
pub(crate) const SESSION: &str = "mlflow.trace.session";
pub(crate) const ROW_ID: &str = "mlflow.eval.requestId";
pub(crate) const SPANS_LOCATION: &str = "mlflow.trace.spansLocation";
/// The metadata key for `ROW/REPEAT`, on traces whose time does not give their place in the run.
pub(crate) const SLOT: &str = "scorebox.slot";

/// A trace without its spans.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TraceInfo {
    pub trace_id: String,
    pub trace_location: Value,
    pub request_time: String,
    pub execution_duration: Option<String>,
    pub state: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_request_id: Option<String>,
    pub request_preview: Option<String>,
    pub response_preview: Option<String>,
    pub trace_metadata: IndexMap<String, String>,
    pub tags: IndexMap<String, String>,
    pub assessments: Vec<Assessment>,
}

impl TraceInfo {
    pub fn is_in(&self, experiment_id: &str) -> bool {
        self.trace_location["mlflow_experiment"]["experiment_id"] == experiment_id
    }

    /// The field that names its conversation, as a filter spells it, and the conversation's id.
    pub fn conversation(&self) -> Option<(String, String)> {
        let named = self.trace_metadata.get(SESSION).map(|id| (format!("metadata.`{SESSION}`"), id.clone()));
        named.or_else(|| Some(("tags.session".to_owned(), self.tags.get("session")?.clone())))
    }

    pub fn has_stored_spans(&self) -> bool {
        self.tags.get(SPANS_LOCATION).is_some_and(|place| place == "TRACKING_STORE" || place == "ARCHIVE_REPO")
    }
}

/// A search result, both parsed and as it came.
#[derive(Clone)]
pub(crate) struct Found {
    pub info: TraceInfo,
    raw: Box<RawValue>,
}

impl<'de> Deserialize<'de> for Found {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        Ok(Self { info: serde_json::from_str(raw.get()).map_err(serde::de::Error::custom)?, raw })
    }
}

/// `filter`, narrowed by `condition`.
pub(crate) fn narrowed(filter: &str, condition: &str) -> String {
    if filter.trim().is_empty() { condition.to_owned() } else { format!("{filter} AND {condition}") }
}

/// The condition that finds the turns of a conversation. MLflow's filters have no escapes, so for an id with quotes or
/// backslashes it finds those of similar ids too.
pub(crate) fn of_conversation((field, id): &(String, String)) -> String {
    let is_special = |character: char| ['\'', '"', '`', '\\'].contains(&character) || character.is_control();
    if id.contains(is_special) {
        format!("{field} LIKE '{}'", id.replace(is_special, "_"))
    } else {
        format!("{field} = '{id}'")
    }
}

pub(crate) fn location(experiment_id: &str) -> Value {
    json!({ "type": "MLFLOW_EXPERIMENT", "mlflow_experiment": { "experiment_id": experiment_id } })
}

impl Client {
    /// The first `limit` traces that match `filter`, in `order`.
    pub(crate) fn search_traces(
        &self,
        experiment_id: &str,
        filter: &str,
        order: &str,
        limit: Option<u64>,
    ) -> impl Iterator<Item = Result<Found>> + use<'_> {
        let mut search = json!({
            "locations": [location(experiment_id)],
            "filter": filter,
            "order_by": [order],
            "max_results": limit.unwrap_or(u64::MAX).clamp(1, 500),
        });
        let found = paged(move |token| {
            search["page_token"] = token.into();
            self.call::<Page<Found>>(&ApiRequest::post("3.0/traces/search", &search))
        });
        // Pages are offsets, so a trace that arrives meanwhile makes the next page repeat one.
        let mut seen = HashSet::new();
        found
            .filter(move |found| found.as_ref().map_or(true, |found| seen.insert(found.info.trace_id.clone())))
            .take(limit.map_or(usize::MAX, |limit| limit as usize))
    }

    /// Those of the traces `ids` that the server has.
    pub(crate) fn trace_infos(&self, ids: &[&str]) -> Result<HashMap<String, TraceInfo>> {
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        if self.settings().is_databricks {
            return ids.iter().filter_map(|id| self.trace_info(id).transpose()).collect();
        }
        let request = ApiRequest::post("3.0/traces/batchGetInfos", &json!({ "trace_ids": ids }));
        let infos = self.call::<Page<TraceInfo>>(&request)?.items;
        Ok(infos.into_iter().map(|info| (info.trace_id.clone(), info)).collect())
    }

    fn trace_info(&self, id: &str) -> Result<Option<(String, TraceInfo)>> {
        #[derive(Deserialize)]
        struct Reply {
            trace: Trace,
        }
        #[derive(Deserialize)]
        struct Trace {
            trace_info: TraceInfo,
        }
        let reply = unless(MISSING, self.call::<Reply>(&ApiRequest::get(&format!("3.0/traces/{}", segment(id)))))?;
        Ok(reply.map(|reply| (id.to_owned(), reply.trace.trace_info)))
    }

    /// Each of up to [`BATCH`] traces with its spans, as JSON Lines.
    pub(crate) fn with_spans(&self, traces: &[Found]) -> Result<Vec<u8>> {
        #[derive(Deserialize)]
        struct Stored {
            trace_info: Id,
            spans: Option<Box<RawValue>>,
        }
        #[derive(Deserialize)]
        struct Id {
            trace_id: String,
        }

        let ids = traces
            .iter()
            .filter(|found| found.info.has_stored_spans() && !self.settings().is_databricks)
            .map(|found| &found.info.trace_id);
        let request =
            ids.clone().fold(ApiRequest::get("3.0/traces/batchGet"), |request, id| request.with("trace_ids", id));
        let stored: Vec<Stored> = if ids.count() == 0 { Vec::new() } else { self.call::<Page<_>>(&request)?.items };
        let stored: HashMap<_, _> = stored.into_iter().map(|trace| (trace.trace_info.trace_id, trace.spans)).collect();
        let mut lines = Vec::new();
        for Found { info, raw } in traces {
            let (info_key, spans_key, spans) = match stored.get(&info.trace_id) {
                Some(Some(spans)) => ("trace_info", "spans", Json::from(&**spans)),
                _ => ("info", "data", self.trace_artifact(info)?),
            };
            let spans = self.with_images(&info.trace_id, spans.get())?;
            let line = format!("{{\"{info_key}\":{},\"{spans_key}\":{spans}}}\n", Json::from(&**raw).get());
            lines.extend(line.as_bytes());
        }
        Ok(lines)
    }

    /// The spans of a trace that keeps them in artifact storage, or whose export is not complete.
    fn trace_artifact(&self, info: &TraceInfo) -> Result<Json<'static>> {
        let data = if self.settings().is_databricks {
            self.download_from_storage(&info.trace_id, None)
        } else {
            self.bytes(&ApiRequest::get(TRACE_ARTIFACT).with("request_id", &info.trace_id))
        };
        match data {
            // MLflow answers so whatever went wrong. The trace is still a row, and an error of each of its scorers.
            Err(Error::Refused { status: 404, .. }) => Ok(Json::of(&json!({ "spans": [] }))),
            data => serde_json::from_slice::<Box<RawValue>>(&data?).map(Json::from).map_err(|cause| Error::Reply {
                request: format!("the download of the trace {}", printable(&info.trace_id)),
                cause: cause.to_string(),
            }),
        }
    }
}
