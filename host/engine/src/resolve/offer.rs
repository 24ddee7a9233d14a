//! Finding what a SPEC's source names: a program, a built-in, or a plugin's bytes.

use std::io::Read;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use scorebox_model::text::did_you_mean;
use scorebox_model::{Entry, Kind, Limits, Object, Plan, Runtime, digest};
use scorebox_registry::{Lock, is_address, parse_digest, without_credentials};
use scorebox_sandbox::MAX_PLUGIN_BYTES;

use super::step::PROGRAM_TIMEOUT_MS;
use super::{Resolver, config};
use crate::Spec;
use crate::plugins::{PluginFile, builtin_entries, refusal};
use crate::runner::{Backend, Command, Program, Python};
use crate::trust;

/// What a source offers.
pub struct Offer {
    pub backend: Backend,
    pub runtime: Runtime,
    /// Only a program tells its plans before it is configured.
    pub entries: Vec<(Entry, Option<Plan>)>,
    pub is_builtin: bool,
}

impl Resolver<'_> {
    pub fn offer(&self, spec: &Spec, kind: Kind) -> Result<Offer> {
        trust::learn_keys_of(spec, &self.engine.setup.environment);
        if let Some((program, runtime)) = self.program(&spec.source, &config::of_program(spec)?)? {
            let limits = self.limits(spec, Limits { timeout_ms: PROGRAM_TIMEOUT_MS, ..Limits::default() });
            let loading = self.engine.monitor.unless_stopped(program.entries(kind, limits.timeout()));
            let stopped = || format!("stopped while `{}` was loading its code", spec.label());
            let entries = self.engine.runtime()?.block_on(loading).with_context(stopped)?.map_err(refusal);
            let entries = entries.with_context(|| spec.label())?.into_iter().map(|(entry, plan)| (entry, Some(plan)));
            return Ok(Offer {
                backend: Backend::Program(program),
                runtime,
                entries: entries.collect(),
                is_builtin: false,
            });
        }
        let builtin = self.engine.plugins()?.builtin(&spec.source, &spec.config)?;
        let is_builtin = builtin.is_some();
        let file = builtin.map_or_else(|| self.load(spec), Ok)?;
        let offered = file.description.entries.iter().filter(|entry| !is_builtin || entry.name == spec.source);
        let entries = offered.map(|entry| (entry.clone(), None)).collect();
        Ok(Offer { backend: Backend::Sandbox(file), runtime: Runtime::Sandbox, entries, is_builtin })
    }

    /// The unsandboxed program that `source` names, if it names one.
    pub fn program(&self, source: &str, config: &Object) -> Result<Option<(Arc<dyn Program>, Runtime)>> {
        Ok(match source {
            Command::NAME => Some((Arc::new(Command::new(config.clone()).context("in `command`")?), Runtime::Command)),
            Python::NAME => Some((Arc::new(Python::new(config.clone()).context("in `python`")?), Runtime::Command)),
            _ => self.programs.get(source).map(|program| (program.clone(), Runtime::Caller)),
        })
    }

    fn load(&self, spec: &Spec) -> Result<Arc<PluginFile>> {
        let pinned = spec.sha256.as_deref().map(parse_digest).transpose().context("`sha256`")?;
        if is_address(&spec.source) {
            return self.load_remote(spec, pinned);
        }
        let bytes = self.plugin_bytes(spec)?;
        if let Some((pinned, actual)) =
            pinned.map(|pinned| (pinned, digest(&bytes))).filter(|(pinned, actual)| pinned != actual)
        {
            bail!(
                "{} has the digest {actual}, not the pinned {pinned}; if it was meant to change, update `sha256`",
                spec.source
            );
        }
        self.load_bytes(spec, bytes)
    }

    fn load_remote(&self, spec: &Spec, own_pin: Option<String>) -> Result<Arc<PluginFile>> {
        let (lock, shown) = (Lock::in_folder(&self.suite.folder), without_credentials(&spec.source));
        let pinned = own_pin.or(lock.pinned(&spec.source)?);
        ensure!(
            pinned.is_some() || !self.suite.locked,
            "{} does not pin {shown}; run once without --locked, and commit that file",
            lock.path.display()
        );
        let file = self.load_bytes(spec, self.engine.pull(&spec.source, pinned.as_deref(), self.suite.offline)?)?;
        if pinned.is_none() && self.pins_plugins {
            lock.pin(&spec.source, &file.digest)?;
            self.engine.monitor.note(&format!("Pinned {shown} to sha256:{} in {}", file.digest, lock.path.display()));
        }
        Ok(file)
    }

    fn load_bytes(&self, spec: &Spec, bytes: Vec<u8>) -> Result<Arc<PluginFile>> {
        let shown = without_credentials(&spec.source);
        let compiling = || self.engine.monitor.note(&format!("Compiling {shown}, which happens once"));
        let file = self.engine.plugins()?.load(bytes, &self.limits(spec, Limits::default()), compiling);
        file.with_context(|| format!("cannot load {shown}"))
    }

    fn plugin_bytes(&self, spec: &Spec) -> Result<Vec<u8>> {
        let path = spec.folder.join(&spec.source);
        if !path.exists() && !spec.source.contains(['.', '/', '\\']) {
            let names = builtin_entries().map(|(name, _)| name).chain([Command::NAME, Python::NAME]);
            let hint = did_you_mean(&spec.source, names);
            bail!("`{}` is neither a built-in (`scorebox scorers` lists them) nor a file{hint}", spec.source);
        }
        if path.is_dir() || scorebox_toolchain::is_source(&path) {
            ensure!(
                self.compiles_projects || scorebox_toolchain::is_source(&path),
                "{} is a folder; build it first with `scorebox build {0} -o FILE.wasm`, and name that file",
                spec.source
            );
            let notify = self.engine.monitor.notify.clone();
            let options = scorebox_toolchain::Options {
                cache_dir: self.engine.setup.cache_dir.clone(),
                include: Vec::new(),
                offline: self.suite.offline,
                notify: Box::new(move |message| notify(message)),
            };
            return Ok(scorebox_toolchain::build(&path, &options)?.plugin);
        }
        let mut bytes = Vec::new();
        // One byte past the limit is enough for the sandbox to refuse it.
        fs_err::File::open(path)?.take(MAX_PLUGIN_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}
