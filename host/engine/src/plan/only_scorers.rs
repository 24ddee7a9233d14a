//! The plan for scoring rows as they come, with no dataset, adapter or run folder.

use anyhow::Result;
use scorebox_broker::Broker;
use scorebox_model::RunSettings;
use scorebox_store::Manifest;
use scorebox_suite::RunRequest;

use super::connect::{broker, connect_scorers};
use super::from_request::{Caller, check_choices, checked_manifest};
use super::grants::check_flags;
use super::pace::Pace;
use super::resolve::{Resolver, RowsFrom};
use crate::backend::Runner;
use crate::engine::Engine;

pub struct ScorerPlan {
    /// What a run of these scorers would record, with the keys that a folder must lack.
    pub manifest: Manifest,
    pub runners: Vec<Runner>,
    pub pace: Pace,
    pub broker: Broker,
}

pub fn only_scorers(engine: &Engine, request: &RunRequest, caller: Caller, rows_from: RowsFrom) -> Result<ScorerPlan> {
    let pace = Pace::new(request.jobs, &request.settings)?;
    let resolver =
        Resolver { programs: caller.programs, pins_plugins: true, rows_from, ..Resolver::new(engine, request) };
    let runners = resolver.scorers()?;
    check_choices(request, None, &runners)?;

    // Attempts are a matter of a whole dataset.
    let mut settings = RunSettings { attempts_by: None, k: Default::default(), ..request.settings.clone() };
    // A cache would keep other people's data for good, and grow without end.
    settings.no_cache |= rows_from == RowsFrom::Strangers && !request.caches_app;
    let steps = |runners: &[Runner]| runners.iter().map(|runner| runner.step.clone()).collect();
    let work = Manifest { scorers: steps(&runners), repeat: 1, settings, ..Manifest::default() };
    let manifest = checked_manifest(request, None, work)?;
    check_flags(request, &manifest)?;

    let broker = broker(engine, &manifest.settings, pace);
    let (runners, left_out) = connect_scorers(&broker, runners, &manifest, request.skip_unavailable)?;
    for out in &left_out {
        engine.monitor.note(&format!("warning: `{}` is left out: {}", out.name, out.reason));
    }
    anyhow::ensure!(!runners.is_empty(), "every scorer is left out, so there is nothing to run");
    Ok(ScorerPlan { manifest: Manifest { scorers: steps(&runners), left_out, ..manifest }, runners, pace, broker })
}
