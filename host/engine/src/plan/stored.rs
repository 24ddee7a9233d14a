//! The steps of a stored run, on the plugin bytes that it keeps.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use scorebox_model::{Access, Kind, Limits, Runtime, Step};
use scorebox_store::{Manifest, Run};

use super::confine::{Confining, outside};
use super::from_request::Caller;
use crate::backend::{Absent, Backend, Runner, Sandboxed, Subprocess, Unsandboxed, needs_beside, refusal};
use crate::engine::Engine;
use crate::trust;

/// `step` as it ran. The caller answers for its privileges.
pub fn stored_runner(engine: &Engine, run: &Run, step: &Step) -> Result<Runner> {
    let cache_dir = &engine.setup.cache_dir;
    let step = trust::restore_step(cache_dir, run, step).unwrap_or_else(|| step.clone());
    let backend: Arc<dyn Backend> = match &step.digest {
        Some(digest) => {
            let compiling = || engine.monitor.note(&format!("Compiling {}, which happens once", step.source));
            let plugins = engine.plugins()?;
            let file = plugins.load(trust::plugin_bytes(cache_dir, run, &step, digest)?, &step.limits, compiling)?;
            let outside = outside(engine, step.source.clone(), &source_path(run.manifest(), &step));
            if step.runtime == Runtime::Confined {
                let Step { access, limits, .. } = &step;
                let confining =
                    Confining { engine, file: &file, outside: &outside, access, limits: *limits, offline: false };
                confining.start().with_context(|| format!("cannot load {}", step.source))?
            } else {
                Arc::new(Sandboxed { file, services: engine.services(false)?, outside })
            }
        }
        None => {
            let id = &run.manifest().id;
            let subprocess = Subprocess::named(&step.source).with_context(|| {
                format!("`{}` ran inside the program that started run {id}; run that program again", step.name)
            })?;
            Arc::new(Unsandboxed(subprocess.program(step.config.clone())?))
        }
    };
    Runner::new(step, backend)
}

/// Where the script of `step` may still be, so that it is denied the same files as before.
fn source_path(manifest: &Manifest, step: &Step) -> PathBuf {
    let listed = manifest.input_files.iter().map(PathBuf::from).find(|file| file.ends_with(&step.source));
    listed.unwrap_or_else(|| step.source.clone().into())
}

/// The same, or `step` on the program of the `caller` that it ran on.
pub fn resumed_runner(engine: &Engine, run: &Run, step: &Step, caller: &Caller) -> Result<Runner> {
    match caller.programs.get(&step.source) {
        Some(program) if step.digest.is_none() => Runner::new(step.clone(), Arc::new(Unsandboxed(program.clone()))),
        _ => stored_runner(engine, run, step),
    }
}

/// Refuses programs of the `caller` that are not those that the run of `manifest` began with. Their code cannot be
/// compared, so this goes by their names and by what they read.
pub fn check_programs(manifest: &Manifest, caller: &Caller) -> Result<()> {
    let id = &manifest.id;
    for (source, program) in &caller.programs {
        let loading = program.entries(Kind::Scorer, Limits::default().timeout());
        let offered = scorebox_http::runtime()?.block_on(loading).map_err(refusal)?;
        let scorers = manifest.scorers.iter().map(|step| (step, Kind::Scorer));
        let steps = scorers.chain(manifest.predict.iter().chain(&manifest.user).map(|step| (step, Kind::Adapter)));
        let own_steps: Vec<(&Step, Kind)> =
            steps.filter(|(step, _)| step.source == *source && step.digest.is_none()).collect();
        for &(step, kind) in &own_steps {
            if kind == Kind::Adapter && manifest.settings.has_copied_predictions {
                continue;
            }
            let name = &step.entry;
            let Some((_, plan)) = offered.iter().find(|(entry, _)| entry.name == *name && entry.kind == kind) else {
                let argument = if kind == Kind::Adapter { "as `predict_fn`" } else { "in `scorers`" };
                bail!("run {id} called the function `{name}`, which its folder cannot keep; pass it again, {argument}");
            };
            ensure!(
                needs_beside(&step.config, plan) == step.plan.needs && plan.scope == step.plan.scope,
                "`{name}` takes other arguments than it did in run {id}; pass it as it was, or start a new run"
            );
        }
        // An entry that stands for a built-in ran as that plugin, which the folder keeps.
        for (entry, _) in offered.iter().filter(|(entry, _)| entry.builtin.is_none()) {
            let name = &entry.name;
            ensure!(
                own_steps.iter().any(|(step, _)| step.entry == *name),
                "run {id} did not call `{name}`, and cannot gain a step; leave it out, or start a new run"
            );
        }
    }
    Ok(())
}

/// `step` for adding up its stored results and nothing else, so that no grant or command of the folder is acted on.
pub fn totalling_runner(engine: &Engine, run: &Run, step: &Step, limits: Limits) -> Result<Runner> {
    let powerless = Step { access: Access::default(), limits, ..step.clone() };
    let has_corpus = step.plan.feedback.iter().any(|declared| declared.corpus);
    let has_totals = has_corpus || !step.plan.custom_aggregations.is_empty();
    let may_run = step.runtime != Runtime::Confined || trust::has_confined(&engine.setup.cache_dir, run, step);
    if has_totals && step.digest.is_some() && may_run {
        return stored_runner(engine, run, &powerless);
    }
    Runner::new(powerless, Arc::new(Unsandboxed(Arc::new(Absent))))
}
