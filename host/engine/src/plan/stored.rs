//! The steps of a stored run, on the plugin bytes that it keeps.

use std::sync::Arc;

use anyhow::{Context, Result};
use scorebox_model::{Access, Limits, Step};
use scorebox_store::Run;

use crate::backend::{Absent, Backend, Runner, Sandboxed, Subprocess, Unsandboxed};
use crate::engine::Engine;
use crate::trust;

/// `step` as it ran. The caller answers for its privileges.
pub fn stored_runner(engine: &Engine, run: &Run, step: &Step) -> Result<Runner> {
    let cache_dir = &engine.setup.cache_dir;
    let step = trust::restore_step(cache_dir, run, step).unwrap_or_else(|| step.clone());
    let backend: Arc<dyn Backend> = match &step.digest {
        Some(digest) => {
            let compiling = || engine.monitor.note(&format!("Compiling {}, which happens once", step.source));
            let plugins = engine.plugins()?.clone();
            let file = plugins.load(trust::plugin_bytes(cache_dir, run, &step, digest)?, &step.limits, compiling)?;
            Arc::new(Sandboxed { file, plugins })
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

/// `step` for adding up its stored results and nothing else, so that no grant or command of the folder is acted on.
pub fn totalling_runner(engine: &Engine, run: &Run, step: &Step, limits: Limits) -> Result<Runner> {
    let powerless = Step { access: Access::default(), limits, ..step.clone() };
    let has_corpus = step.plan.feedback.iter().any(|declared| declared.corpus);
    let has_totals = has_corpus || !step.plan.custom_aggregations.is_empty();
    if has_totals && step.digest.is_some() {
        return stored_runner(engine, run, &powerless);
    }
    Runner::new(powerless, Arc::new(Unsandboxed(Arc::new(Absent))))
}
