//! Scoring a run's stored rows again, to confirm its results and the metrics that it records.

mod records;
mod replay;

use std::sync::Arc;

use anyhow::{Result, ensure};
use scorebox_model::{Access, Limits, Step};
use scorebox_store::{Call, CallResult, Manifest, Run, Slot, Status, Store, Total};
use serde::Serialize;

use self::replay::Replay;
use crate::run::Settings;
use crate::runner::{Backend, Runner, Stored};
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
    /// How many calls and records came out differently.
    pub different: u64,
    /// How many of those are records: metrics, tags and settings.
    pub different_records: u64,
    /// The first of them all.
    pub differences: Vec<Difference>,
}

/// One call or record that came out differently.
#[derive(Debug, Serialize)]
pub struct Difference {
    /// The call's row.
    pub row: Option<u32>,
    /// The call's scorer.
    pub scorer: Option<String>,
    /// The record, where it is no call.
    pub record: Option<String>,
    /// What the run holds.
    pub stored: String,
    /// What it gave now.
    pub now: String,
}

impl Engine {
    /// Runs the pure scorers of `run` on its stored rows, with its stored plugin bytes, computes its metrics again, and
    /// compares. It changes nothing.
    pub fn verify(&self, run: &Run, jobs: Option<usize>, is_vouched_for: bool) -> Result<Verification> {
        let manifest = run.manifest();
        let repeatable: Vec<bool> = manifest.scorers.iter().map(|step| self.can_repeat(run, step)).collect();
        self.check_can_verify(run, is_vouched_for)?;
        let scorers = manifest.scorers.iter().map(|step| self.verifying_runner(run, step).map(Arc::new));
        let scorers: Vec<Arc<Runner>> = scorers.collect::<Result<_>>()?;
        // Changed rows are worth comparing one by one, so their digest is checked last.
        let stored = run.with_manifest(|manifest| manifest.dataset.digest = None);
        stored.scores()?;

        let scratch = tempfile::tempdir()?;
        let pace = Settings::default().pace(jobs, false)?;
        let replay = Replay {
            engine: self,
            run: &stored,
            scorers,
            repeatable: &repeatable,
            pace,
            store: Store::new(scratch.path().into()),
        };
        let scoring = replay.whole()?;
        let again = scoring.with_writer(|writer| writer.run().clone());
        let totals = with_totals_of_programs(scoring.totals(self)?, &again)?;

        let mut found = Verification::default();
        found.compare_calls(&stored, &again, &repeatable)?;
        if found.different == 0 {
            run.open_rows()?;
        }
        found.compare_totals(&manifest.totals, &totals);
        found.compare_slices(&stored, &again)?;
        let recomputed = again.with_manifest(|manifest| {
            manifest.status = Status::Finished;
            manifest.totals = totals;
        });
        found.compare_metrics(&manifest.metrics, &scorebox_analysis::summarize(&recomputed, None)?.metrics);
        found.compare_rules(run)?;
        Ok(found)
    }

    /// Whether `step` is pure, and any keys in its config are at hand.
    fn can_repeat(&self, run: &Run, step: &Step) -> bool {
        !trust::is_privileged(step) && trust::restore_step(&self.setup.cache_dir, run, step).is_some()
    }

    fn check_can_verify(&self, run: &Run, is_vouched_for: bool) -> Result<()> {
        let Manifest { id, status, scorers, .. } = run.manifest();
        ensure!(*status == Status::Finished, "run {id} is {status}; only a finished run can be verified");
        let pure: Vec<&Step> = scorers.iter().filter(|step| !trust::is_privileged(step)).collect();
        ensure!(
            !pure.is_empty(),
            "run {id} has no pure scorer: models, programs and files may answer differently each time"
        );
        ensure!(
            pure.iter().any(|step| self.can_repeat(run, step)),
            "run {id} needs keys that its folder does not keep; verify it where it was started"
        );
        if is_vouched_for {
            return Ok(());
        }
        let Some(raised) = pure.iter().find(|step| trust::has_raised_limits(step)) else { return Ok(()) };
        let recalled = trust::recall(&self.setup.cache_dir, run, false)?;
        let is_own =
            |step: &&Step| recalled.scorers.iter().any(|own| (&own.name, own.limits) == (&step.name, step.limits));
        ensure!(
            pure.iter().all(is_own),
            "the limits in run {id} were changed, as for `{}`; to accept them, add --trust",
            raised.name
        );
        Ok(())
    }

    /// A step that reaches outside the sandbox scores no row here. It is granted nothing, and only adds up its results.
    fn verifying_runner(&self, run: &Run, step: &Step) -> Result<Runner> {
        if self.can_repeat(run, step) {
            return self.stored_runner(run, step);
        }
        let powerless = Step { access: Access::default(), limits: Limits::default(), ..step.clone() };
        let has_corpus = step.plan.feedback.iter().any(|declared| declared.corpus);
        let has_totals = has_corpus || !step.plan.custom_aggregations.is_empty();
        if has_totals && step.digest.is_some() {
            return self.stored_runner(run, &powerless);
        }
        Runner::new(powerless, Backend::Program(Arc::new(Stored)), self.plugins()?.clone())
    }
}

/// The `computed` totals of `run`, with the stored ones in place of those that only a program could compute.
fn with_totals_of_programs(mut computed: Vec<Total>, run: &Run) -> Result<Vec<Total>> {
    let manifest = run.manifest();
    let mut of_programs = Vec::new();
    for column in run.scores()?.columns {
        let step = &manifest.scorers[column.scorer];
        if step.digest.is_none() {
            of_programs.extend(step.plan.custom_aggregations.iter().map(|name| format!("{}/{name}", column.name)));
        }
    }
    computed.retain(|total| !of_programs.contains(&total.metric));
    computed.extend(manifest.totals.iter().filter(|total| of_programs.contains(&total.metric)).cloned());
    Ok(computed)
}

impl Verification {
    fn compare_calls(&mut self, stored: &Run, again: &Run, repeatable: &[bool]) -> Result<()> {
        let mut pure = Vec::new();
        for (position, step) in stored.manifest().scorers.iter().enumerate() {
            if repeatable[position] {
                self.verified.push(step.name.clone());
                pure.push((position, &step.name));
            } else {
                self.not_verifiable.push(step.name.clone());
            }
        }
        let stored_index = stored.index()?;
        let new_index = again.index()?;
        let mut stored = stored_index.reader()?;
        let mut new = new_index.reader()?;
        for slot in stored_index.slots() {
            for &(position, name) in &pure {
                self.compare_call(slot, name, stored.call(slot, position)?, new.call(slot, position)?);
            }
        }
        Ok(())
    }

    fn compare_call(&mut self, slot: Slot, scorer: &str, stored: Option<Call>, now: Option<Call>) {
        let stored = describe(stored);
        let now = describe(now);
        self.calls += 1;
        if stored != now {
            self.add(Difference { row: Some(slot.row), scorer: Some(scorer.to_owned()), record: None, stored, now });
        }
    }

    fn add(&mut self, difference: Difference) {
        self.different += 1;
        if self.differences.len() < LISTED_DIFFERENCES {
            self.differences.push(difference);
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
