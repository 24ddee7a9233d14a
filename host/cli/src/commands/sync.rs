use std::sync::Arc;

use anyhow::{Result, bail};
use scorebox_mlflow::{Progress, UploadOptions};
use scorebox_model::RowChoice;
use scorebox_store::Status;

use crate::terminal::{note, print, print_json};
use crate::{Exit, context, progress};

#[derive(clap::Args)]
pub struct Args {
    /// An id, a unique prefix, a name, a folder or `latest`
    #[arg(default_value = "latest")]
    run: String,
    /// The MLflow experiment, if not the one that the run was logged to or that the environment names
    #[arg(long, value_name = "NAME")]
    experiment: Option<String>,
    /// The rows to upload: all, failed or none [default: as before, else all]
    #[arg(long, value_name = "ROWS")]
    mlflow_rows: Option<RowChoice>,
    /// Print the MLflow run's id and address as JSON
    #[arg(long)]
    json: bool,
}

pub fn execute(args: Args) -> Result<Exit> {
    let engine = context::engine()?;
    let client = engine.mlflow()?;
    let run = engine.store.find(&args.run)?;
    let id = &run.manifest().id;
    match run.manifest().status {
        Status::Running => bail!("run {id} is still going; sync it when it has ended"),
        Status::Interrupted => {
            note(&format!("Run {id} was interrupted, so it has no metrics until `scorebox resume {id}`."))
        }
        Status::Finished | Status::Failed => {}
    }

    let monitor = engine.monitor.clone();
    let options = UploadOptions {
        experiment: args.experiment,
        rows: args.mlflow_rows,
        leave_open: false,
        stop: monitor.stop.clone(),
        progress: Arc::new(move |Progress { done, total }| monitor.upload.set("Uploading", done, total)),
    };
    match progress::watch(&engine, || client.upload(run.folder(), options).finish()) {
        Ok(uploaded) if args.json => print_json(&uploaded)?,
        Ok(uploaded) => print(&uploaded.url)?,
        Err(error) if error.leaves_upload_incomplete() => {
            note(&format!("error: {error}\nThe upload is incomplete; `scorebox sync {id}` continues it."));
            return Ok(Exit::Incomplete);
        }
        Err(error) => return Err(error.into()),
    }
    Ok(Exit::Success)
}
