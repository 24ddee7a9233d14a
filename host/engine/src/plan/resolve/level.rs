//! Which level a plugin runs at: the sandbox if that can run it, and else a confined process.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use scorebox_model::text::excerpt;
use scorebox_model::{Access, Description, Entry, Failure, Limits, Runtime};
use scorebox_registry::without_credentials;
use scorebox_suite::{Spec, grant_option};

use super::resolver::Resolver;
use crate::backend::{Backend, NEEDS_MLFLOW, NEEDS_PACKAGE, Outside, PluginFile, Sandboxed, refusal};
use crate::plan::confine::{CONFINED_MEMORY_BYTES, Confining, outside};
use crate::plan::grants::{grants_for, readable, target_for};

/// A plugin that has described itself where it will run.
pub struct Loaded {
    pub file: Arc<PluginFile>,
    pub backend: Arc<dyn Backend>,
    pub runtime: Runtime,
    /// What it was given to read meanwhile.
    pub access: Access,
    /// For a Python script, the sentence that says where it runs, and why.
    pub note: Option<String>,
}

impl Resolver<'_> {
    /// `is_own_script` says that the user named a source file, which needs no grant to run confined.
    pub(super) fn load_at_first_level(&self, spec: &Spec, bytes: Vec<u8>, is_own_script: bool) -> Result<Loaded> {
        let shown = without_credentials(&spec.source);
        let compiling = || self.engine.monitor.note(&format!("Compiling {shown}, which happens once"));
        let limits = self.limits(spec, Limits::default());
        let services = self.engine.services(self.request.offline)?;
        let file = services.plugins.load(bytes, &limits, compiling)?;
        let is_python = file.script().is_some();

        let name = spec.name.as_ref().or(spec.entry.as_ref()).map_or("", String::as_str);
        let grants = grants_for(self.request, spec, name)?;
        let access = readable(&grants, &spec.label(), is_python)?;
        let target = without_credentials(&target_for(self.request, spec));
        let outside = match self.is_only_looking {
            true => Arc::new(Outside { target: target.clone(), ..Outside::default() }),
            false => outside(self.engine, target.clone(), &spec.folder.join(&spec.source)),
        };
        let sandboxed = Sandboxed { file: file.clone(), services, outside: outside.clone() };
        let described = sandboxed.describe(limits, &access);

        let may_confine = is_own_script || grants.iter().any(|(grant, _)| grant.confined);
        let confining = Confining {
            engine: self.engine,
            file: &file,
            outside: &outside,
            access: &access,
            limits: self.limits(spec, default_limits(Runtime::Confined)),
            offline: self.request.offline,
        };
        let reason = if is_python { reason_to_confine(&described, spec, &confining, may_confine)? } else { None };
        let Some(reason) = reason else {
            let file = file.described(described.map_err(refusal)?);
            let backend = Arc::new(Sandboxed { file: file.clone(), ..sandboxed });
            let note = is_python.then(|| format!("{shown} runs in the sandbox, which can run its imports"));
            return Ok(Loaded { file, backend, runtime: Runtime::Sandbox, access, note });
        };
        if !may_confine {
            bail!(
                "the sandbox cannot run it ({reason}). If you trust it to run as native code in a confined process, \
                 add\n  {}\nor, in its SPEC,\n  allow = {{ confined = true }}",
                grant_option(&target, &[("confined", None)])
            );
        }
        let confined = confining.start().with_context(|| format!("the sandbox cannot run it ({reason})"))?;
        let python = confined.interpreter.python.invoked_as.display();
        let note = Some(format!("{shown} runs confined, on {python}, as the sandbox cannot run it ({reason})"));
        Ok(Loaded { file: confined.file.clone(), backend: confined, runtime: Runtime::Confined, access, note })
    }
}

pub fn default_limits(runtime: Runtime) -> Limits {
    match runtime {
        Runtime::Confined => Limits { memory_bytes: CONFINED_MEMORY_BYTES, ..Limits::default() },
        _ => Limits::default(),
    }
}

/// Why the sandbox will not do, going by what a script said there.
fn reason_to_confine(
    described: &Result<Description, Failure>,
    spec: &Spec,
    confining: &Confining<'_>,
    may_confine: bool,
) -> Result<Option<String>> {
    let description = match described {
        Ok(description) => description,
        Err(failure) => {
            let lacks_package = [NEEDS_PACKAGE, NEEDS_MLFLOW].contains(&failure.code.as_str());
            return Ok(lacks_package.then(|| excerpt(&failure.message, 200)));
        }
    };
    let is_chosen = |entry: &&Entry| match &spec.entry {
        Some(name) if description.entries.iter().any(|entry| entry.name == *name) => entry.name == *name,
        _ => true,
    };
    let chosen = || description.entries.iter().filter(is_chosen);
    let mut wanted: Vec<&String> = chosen().flat_map(|entry| &entry.lacks).collect();
    // A script that can do without a package stays portable where it cannot be given it.
    if may_confine && scorebox_confine::check_available().is_ok() {
        wanted.extend(chosen().flat_map(|entry| &entry.prefers));
    }
    wanted.sort();
    wanted.dedup();
    // A package that is nowhere is an error on the rows that import it, as it would be outside.
    if wanted.is_empty() || (may_confine && !confining.can_supply(&wanted)?) {
        return Ok(None);
    }
    let names: Vec<&str> = wanted.iter().map(|name| name.as_str()).collect();
    Ok(Some(format!("it uses {}", excerpt(&names.join(", "), 200))))
}
