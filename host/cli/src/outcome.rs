//! How `run`, `resume` and `merge` show a run and end.

use std::path::{Path, PathBuf};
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
        // Tried first, so that a bad path is known before the run is paid for.
        self.junit.as_deref().map(check_writable).transpose()?;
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

/// Leaves the file as it is, or absent.
fn check_writable(path: &Path) -> Result<()> {
    path.parent().map(fs_err::create_dir_all).transpose()?;
    let is_new = path.symlink_metadata().is_err();
    fs_err::OpenOptions::new().append(true).create(true).open(path)?;
    Ok(is_new.then(|| fs_err::remove_file(path)).transpose().map(drop)?)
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
