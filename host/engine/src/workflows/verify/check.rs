//! What can be verified, and in which order.

use std::sync::Arc;

use scorebox_model::{Limits, RunSettings, Runtime, Step};
use scorebox_store::{Manifest, Run, Status, Store, Total};

use super::replay::Replay;
use super::verification::Verification;
use crate::engine::Engine;
use crate::error::{Result, ensure};
use crate::plan::{Pace, stored_runner, totalling_runner};
use crate::{execute, trust};

/// Runs the pure scorers of `run` on its stored rows, with its stored plugin bytes, computes its metrics again, and
/// compares. It changes nothing.
pub fn verify(engine: &Engine, run: &Run, jobs: Option<usize>, is_vouched_for: bool) -> Result<Verification> {
    let manifest = run.manifest();
    let repeatable: Vec<bool> = manifest.scorers.iter().map(|step| can_repeat(engine, run, step)).collect();
    check_can_verify(engine, run, is_vouched_for)?;
    let mut scorers = Vec::new();
    for (step, is_repeated) in manifest.scorers.iter().zip(&repeatable) {
        let runner = if *is_repeated {
            stored_runner(engine, run, step)
        } else {
            totalling_runner(engine, run, step, Limits::default())
        };
        scorers.push(Arc::new(runner?));
    }
    // Changed rows are worth comparing one by one, so their digest is checked last.
    let stored = run.with_manifest(|manifest| manifest.dataset.digest = None);
    stored.scores()?;

    let scratch = tempfile::tempdir()?;
    let pace = Pace::new(jobs, &RunSettings::default())?;
    let replay = Replay {
        engine,
        run: &stored,
        scorers,
        repeatable: &repeatable,
        pace,
        store: Store::new(scratch.path().into()),
    };
    let scoring = replay.whole()?;
    let again = scoring.with_writer(|writer| writer.run().clone());
    let totals = with_totals_of_programs(execute::compute_totals(&scoring)?, &again)?;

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
fn can_repeat(engine: &Engine, run: &Run, step: &Step) -> bool {
    !trust::is_privileged(step) && trust::restore_step(&engine.setup.cache_dir, run, step).is_some()
}

fn check_can_verify(engine: &Engine, run: &Run, is_vouched_for: bool) -> Result<()> {
    let Manifest { id, status, scorers, .. } = run.manifest();
    ensure!(*status == Status::Finished, "run {id} is {status}; only a finished run can be verified");
    let pure: Vec<&Step> = scorers.iter().filter(|step| !trust::is_privileged(step)).collect();
    ensure!(
        !pure.is_empty(),
        "run {id} has no pure scorer: models, programs and files may answer differently each time"
    );
    ensure!(
        pure.iter().any(|step| can_repeat(engine, run, step)),
        "run {id} needs keys that its folder does not keep; verify it where it was started"
    );
    if is_vouched_for {
        return Ok(());
    }
    let Some(raised) = pure.iter().find(|step| trust::has_raised_limits(step)) else { return Ok(()) };
    let recalled = trust::recall(&engine.setup.cache_dir, run, false)?;
    let is_own = |step: &&Step| recalled.scorers.iter().any(|own| (&own.name, own.limits) == (&step.name, step.limits));
    ensure!(
        pure.iter().all(is_own),
        "the limits in run {id} were changed, as for `{}`; to accept them, add --trust",
        raised.name
    );
    Ok(())
}

/// The `computed` totals of `run`, with the stored ones in place of those that only a program could compute.
fn with_totals_of_programs(mut computed: Vec<Total>, run: &Run) -> Result<Vec<Total>> {
    let manifest = run.manifest();
    let mut of_programs = Vec::new();
    for column in run.scores()?.columns {
        let step = &manifest.scorers[column.scorer];
        if step.digest.is_none() || step.runtime == Runtime::Confined {
            of_programs.extend(step.plan.custom_aggregations.iter().map(|name| format!("{}/{name}", column.name)));
        }
    }
    computed.retain(|total| !of_programs.contains(&total.metric));
    computed.extend(manifest.totals.iter().filter(|total| of_programs.contains(&total.metric)).cloned());
    Ok(computed)
}
