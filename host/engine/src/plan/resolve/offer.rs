//! Finding what a SPEC's source names: a program, a built-in, or a plugin's bytes.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use scorebox_model::text::did_you_mean;
use scorebox_model::{Access, Entry, Kind, Plan, Runtime, digest, spelled};
use scorebox_registry::{Lock, is_address, parse_digest, without_credentials};
use scorebox_sandbox::MAX_PLUGIN_BYTES;
use scorebox_suite::Spec;

use super::level::Loaded;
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
    /// What a plugin may read while it is configured.
    pub access: Access,
    /// The entries are what the function that the SPEC names has made, of the SPEC's config.
    pub is_from_factory: bool,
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
                access: Access::default(),
                is_from_factory: false,
            });
        }
        let Some(file) = self.engine.plugins()?.builtin(&spec.source, &spec.config)? else {
            return self.plugin_offer(spec);
        };
        let entries = file.entry(&spec.source).into_iter().map(|entry| (entry.clone(), None)).collect();
        Ok(Offer {
            backend: self.builtin_backend(file)?,
            runtime: Runtime::Sandbox,
            entries,
            is_builtin: true,
            access: Access::default(),
            is_from_factory: false,
        })
    }

    pub fn builtin_backend(&self, file: Arc<PluginFile>) -> Result<Arc<dyn Backend>> {
        Ok(Arc::new(Sandboxed { file, services: self.engine.services(self.request.offline)?, outside: Arc::default() }))
    }

    fn plugin_offer(&self, spec: &Spec) -> Result<Offer> {
        let mut loaded = self.load(spec)?;
        let with_factory = with_factory(spec, &loaded.file);
        let is_from_factory = with_factory.is_some();
        if let Some(bytes) = with_factory {
            loaded = self.load_bytes(spec, bytes)?;
        }
        if let Some(note) = &loaded.note {
            self.engine.monitor.note(note);
        }
        let Loaded { file, backend, runtime, access, .. } = loaded;
        let entries = file.description.entries.iter().map(|entry| (entry.clone(), None)).collect();
        Ok(Offer { backend, runtime, entries, is_builtin: false, access, is_from_factory })
    }

    /// The unsandboxed program that `spec` names, if it names one.
    fn program(&self, spec: &Spec) -> Result<Option<(Arc<dyn Program>, Runtime)>> {
        Ok(match Subprocess::named(&spec.source) {
            Some(subprocess) => Some((subprocess.program(program_config(spec)?)?, Runtime::Command)),
            None => self.programs.get(&spec.source).map(|program| (program.clone(), Runtime::Caller)),
        })
    }

    fn load(&self, spec: &Spec) -> Result<Loaded> {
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

    fn load_remote(&self, spec: &Spec, own_pin: Option<String>) -> Result<Loaded> {
        let (lock, shown) = (Lock::in_folder(self.request.folder()), without_credentials(&spec.source));
        let pinned = own_pin.or(lock.pinned(&spec.source)?);
        ensure!(
            pinned.is_some() || !self.request.locked,
            "{} does not pin {shown}; run once without {option}, and commit that file",
            lock.path.display(),
            option = spelled!("--locked", "locked=True")
        );
        let loaded =
            self.load_bytes(spec, download(self.engine, &spec.source, pinned.as_deref(), self.request.offline)?)?;
        let file = &loaded.file;
        if pinned.is_none() && self.pins_plugins {
            lock.pin(&spec.source, &file.digest)?;
            self.engine.monitor.note(&format!("Pinned {shown} to sha256:{} in {}", file.digest, lock.path.display()));
        }
        Ok(loaded)
    }

    fn load_bytes(&self, spec: &Spec, bytes: Vec<u8>) -> Result<Loaded> {
        let is_own_script = !is_address(&spec.source) && scorebox_toolchain::is_source(&spec.folder.join(&spec.source));
        let loaded = self.load_at_first_level(spec, bytes, is_own_script);
        loaded.with_context(|| format!("cannot load {}", without_credentials(&spec.source)))
    }

    fn plugin_bytes(&self, spec: &Spec) -> Result<Vec<u8>> {
        let path = spec.folder.join(&spec.source);
        if let Some(call) = python_call(&spec.source, &spec.folder).filter(|_| !path.exists()) {
            bail!("there is no file `{}`; to call that Python function, write 'python(call=\"{call}\")'", spec.source);
        }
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
            let options = self.engine.toolchain_options(self.request.offline);
            return Ok(scorebox_toolchain::build(&path, &options)?.plugin);
        }
        let mut bytes = Vec::new();
        // One byte past the limit is enough for the sandbox to refuse it.
        fs_err::File::open(path)?.take(MAX_PLUGIN_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// The name by which Python imports the file at `path`.
pub fn python_module(path: &str) -> String {
    path.trim_start_matches("./").trim_end_matches(".py").replace('/', ".")
}

/// `MODULE:NAME`, if `source` is that, `FILE.py:NAME`, or `MODULE.NAME` of a file in `folder`.
fn python_call(source: &str, folder: &Path) -> Option<String> {
    let is_module = |module: &str| folder.join(module.replace('.', "/")).with_extension("py").is_file();
    let dotted = || source.rsplit_once('.').filter(|(module, name)| *name != "wasm" && is_module(module));
    let (module, name) = source.split_once(':').or_else(dotted)?;
    let module = python_module(module);
    let is_name = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
    (is_name(&module) && is_name(name)).then(|| format!("{module}:{name}"))
}

/// If `spec` names a function of the script in `file`, the plugin whose entries that makes.
fn with_factory(spec: &Spec, file: &PluginFile) -> Option<Vec<u8>> {
    let name = spec.entry.as_ref().filter(|name| file.entry(name).is_none())?;
    let factory = file.description.factories.iter().find(|factory| factory.name == *name)?;
    let mut arguments = spec.config.clone();
    // The host reads this key too.
    if let Some(model) = spec.model.as_ref().filter(|_| factory.parameters.iter().any(|name| name == "model")) {
        arguments.insert("model".into(), model.as_str().into());
    }
    Some(file.script()?.with_factory(file.parts().first()?, name, &arguments))
}
