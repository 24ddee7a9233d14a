//! What a plugin offers, reads and asks for, found without showing it any row.

use scorebox_model::{Description, Entry, FeedbackPlan, Kind, Limits, Need, Object, Runtime, Scope};
use scorebox_suite::{RunRequest, Spec};
use serde::Serialize;

use crate::backend::{PluginFile, Subprocess};
use crate::engine::Engine;
use crate::error::{Result, bail};
use crate::plan::{Resolver, configure};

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
    let files = engine.plugins()?.all_builtins()?;
    let sandboxed = files.iter().map(|file| report(engine, file, &file.description.entries, &Object::new()));
    sandboxed.chain([Ok(programs())]).collect()
}

/// The plugin or the entry that `spec` names, with its config if it has any.
pub fn inspect(engine: &Engine, spec: &Spec, request: &RunRequest) -> Result<PluginReport> {
    let mut programs = programs();
    programs.entries.retain(|report| report.entry.name == spec.source);
    if !programs.entries.is_empty() {
        return Ok(programs);
    }
    let offer = Resolver::new(engine, request).offer(spec, Kind::Scorer)?;
    let is_chosen = |entry: &Entry| spec.entry.as_ref().is_none_or(|name| entry.name == *name);
    let entries: Vec<Entry> = offer.entries.into_iter().map(|(entry, _)| entry).filter(is_chosen).collect();
    match offer.backend.plugin() {
        Some(file) if spec.entry.is_none() || !entries.is_empty() => report(engine, file, &entries, &spec.config),
        _ => bail!("there is no {}; `scorebox scorers {}` lists what there is", spec.label(), spec.source),
    }
}

fn report(engine: &Engine, file: &PluginFile, entries: &[Entry], config: &Object) -> Result<PluginReport> {
    let report_entry = |entry: &Entry| {
        let mut entry = entry.clone();
        let mut plan = None;
        if let Some(builtin) = entry.builtin.clone()
            && let Some(file) = engine.plugins()?.builtin(&builtin.source, &builtin.config)?
            && let Some(target) = file.entry(&builtin.source)
        {
            entry.capabilities =
                scorebox_model::Capabilities { models: Vec::from_iter(builtin.model), ..target.capabilities.clone() };
            plan = configure(&file, target, &builtin.config, Limits::default()).ok();
        }
        let Some(plan) = plan.or_else(|| configure(file, &entry, config, Limits::default()).ok()) else {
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
        runtime: Runtime::Sandbox,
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
