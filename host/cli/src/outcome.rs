//! How `run`, `resume` and `merge` show a run and end.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use scorebox_analysis::Verdict;
use scorebox_engine::{Engine, Finished, Monitor};
use scorebox_store::Status;

use crate::{Exit, context, progress, terminal};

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
    /// Runs `work` with progress bars, and prints what it finished with.
    pub fn show(&self, work: impl FnOnce(&Engine) -> Result<Finished>) -> Result<Exit> {
        // Opened first, so that a bad path is known before the run is paid for.
        let mut junit = self.junit.as_ref().map(create).transpose()?;
        let mut monitor = Monitor::new(terminal::note);
        let is_printed = Arc::new(AtomicBool::new(false));
        if !self.json {
            let is_printed = is_printed.clone();
            monitor.scored =
                Box::new(move |summary| is_printed.store(terminal::print(&summary.to_markdown()).is_ok(), Relaxed));
        }
        let engine = context::engine_with(monitor)?;
        let finished = progress::watch(&engine, || work(&engine))?;

        if self.json {
            terminal::print_json(&finished.summary)?;
        } else if !is_printed.load(Relaxed) {
            terminal::print(&finished.summary.to_markdown())?;
        }
        if let Some(file) = &mut junit {
            std::io::Write::write_all(file, finished.summary.to_junit().as_bytes())?;
        }
        let id = &finished.summary.run_id;
        if finished.summary.status == Status::Interrupted {
            finished.interruption.iter().for_each(|cause| terminal::note(&format!("error: {cause}")));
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

fn create(path: &PathBuf) -> Result<fs_err::File> {
    path.parent().map(fs_err::create_dir_all).transpose()?;
    Ok(fs_err::File::create(path)?)
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Passed => Self::Success,
            Verdict::GateFailed => Self::GateFailed,
            Verdict::Incomplete => Self::Incomplete,
        }
    }
}
