//! Bringing a run folder in line with a plan.

use std::path::Path;

use anyhow::Result;
use scorebox_model::spelled;
use scorebox_store::{Manifest, Status, Writer};

use crate::engine::Engine;
use crate::plan::RunPlan;
use crate::trust::{self, DatasetPermit, RunPlugins};

/// Creates the folder, with the plugins' bytes in it and no secret.
pub fn create_folder(engine: &Engine, plan: &RunPlan) -> Result<Writer> {
    let cache_dir = &engine.setup.cache_dir;
    let manifest = &plan.manifest;
    let shown = trust::without_secrets(manifest.clone());
    let plugins = RunPlugins::new(plan.runners.iter().filter_map(|runner| runner.backend.plugin()));
    if plan.source.is_some() {
        DatasetPermit::of(cache_dir, manifest).issue();
    }
    Ok(engine.store.create_with(shown, &plugins.for_folder(), |folder| {
        remember(engine, folder, manifest);
        if let Err(cause) = plugins.seal(cache_dir, &manifest.id, folder) {
            engine.monitor.note(&format!("warning: this run cannot be resumed, as a script cannot be kept: {cause}"));
        }
    })?)
}

/// Marks a stored run as running again, under the plan's limits and caps.
pub fn reopen_folder(engine: &Engine, plan: &RunPlan, writer: &mut Writer) -> Result<()> {
    let shown = trust::without_secrets(plan.manifest.clone());
    let stored = writer.run().manifest();
    if !shown.steps().eq(stored.steps()) || shown.settings != stored.settings {
        remember(engine, writer.run().folder(), &plan.manifest);
    }
    Ok(writer.update(|manifest| {
        manifest.predict = shown.predict;
        manifest.user = shown.user;
        manifest.scorers = shown.scorers;
        manifest.settings = shown.settings;
        manifest.status = Status::Running;
    })?)
}

fn remember(engine: &Engine, folder: &Path, whole: &Manifest) {
    if let Err(cause) = trust::remember(&engine.setup.cache_dir, folder, whole) {
        engine.monitor.note(&format!(
            "warning: resuming this run will need {option}, as its grants cannot be kept: {cause}",
            option = spelled!("--trust", "trust=True")
        ));
    }
}
