use scorebox_engine::workflows::{self, SyncOptions};
use scorebox_model::RowChoice;
use scorebox_suite::RunRef;

use crate::exit::Exit;
use crate::terminal::{note, print, print_json};
use crate::{context, progress};

#[derive(clap::Args)]
pub struct Args {
    /// An id, a unique prefix, a name, a folder or `latest`
    #[arg(default_value = "latest")]
    run: RunRef,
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

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let engine = context::engine()?;
    let run = workflows::find_local_run(&engine, &args.run)?;
    let options = SyncOptions { experiment: args.experiment, rows: args.mlflow_rows, owns_mlflow_run: false };
    match progress::watch(&engine, || workflows::sync(&engine, &run, options))? {
        Ok(uploaded) if args.json => print_json(&uploaded)?,
        Ok(uploaded) => print(&uploaded.url)?,
        Err(cause) => {
            let id = &run.manifest().id;
            note(&format!("error: {cause}\nThe upload is incomplete; `scorebox sync {id}` continues it."));
            return Ok(Exit::Incomplete);
        }
    }
    Ok(Exit::Success)
}
