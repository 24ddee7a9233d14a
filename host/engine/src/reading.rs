//! Finding stored runs, and what they come to.

use anyhow::{Context, Result, ensure};
use scorebox_analysis::Summary;
use scorebox_store::{Run, Status};

use crate::{Engine, Suite};

impl Engine {
    /// The run that `reference` names. `mlflow:/runs/ID` is fetched into a local folder.
    pub fn find_run(&self, reference: &str) -> Result<Run> {
        Ok(match reference.strip_prefix("mlflow:/runs/") {
            Some(id) => self.mlflow()?.import_run(id, &self.store)?,
            None => self.store.find(reference)?,
        })
    }

    /// The metrics and gates of `run`.
    pub fn summarize(&self, run: &Run) -> Result<Summary> {
        let mut summary = scorebox_analysis::summarize(run, run.baseline().as_ref())?;
        summary.mlflow_run_id = scorebox_mlflow::logged_run_id(run);
        Ok(summary)
    }

    /// The run that `suite` names as its baseline.
    pub(crate) fn find_baseline(&self, suite: &Suite) -> Result<Option<Run>> {
        let Some(reference) = &suite.baseline else { return Ok(None) };
        let baseline = self.find_run(reference).context("cannot open the baseline")?;
        ensure!(
            baseline.manifest().status != Status::Failed,
            "the baseline, run {}, failed and has no metrics; name another, by its id in `scorebox runs`",
            baseline.manifest().id
        );
        // Damage should show before the run is paid for.
        baseline.scores().context("cannot use the baseline")?;
        Ok(Some(baseline))
    }
}
