//! How `run`, `resume` and `merge` show a run and end.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use scorebox_analysis::to_junit;
use scorebox_engine::workflows::FinishedMatrix;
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
        let mut monitor = Monitor::new(terminal::note);
        let is_printed = Arc::new(AtomicBool::new(false));
        if !self.json {
            let is_printed = is_printed.clone();
            monitor.scored =
                Box::new(move |summary| is_printed.store(terminal::print(&summary.to_markdown()).is_ok(), Relaxed));
        }
        let Some(finished) = self.watch(inputs, monitor, work)? else { return Ok(Exit::Incomplete) };
        if self.json {
            terminal::print_json(&finished.summary)?;
        } else if !is_printed.load(Relaxed) {
            terminal::print(&finished.summary.to_markdown())?;
        }
        let is_interrupted = finished.summary.status == Status::Interrupted;
        self.conclude(std::slice::from_ref(&finished), is_interrupted.then_some(&finished.summary.run_id))?;
        Ok(finished.verdict().into())
    }

    /// The same for a matrix.
    pub fn show_matrix(
        &self,
        inputs: &ProtectedFiles,
        work: impl FnOnce(&Engine) -> scorebox_engine::Result<FinishedMatrix>,
    ) -> Result<Exit> {
        let Some(matrix) = self.watch(inputs, Monitor::new(terminal::note), work)? else { return Ok(Exit::Incomplete) };
        if self.json {
            terminal::print_json(&matrix.summary())?;
        } else {
            terminal::print(&matrix.to_markdown())?;
        }
        self.conclude(&matrix.runs, matrix.is_interrupted().then_some(&matrix.id))?;
        terminal::note(&format!("See the answers side by side with: scorebox report {} -o matrix.html", matrix.id));
        Ok(matrix.verdict().into())
    }

    /// Nothing, if `work` was stopped before it had a run.
    fn watch<T>(
        &self,
        inputs: &ProtectedFiles,
        monitor: Monitor,
        work: impl FnOnce(&Engine) -> scorebox_engine::Result<T>,
    ) -> Result<Option<T>> {
        if let Some(path) = &self.junit {
            inputs.prepare_junit(path)?;
        }
        let engine = context::engine_with(monitor)?;
        match progress::watch(&engine, || work(&engine)) {
            // Ctrl-C also ends a compiler, whose failure then says nothing about the plugin.
            Err(_) if engine.monitor.stop.load(Relaxed) => {
                terminal::note("Stopped before any row was scored.");
                Ok(None)
            }
            finished => Ok(Some(finished?)),
        }
    }

    /// Writes the JUnit file, and says what is left to do. `unfinished` is the id to resume.
    fn conclude(&self, runs: &[Finished], unfinished: Option<&String>) -> Result<()> {
        if let Some(path) = &self.junit {
            fs_err::write(path, to_junit(runs.iter().map(|run| &run.summary)))?;
        }
        for cause in runs.iter().filter_map(|run| run.interruption.as_ref()) {
            terminal::note(&format!("error: {cause}"));
        }
        if let Some(id) = unfinished {
            terminal::note(&format!("The results so far are stored. Continue with: scorebox resume {id}"));
        }
        for run in runs {
            let id = &run.summary.run_id;
            match &run.upload {
                Some(Ok(uploaded)) => terminal::note(&format!("MLflow: {}", uploaded.url)),
                Some(Err(cause)) => terminal::note(&format!(
                    "error: {cause}\nThe run is stored here. Finish its upload with: scorebox sync {id}"
                )),
                None => {}
            }
        }
        Ok(())
    }
}
