//! A run that is refused still counts as the newest of its name.

use anyhow::Result;
use scorebox_store::{Dataset, Manifest, Status};

use crate::{Engine, Finished, Suite};

/// The cause itself is not kept: it may quote a SPEC that could not be parsed, and so a key that nothing recognises.
const CAUSE: &str = "it was refused before it scored a row, and its command printed why";

impl Engine {
    /// Does `work`, which runs `suite`, and records a refusal if that ends in an error.
    pub fn attempt(&self, suite: &Suite, work: impl FnOnce() -> Result<Finished>) -> Result<Finished> {
        let began_ms = chrono::Utc::now().timestamp_millis();
        // Otherwise the mended command would take its own refusal for `--baseline latest` or `run:latest`.
        self.store.forget_refusals(|refusal| reads_the_same_run(refusal, suite))?;
        work().inspect_err(|_| self.record_refusal(suite, began_ms))
    }

    /// Records that `suite` was refused, unless it has left a failed run since `began_ms`.
    pub fn record_refusal(&self, suite: &Suite, began_ms: i64) {
        if let Err(cause) = self.try_to_record_refusal(suite, began_ms) {
            self.monitor.note(&format!("warning: `latest` still means an earlier run: {cause}"));
        }
    }

    fn try_to_record_refusal(&self, suite: &Suite, began_ms: i64) -> Result<()> {
        for run in self.store.attempts()? {
            let other = run.manifest();
            if other.started_ms >= began_ms && other.name == suite.name && other.status == Status::Failed {
                return Ok(());
            }
        }
        Ok(self.store.record_refusal(Manifest {
            name: suite.name.clone(),
            error: Some(CAUSE.to_owned()),
            dataset: Dataset { source: rescored_run(suite).unwrap_or_default().to_owned(), ..Dataset::default() },
            baseline: suite.baseline.clone(),
            input_files: suite.input_files(),
            ..Manifest::starting_now()
        })?)
    }
}

fn rescored_run(suite: &Suite) -> Option<&str> {
    suite.data.as_deref().filter(|data| data.starts_with("run:"))
}

fn reads_the_same_run(refusal: &Manifest, suite: &Suite) -> bool {
    let has_same_baseline = suite.baseline.is_some() && refusal.baseline == suite.baseline;
    let has_same_data = rescored_run(suite) == Some(&refusal.dataset.source);
    has_same_baseline || has_same_data
}
