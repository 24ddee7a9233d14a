//! Uploading a stored run to MLflow.

use std::sync::Arc;

use scorebox_mlflow::{UploadOptions, Uploaded};
use scorebox_model::{RowChoice, spelled};
use scorebox_store::{Run, Status};

use crate::engine::Engine;
use crate::error::{Result, bail};

/// What may differ from the run's earlier upload.
#[derive(Default)]
pub struct SyncOptions {
    /// The experiment, in place of the one that the run was logged to or that the environment names.
    pub experiment: Option<String>,
    /// By default those that an earlier upload took, or else all.
    pub rows: Option<RowChoice>,
    /// The calling program ends the MLflow run that `MLFLOW_RUN_ID` names by itself.
    pub owns_mlflow_run: bool,
}

/// Uploads what MLflow lacks of `run`. The inner error is that of an upload which another call can continue.
pub fn sync(engine: &Engine, run: &Run, options: SyncOptions) -> Result<Result<Uploaded, String>> {
    let client = engine.mlflow()?;
    let id = &run.manifest().id;
    match run.manifest().status {
        Status::Running => bail!("run {id} is still going; sync it when it has ended"),
        Status::Interrupted => {
            engine.monitor.note(&format!(
                "Run {id} was interrupted, so it has no metrics until `{resume}`.",
                resume = spelled!("scorebox resume {id}", "scorebox.resume(\"{id}\")")
            ));
        }
        Status::Finished | Status::Failed => {}
    }
    let monitor = engine.monitor.clone();
    let options = UploadOptions {
        experiment: options.experiment,
        rows: options.rows,
        leave_open: options.owns_mlflow_run,
        stop: monitor.stop.clone(),
        note: Arc::new({
            let monitor = monitor.clone();
            move |note| monitor.note(note)
        }),
        progress: Arc::new(move |progress| monitor.upload.set("Uploading", progress.done, progress.total)),
    };
    match client.upload(run.folder(), options).finish() {
        Ok(uploaded) => Ok(Ok(uploaded)),
        Err(error) if error.leaves_upload_incomplete() => Ok(Err(error.to_string())),
        Err(error) => Err(error.into()),
    }
}
