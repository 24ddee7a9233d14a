//! Scoring a run's stored rows again, to confirm its results and the metrics that it records.

mod records;

use std::sync::Arc;

use anyhow::{Result, ensure};
use scorebox_model::{Access, Limits, Step};
use scorebox_store::{Call, CallResult, Chunk, Manifest, Records, Run, Slot, Status, Store, Total, Writer};
use serde::Serialize;

use crate::run::Settings;
use crate::runner::{Backend, Runner, Stored};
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
        self.check_can_verify(run, is_vouched_for)?;
        let scorers = manifest.scorers.iter().map(|step| self.verifying_runner(run, step).map(Arc::new));
        let runners = Runners { adapter: None, scorers: scorers.collect::<Result<_>>()? };
        // Changed rows are worth comparing one by one, so their digest is checked last.
        let stored = run.with_manifest(|manifest| manifest.dataset.digest = None);
        stored.scores()?;

        let scratch = tempfile::tempdir()?;
        let writer = copy_what_cannot_be_repeated(&stored, &Store::new(scratch.path().into()))?;
        let again = writer.run().clone();
        let scoring = Scoring::new(self, writer, runners, Settings::default().pace(jobs, false)?)?;
        scoring.score(self, None)?;
        ensure!(!self.monitor.is_stopped(), "stopped before every row was verified");
        let totals = with_totals_of_programs(scoring.totals(self)?, &again)?;

        let mut found = Verification::default();
        found.compare_calls(&stored, &again)?;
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

    fn check_can_verify(&self, run: &Run, is_vouched_for: bool) -> Result<()> {
        let Manifest { id, status, scorers, .. } = run.manifest();
        ensure!(*status == Status::Finished, "run {id} is {status}; only a finished run can be verified");
        let pure: Vec<&Step> = scorers.iter().filter(|step| !trust::is_privileged(step)).collect();
        ensure!(
            !pure.is_empty(),
            "run {id} has no pure scorer: models, programs and files may answer differently each time"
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
        if !trust::is_privileged(step) {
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

/// Starts a run in `store` with the rows and predictions of `run`, and the results of its scorers that are not pure.
fn copy_what_cannot_be_repeated(run: &Run, store: &Store) -> Result<Writer> {
    let manifest = run.manifest();
    let mut writer = store.create(Manifest { status: Status::Running, ..manifest.clone() }, &[])?;
    let chunks = run.chunks()?;
    for stored in &chunks.list {
        let text = chunks.read(stored)?;
        let mut chunk = Chunk::default();
        for row in chunks.parse(stored, &text) {
            chunk.push(&row?.1);
        }
        writer.write_rows(chunk)?;
    }
    if manifest.predict.is_some() {
        copy_predictions(run, 0..chunks.rows() as u32, &mut writer)?;
    }
    for (scorer, step) in manifest.scorers.iter().enumerate() {
        if trust::is_privileged(step) {
            copy_calls(run, scorer, &mut writer)?;
        }
    }
    writer.end_rows()?;
    Ok(writer)
}

fn copy_calls(run: &Run, scorer: usize, writer: &mut Writer) -> Result<()> {
    let index = run.index()?;
    let mut reader = index.reader()?;
    let mut records = Records::default();
    for slot in index.slots() {
        if let Some(call) = reader.call(slot, scorer)? {
            records.push_call(slot, scorer, call);
            writer.write_results(&mut records)?;
        }
    }
    Ok(())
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
    fn compare_calls(&mut self, stored: &Run, again: &Run) -> Result<()> {
        let mut pure = Vec::new();
        for (position, step) in stored.manifest().scorers.iter().enumerate() {
            if trust::is_privileged(step) {
                self.not_verifiable.push(step.name.clone());
            } else {
                self.verified.push(step.name.clone());
                pure.push((position, &step.name));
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
