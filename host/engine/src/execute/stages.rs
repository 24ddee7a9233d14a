//! The order of the stages.

use std::sync::Arc;

use anyhow::Result;
use scorebox_model::Scope;
use scorebox_store::{Predictions, Total};

use super::arrivals::Arrivals;
use super::scoring::{Scoring, Stored, Way};
use super::{calls, chunks, sessions, totals};
use crate::plan::Source;

/// Stores the rows of `source` without scoring them.
pub fn store_rows(scoring: &Scoring, source: &Source) -> Result<()> {
    scoring.monitor.scoring.set("Reading", 0, 0);
    scoring.with_writer(|writer| source.catch_up(writer))?;
    let stored = Stored { chunks: scoring.run.chunks()?, predictions: None, arrivals: Arrivals::default() };
    chunks::stage(scoring, &stored, &[], Some(source))
}

/// Scores what is not yet scored, storing the rows of `source` on the way. It returns early when stopped.
pub fn score(scoring: &Arc<Scoring>, mut source: Option<&Source>) -> Result<()> {
    let manifest = scoring.run.manifest();
    let by_row = |way: Way| scoring.scorers_where(|step| step.plan.scope == Scope::Row && Way::of(step) == way);
    let pure = by_row(Way::Pure);
    let remote = by_row(Way::Remote);
    let has_calls = scoring.runners.adapter.is_some() || !remote.is_empty();

    let can_stream = !has_calls && manifest.repeat == 1;
    if let Some(source) = source.take_if(|_| !can_stream) {
        store_rows(scoring, source)?;
    }
    if scoring.monitor.is_stopped() {
        return Ok(());
    }
    if let Some(source) = source {
        scoring.with_writer(|writer| source.catch_up(writer))?;
    }
    let stored = stored(scoring)?;
    if has_calls {
        call_and_score(scoring, Arc::new(stored), &pure, remote)?;
    } else {
        scoring.monitor.scoring.set("Scoring", 0, scoring.slots(&stored));
        chunks::stage(scoring, &stored, &pure, source)?;
    }

    let in_order = by_row(Way::InOrder);
    if !in_order.is_empty() && !scoring.monitor.is_stopped() {
        let stored = Stored { arrivals: Arrivals::default(), ..self::stored(scoring)? };
        scoring.monitor.scoring.set("Scoring in order", 0, scoring.slots(&stored));
        chunks::stage_in_order(scoring, &stored, &in_order)?;
    }
    let multi_turn = scoring.scorers_where(|step| step.plan.scope == Scope::Session);
    if !multi_turn.is_empty() && !scoring.monitor.is_stopped() {
        sessions::stage(scoring, &multi_turn)?;
    }
    Ok(())
}

/// Runs the calls, and beside them the `pure` scorers. If either side fails, the other stops.
fn call_and_score(scoring: &Arc<Scoring>, stored: Arc<Stored>, pure: &[usize], remote: Vec<usize>) -> Result<()> {
    let activity = if scoring.runners.adapter.is_some() { "Predicting" } else { "Scoring" };
    scoring.monitor.scoring.set(activity, 0, scoring.slots(&stored));
    let runtime = scorebox_http::runtime()?;
    stored.arrivals.begin_calls();
    std::thread::scope(|scope| {
        let scored = scope.spawn(|| {
            give_way();
            chunks::stage(scoring, &stored, pure, None).inspect_err(|_| stored.arrivals.fail())
        });
        let called = {
            let _ended = stored.arrivals.end_calls_on_drop();
            runtime.block_on(calls::stage(scoring, &stored, remote))
        };
        scoring.monitor.scoring.set("Scoring", stored.arrivals.scored_slots(), scoring.slots(&stored));
        called.and(scored.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Lowers the priority of this thread and of those that it starts, so that scoring holds up no call and adds little to
/// the app's measured latency. Only Linux keeps a priority for each thread.
fn give_way() {
    // A refusal only costs speed.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
}

fn stored(scoring: &Scoring) -> Result<Stored> {
    let chunks = scoring.run.chunks()?;
    let has_predictions = scoring.run.manifest().predict.is_some();
    let predictions = has_predictions.then(|| Predictions::open(&scoring.run, chunks.rows())).transpose()?;
    let arrivals = match scoring.runners.adapter {
        Some(_) => Arrivals::of(chunks.list.iter().map(|chunk| scoring.todo.wanted_predictions(chunk.rows.clone()))),
        None => Arrivals::default(),
    };
    Ok(Stored { chunks, predictions, arrivals })
}

/// The metrics that the plugins compute.
pub fn compute_totals(scoring: &Scoring) -> Result<Vec<Total>> {
    let has_program = scoring.runners.scorers.iter().any(|runner| runner.backend.plugin().is_none());
    let _runtime = has_program.then(scorebox_http::runtime).transpose()?.map(tokio::runtime::Runtime::enter);
    totals::compute(&scoring.run, &scoring.runners.scorers, scoring.attempt(false))
}
