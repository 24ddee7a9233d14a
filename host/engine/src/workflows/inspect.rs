//! What a plugin offers, reads and asks for, found without showing it any row.

use std::sync::Arc;

use scorebox_model::{Description, Entry, FeedbackPlan, Kind, Need, Object, Runtime, Scope, Step};
use scorebox_suite::{RunRequest, Spec};
use serde::Serialize;

use crate::backend::{Backend, PluginFile, Runner, Subprocess};
use crate::engine::Engine;
use crate::error::{Result, bail};
use crate::plan::{Resolver, default_limits};

/// One plugin.
#[derive(Debug, Default, Serialize)]
pub struct PluginReport {
    /// What it calls itself.
    pub name: String,
    /// Its version.
    pub version: Option<String>,
    /// What it is for.
    pub description: Option<String>,
    /// Its licence.
    pub license: Option<String>,
    /// The SHA-256 of its bytes.
    pub digest: Option<String>,
    /// Where it runs.
    pub runtime: Runtime,
    /// Its scorers and adapters.
    pub entries: Vec<EntryReport>,
    /// The functions of a script that make further scorers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub factories: Vec<String>,
}

/// One scorer or adapter.
#[derive(Debug, Default, Serialize)]
pub struct EntryReport {
    /// What it says about itself.
    #[serde(flatten)]
    pub entry: Entry,
    /// The fields that it reads; unknown if it needs config that was not given.
    pub needs: Option<Vec<Need>>,
    /// What one call covers.
    pub scope: Scope,
    /// The feedback that it declares.
    pub feedback: Vec<FeedbackPlan>,
}

/// The built-in plugins.
pub fn inspect_builtins(engine: &Engine) -> Result<Vec<PluginReport>> {
    let request = RunRequest::default();
    let resolver = Resolver::new(engine, &request);
    let sandboxed = engine.plugins()?.all_builtins()?.into_iter().map(|file| {
        let backend = resolver.builtin_backend(file.clone())?;
        report(&resolver, &backend, &file, &file.description.entries, &Step::default())
    });
    sandboxed.chain([Ok(programs())]).collect()
}

/// The plugin or the entry that `spec` names, with its config if it has any.
pub fn inspect(engine: &Engine, spec: &Spec, request: &RunRequest) -> Result<PluginReport> {
    let mut programs = programs();
    programs.entries.retain(|report| report.entry.name == spec.source);
    if !programs.entries.is_empty() {
        return Ok(programs);
    }
    let resolver = Resolver { is_only_looking: true, ..Resolver::new(engine, request) };
    let offer = resolver.offer(spec, Kind::Scorer)?;
    let picked = spec.entry.as_ref().filter(|_| !offer.is_from_factory);
    let is_chosen = |entry: &Entry| picked.is_none_or(|name| entry.name == *name);
    let entries: Vec<Entry> = offer.entries.into_iter().map(|(entry, _)| entry).filter(is_chosen).collect();
    let step = Step {
        config: if offer.is_from_factory { Object::new() } else { spec.config.clone() },
        runtime: offer.runtime,
        limits: resolver.limits(spec, default_limits(offer.runtime)),
        access: offer.access,
        ..Step::default()
    };
    match offer.backend.plugin() {
        Some(file) if picked.is_none() || !entries.is_empty() => {
            report(&resolver, &offer.backend, file, &entries, &step)
        }
        _ => bail!("there is no {}; `scorebox scorers {}` lists what there is", spec.label(), spec.source),
    }
}

/// `step` has what is common to the `entries`.
fn report(
    resolver: &Resolver<'_>,
    backend: &Arc<dyn Backend>,
    file: &PluginFile,
    entries: &[Entry],
    step: &Step,
) -> Result<PluginReport> {
    let configure = |backend: Arc<dyn Backend>, entry: &Entry, step: Step| {
        Runner::new(Step { entry: entry.name.clone(), ..step }, backend).ok()?.configure(entry.kind).ok()
    };
    let report_entry = |entry: &Entry| {
        let mut entry = entry.clone();
        let mut plan = None;
        if let Some(builtin) = entry.builtin.clone()
            && let Some(file) = resolver.engine.plugins()?.builtin(&builtin.source, &builtin.config)?
            && let Some(target) = file.entry(&builtin.source)
        {
            entry.capabilities =
                scorebox_model::Capabilities { models: Vec::from_iter(builtin.model), ..target.capabilities.clone() };
            let step = Step { config: builtin.config, ..Step::default() };
            plan = configure(resolver.builtin_backend(file.clone())?, target, step);
        }
        let Some(plan) = plan.or_else(|| configure(backend.clone(), &entry, step.clone())) else {
            return Ok(EntryReport { entry, ..EntryReport::default() });
        };
        entry.capabilities = plan.capabilities.unwrap_or(entry.capabilities);
        Ok(EntryReport { entry, needs: Some(plan.needs), scope: plan.scope, feedback: plan.feedback })
    };
    let Description { name, version, description, license, .. } = file.description.clone();
    let entries = entries.iter().map(report_entry).collect::<Result<_>>()?;
    Ok(PluginReport {
        name,
        version,
        description,
        license,
        digest: Some(file.digest.clone()),
        runtime: step.runtime,
        factories: file
            .description
            .factories
            .iter()
            .filter(|each| each.is_left_out)
            .map(|each| each.name.clone())
            .collect(),
        entries,
    })
}

fn programs() -> PluginReport {
    PluginReport {
        name: "programs".into(),
        description: Some("Your own code as a scorer or adapter, unsandboxed.".into()),
        runtime: Runtime::Command,
        entries: Subprocess::ALL.map(|program| EntryReport { entry: program.entry(), ..EntryReport::default() }).into(),
        ..PluginReport::default()
    }
}
