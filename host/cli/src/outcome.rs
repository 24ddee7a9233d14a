//! How `run`, `resume` and `merge` show a run and end.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use scorebox_engine::workflows::output_file::ProtectedFiles;
use scorebox_engine::{Engine, Finished, Monitor};
use scorebox_store::Status;

use crate::exit::Exit;
use crate::{context, progress, terminal};

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
    /// Also write the gates as a JUnit XML file
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl Output {
    /// Runs `work`, which reads `inputs`, with progress bars, and prints what it finished with.
    pub fn show(
        &self,
        inputs: &ProtectedFiles,
        work: impl FnOnce(&Engine) -> scorebox_engine::Result<Finished>,
    ) -> Result<Exit> {
        if let Some(path) = &self.junit {
            inputs.prepare_junit(path)?;
        }
        let mut monitor = Monitor::new(terminal::note);
        let is_printed = Arc::new(AtomicBool::new(false));
        if !self.json {
            let is_printed = is_printed.clone();
            monitor.scored =
                Box::new(move |summary| is_printed.store(terminal::print(&summary.to_markdown()).is_ok(), Relaxed));
        }
        let engine = context::engine_with(monitor)?;
        let finished = match progress::watch(&engine, || work(&engine)) {
            // Ctrl-C also ends a compiler, whose failure then says nothing about the plugin.
            Err(_) if engine.monitor.stop.load(Relaxed) => {
                terminal::note("Stopped before any row was scored.");
                return Ok(Exit::Incomplete);
            }
            finished => finished?,
        };

        if self.json {
            terminal::print_json(&finished.summary)?;
        } else if !is_printed.load(Relaxed) {
            terminal::print(&finished.summary.to_markdown())?;
        }
        if let Some(path) = &self.junit {
            fs_err::write(path, finished.summary.to_junit())?;
        }
        let id = &finished.summary.run_id;
        if finished.summary.status == Status::Interrupted {
            if let Some(cause) = &finished.interruption {
                terminal::note(&format!("error: {cause}"));
            }
            terminal::note(&format!("The results so far are stored. Continue with: scorebox resume {id}"));
        }
        match &finished.upload {
            Some(Ok(uploaded)) => terminal::note(&format!("MLflow: {}", uploaded.url)),
            Some(Err(cause)) => terminal::note(&format!(
                "error: {cause}\nThe run is stored here. Finish its upload with: scorebox sync {id}"
            )),
            None => {}
        }
        Ok(finished.verdict().into())
    }
}
