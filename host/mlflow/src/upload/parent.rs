//! The run under which MLflow groups the runs of a matrix.

use scorebox_store::{Manifest, MatrixPlace};
use serde_json::json;

use super::shortened::LONGEST_NAME;
use crate::client::ApiRequest;
use crate::error::Result;
use crate::runs::{Pair, RunReply};
use crate::text::cut;
use crate::{Client, RemoteRun};

const MATRIX: &str = "scorebox.matrixId";

/// The run that `MLFLOW_RUN_ID` names, or else one for `matrix` alone.
pub(super) fn of_matrix(
    client: &Client,
    manifest: &Manifest,
    matrix: &MatrixPlace,
    experiment: Option<&str>,
) -> Result<RemoteRun> {
    if let Some(id) = &client.settings().run_id {
        return client.run(id);
    }
    let experiment_id = client.ensure_experiment(experiment)?;
    let filter = format!("tags.`{MATRIX}` = '{}'", matrix.id);
    let find = || Ok(client.search_runs(&experiment_id, &filter)?.pop().map(|run| RunReply { run }));
    let create = json!({
        "experiment_id": experiment_id,
        "user_id": client.settings().user,
        "start_time": manifest.started_ms,
        "run_name": cut(matrix.name.as_ref().unwrap_or(&matrix.id), LONGEST_NAME),
        "tags": [Pair::new(MATRIX, &matrix.id), Pair::new("mlflow.source.name", "scorebox")],
    });
    let parent = match find()? {
        Some(found) => found.run,
        None => client.create(&ApiRequest::post("2.0/runs/create", &create), find)?.run,
    };
    // It holds nothing that could be unfinished: each of its runs has a status of its own.
    if parent.status == "RUNNING" {
        let end = json!({ "run_id": parent.run_id, "status": "FINISHED", "end_time": manifest.started_ms });
        client.send(&ApiRequest::post("2.0/runs/update", &end))?;
    }
    Ok(parent)
}
