//! Scoring a run's stored rows again, to confirm its results.

use std::sync::Arc;

use anyhow::{Result, ensure};
use scorebox_model::Step;
use scorebox_store::{Call, CallResult, Chunk, Manifest, Run, Slot, Status, Store};
use serde::Serialize;

use crate::run::Settings;
use crate::scoring::{Runners, Scoring};
use crate::source::copy_predictions;
use crate::{Engine, trust};

const LISTED_DIFFERENCES: usize = 20;

/// What `verify` found.
#[derive(Debug, Default, Serialize)]
pub struct Verification {
    /// The scorers that were run again.
    pub verified: Vec<String>,
    /// The scorers whose results depend on something outside the run.
    pub not_verifiable: Vec<String>,
    /// The calls that were compared.
    pub calls: u64,
    /// How many of them came out differently.
    pub different: u64,
    /// The first of those.
    pub differences: Vec<Difference>,
}

/// One call that came out differently.
#[derive(Debug, Serialize)]
pub struct Difference {
    /// Its row.
    pub row: u32,
    /// Its scorer.
    pub scorer: String,
    /// What the run holds.
    pub stored: String,
    /// What it gave now.
    pub now: String,
}

impl Engine {
    /// Runs the pure scorers of `run` on its stored rows, with its stored plugin bytes, and compares. It changes nothing.
    pub fn verify(&self, run: &Run, jobs: Option<usize>, is_vouched_for: bool) -> Result<Verification> {
        let manifest = run.manifest();
        ensure!(
            manifest.status == Status::Finished,
            "run {} is {}; only a finished run can be verified",
            manifest.id,
            manifest.status
        );
        let (pure, others): (Vec<_>, Vec<_>) =
            manifest.scorers.iter().enumerate().partition(|(_, step)| !trust::is_privileged(step));
        ensure!(
            !pure.is_empty(),
            "run {} has no pure scorer: models, programs and files may answer differently each time",
            manifest.id
        );
        if let Some((_, step)) = pure.iter().find(|(_, step)| trust::has_raised_limits(step) && !is_vouched_for) {
            let recalled = trust::recall(&self.setup.cache_dir, run, false)?;
            let is_own =
                |step: &Step| recalled.scorers.iter().any(|own| (&own.name, own.limits) == (&step.name, step.limits));
            ensure!(
                pure.iter().all(|(_, step)| is_own(step)),
                "the limits in run {} were changed, as for `{}`; to accept them, add --trust",
                manifest.id,
                step.name
            );
        }
        let scorers =
            pure.iter().map(|(_, step)| self.stored_runner(run, step).map(Arc::new)).collect::<Result<_>>()?;

        let scratch = tempfile::tempdir()?;
        let again = Manifest {
            scorers: pure.iter().map(|(_, step)| (*step).clone()).collect(),
            status: Status::Running,
            ..manifest.clone()
        };
        let mut writer = Store::new(scratch.path().into()).create(again, &[])?;
        let chunks = run.chunks()?;
        for stored in &chunks.list {
            let (text, mut chunk) = (chunks.read(stored)?, Chunk::default());
            chunks.parse(stored, &text).try_for_each(|row| row.map(|(_, row)| chunk.push(&row)))?;
            writer.write_rows(chunk)?;
        }
        if manifest.predict.is_some() {
            copy_predictions(run, 0..chunks.rows() as u32, &mut writer)?;
        }
        writer.end_rows()?;
        let again = writer.run().clone();
        Scoring::new(self, writer, Runners { adapter: None, scorers }, Settings::default().pace(jobs, false)?)?
            .score(self, None)?;
        ensure!(!self.monitor.is_stopped(), "stopped before every row was verified");

        let names = |steps: &[(usize, &Step)]| steps.iter().map(|(_, step)| step.name.clone()).collect();
        let mut found =
            Verification { verified: names(&pure), not_verifiable: names(&others), ..Verification::default() };
        let (stored_index, new_index) = (run.index()?, again.index()?);
        let (mut stored, mut new) = (stored_index.reader()?, new_index.reader()?);
        for slot in stored_index.slots() {
            for (new_position, (position, step)) in pure.iter().enumerate() {
                found.compare(slot, &step.name, stored.call(slot, *position)?, new.call(slot, new_position)?);
            }
        }
        ensure!(
            found.different > 0 || again.manifest().dataset.digest == manifest.dataset.digest,
            "{} does not have the digest that the manifest records, so it was changed after the run",
            run.rows_path().display()
        );
        Ok(found)
    }
}

impl Verification {
    fn compare(&mut self, slot: Slot, scorer: &str, stored: Option<Call>, now: Option<Call>) {
        let (stored, now) = (describe(stored), describe(now));
        self.calls += 1;
        self.different += u64::from(stored != now);
        if stored != now && self.differences.len() < LISTED_DIFFERENCES {
            self.differences.push(Difference { row: slot.row, scorer: scorer.to_owned(), stored, now });
        }
    }
}

/// Everything in a call that must repeat. The wording of an error need not.
fn describe(call: Option<Call>) -> String {
    let feedback = match call.map(|call| call.result) {
        Some(CallResult::Feedback(feedback)) if !feedback.is_empty() => feedback,
        Some(CallResult::Failed(failure)) => return failure.code,
        Some(_) => return "skipped".into(),
        None => return "nothing".into(),
    };
    let describe_one = |one: &scorebox_model::Feedback| {
        let value = one
            .outcome
            .to_json()
            .map(|value| value.get().to_owned())
            .or(one.outcome.failure().map(|failure| failure.code.clone()));
        let verdict =
            one.passed.filter(|passed| one.outcome.verdict() != Some(*passed)).map(|passed| format!("passed={passed}"));
        [one.name.clone(), value, verdict, one.rationale.clone(), one.extra.clone()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" ")
    };
    feedback.iter().map(describe_one).collect::<Vec<_>>().join("; ")
}
