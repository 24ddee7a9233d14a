//! Finding what a SPEC's source names: a program, a built-in, or a plugin's bytes.

use std::io::Read;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use scorebox_model::text::did_you_mean;
use scorebox_model::{Entry, Kind, Limits, Plan, Runtime, digest, spelled};
use scorebox_registry::{Lock, is_address, parse_digest, without_credentials};
use scorebox_sandbox::MAX_PLUGIN_BYTES;
use scorebox_suite::Spec;

use super::resolver::Resolver;
use crate::backend::{
    Backend, PluginFile, Program, Sandboxed, Subprocess, Unsandboxed, builtin_entries, program_config, refusal,
};
use crate::error::Error;
use crate::plan::download::download;
use crate::trust;

/// What a source offers.
pub struct Offer {
    pub backend: Arc<dyn Backend>,
    pub runtime: Runtime,
    /// Only a program tells its plans before it is configured.
    pub entries: Vec<(Entry, Option<Plan>)>,
    pub is_builtin: bool,
}

impl Resolver<'_> {
    pub fn offer(&self, spec: &Spec, kind: Kind) -> Result<Offer> {
        trust::learn_keys_of(spec, &self.engine.setup.environment);
        if let Some((program, runtime)) = self.program(spec)? {
            let limits = self.program_limits(spec);
            let loading = self.engine.monitor.unless_stopped(program.entries(kind, limits.timeout()));
            let stopped = || Error::stopped(format!("while `{}` was loading its code", spec.label()));
            let entries = scorebox_http::runtime()?.block_on(loading).ok_or_else(stopped)?.map_err(refusal);
            let entries = entries.with_context(|| spec.label())?.into_iter().map(|(entry, plan)| (entry, Some(plan)));
            return Ok(Offer {
                backend: Arc::new(Unsandboxed(program)),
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
        Ok(Offer { backend: self.sandboxed(file)?, runtime: Runtime::Sandbox, entries, is_builtin })
    }

    pub(super) fn sandboxed(&self, file: Arc<PluginFile>) -> Result<Arc<dyn Backend>> {
        Ok(Arc::new(Sandboxed { file, plugins: self.engine.plugins()?.clone() }))
    }

    /// The unsandboxed program that `spec` names, if it names one.
    fn program(&self, spec: &Spec) -> Result<Option<(Arc<dyn Program>, Runtime)>> {
        Ok(match Subprocess::named(&spec.source) {
            Some(subprocess) => Some((subprocess.program(program_config(spec)?)?, Runtime::Command)),
            None => self.programs.get(&spec.source).map(|program| (program.clone(), Runtime::Caller)),
        })
    }

    fn load(&self, spec: &Spec) -> Result<Arc<PluginFile>> {
        let pinned = spec.sha256.as_deref().map(parse_digest).transpose().context("`sha256`")?;
        if is_address(&spec.source) {
            return self.load_remote(spec, pinned);
        }
        let bytes = self.plugin_bytes(spec)?;
        if let Some(pinned) = pinned {
            let actual = digest(&bytes);
            ensure!(
                actual == pinned,
                "{} has the digest {actual}, not the pinned {pinned}; if it was meant to change, update `sha256`",
                spec.source
            );
        }
        self.load_bytes(spec, bytes)
    }

    fn load_remote(&self, spec: &Spec, own_pin: Option<String>) -> Result<Arc<PluginFile>> {
        let (lock, shown) = (Lock::in_folder(self.request.folder()), without_credentials(&spec.source));
        let pinned = own_pin.or(lock.pinned(&spec.source)?);
        ensure!(
            pinned.is_some() || !self.request.locked,
            "{} does not pin {shown}; run once without {option}, and commit that file",
            lock.path.display(),
            option = spelled!("--locked", "locked=True")
        );
        let file =
            self.load_bytes(spec, download(self.engine, &spec.source, pinned.as_deref(), self.request.offline)?)?;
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
            let names = builtin_entries().map(|(name, _)| name).chain(Subprocess::ALL.map(Subprocess::name));
            let hint = did_you_mean(&spec.source, names);
            bail!(
                "`{}` is neither a built-in ({listing} them) nor a file{hint}",
                spec.source,
                listing = spelled!("`scorebox scorers` lists", "the manual lists")
            );
        }
        if path.is_dir() || scorebox_toolchain::is_source(&path) {
            let source = &spec.source;
            ensure!(
                self.compiles_projects || scorebox_toolchain::is_source(&path),
                "{source} is a folder; build it first {how}, and name that file",
                how = spelled!("with `scorebox build {source} -o FILE.wasm`", "into a .wasm file")
            );
            let notify = self.engine.monitor.notify.clone();
            let options = scorebox_toolchain::Options {
                cache_dir: self.engine.setup.cache_dir.clone(),
                include: Vec::new(),
                offline: self.request.offline,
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
