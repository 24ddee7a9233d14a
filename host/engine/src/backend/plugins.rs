//! Plugin files, loaded into the sandbox. The built-ins are among them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};
use scorebox_assets::BUILTINS;
use scorebox_model::{Description, Entry, Failure, Limits, Object, digest};
use scorebox_sandbox::{Options, Plugin, Sandbox, payload_of, split_payload};
use scorebox_toolchain::Script;

use crate::monitor::lock;

/// The code with which a Python file fails to load for want of a package, or of the real one behind a stand-in.
pub const NEEDS_PACKAGE: &str = "NEEDS_PACKAGE";
/// The same where that package is MLflow.
pub const NEEDS_MLFLOW: &str = "NEEDS_MLFLOW";

/// A plugin with the bytes that it came from.
#[derive(Clone)]
pub struct PluginFile {
    bytes: Arc<Cow<'static, [u8]>>,
    pub digest: String,
    pub plugin: Plugin,
    pub description: Description,
}

impl PluginFile {
    pub fn parts(&self) -> Vec<&[u8]> {
        parts_of(&self.bytes)
    }

    /// The same with what it has said about itself, which for a script depends on where it runs.
    pub fn described(&self, description: Description) -> Arc<Self> {
        Arc::new(Self { description, ..self.clone() })
    }

    /// Its Python files, if it has any that could run outside the sandbox.
    pub fn script(&self) -> Option<Script<'_>> {
        Script::read(payload_of(&self.bytes)?)
    }

    pub fn entry(&self, name: &str) -> Option<&Entry> {
        self.description.entries.iter().find(|entry| entry.name == name)
    }
}

/// A plugin's bytes, with a language runtime apart from its payload so that the store keeps the runtime once.
pub fn parts_of(bytes: &[u8]) -> Vec<&[u8]> {
    <[_; 2]>::from(split_payload(bytes)).into_iter().filter(|part| !part.is_empty()).collect()
}

/// Loads each plugin once.
pub struct Plugins {
    sandbox: Sandbox,
    builtins: Mutex<HashMap<&'static str, Arc<PluginFile>>>,
    others: Mutex<Vec<Arc<PluginFile>>>,
}

impl Plugins {
    pub fn new(sandbox: Sandbox) -> Self {
        Self { sandbox, builtins: Mutex::default(), others: Mutex::default() }
    }

    /// Loads bytes that nobody vouches for, without a description. `before_compiling` is called if that takes a while.
    pub fn load(&self, bytes: Vec<u8>, limits: &Limits, before_compiling: impl Fn()) -> Result<Arc<PluginFile>> {
        if let Some(file) = lock(&self.others).iter().find(|file| **file.bytes == bytes) {
            return Ok(file.clone());
        }
        let (plugin, digest) = self.sandbox.load(&bytes, limits, &before_compiling)?;
        let bytes = Arc::new(bytes.into());
        let file = Arc::new(PluginFile { bytes, digest, plugin, description: Description::default() });
        lock(&self.others).push(file.clone());
        Ok(file)
    }

    /// The built-in file that has the entry `name`. Where several have it, `config` chooses.
    pub fn builtin(&self, name: &str, config: &Object) -> Result<Option<Arc<PluginFile>>> {
        let mut default = None;
        for (_, file) in builtin_entries().filter(|(entry, _)| *entry == name) {
            let file = self.builtin_file(file)?;
            match file.entry(name).and_then(|entry| entry.selected_by.as_ref()) {
                Some(key) if config.get(key) == Some(&true.into()) => return Ok(Some(file)),
                Some(_) => {}
                None => default = Some(file),
            }
        }
        Ok(default)
    }

    /// Every built-in file.
    pub fn all_builtins(&self) -> Result<Vec<Arc<PluginFile>>> {
        let mut files: Vec<&str> = builtin_entries().map(|(_, file)| file).collect();
        files.dedup();
        files.into_iter().map(|file| self.builtin_file(file)).collect()
    }

    fn builtin_file(&self, name: &'static str) -> Result<Arc<PluginFile>> {
        let mut loaded = lock(&self.builtins);
        if let Some(file) = loaded.get(name) {
            return Ok(file.clone());
        }
        let bytes = BUILTINS.file(&format!("{name}.wasm")).bytes;
        let digest = digest(bytes);
        let plugin = self.sandbox.load_builtin(bytes, &digest)?;
        let description = plugin.describe(&Options::default()).map_err(refusal)?;
        let file = Arc::new(PluginFile { bytes: Arc::new(bytes.into()), digest, plugin, description });
        loaded.insert(name, file.clone());
        Ok(file)
    }
}

/// The name of each built-in entry, with that of its file. They are listed beside the file, so that finding one
/// compiles nothing.
pub fn builtin_entries() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lists = BUILTINS.files().filter_map(|file| file.path.strip_suffix(".entries").map(|name| (file.text(), name)));
    lists.flat_map(|(names, file)| names.lines().map(move |name| (name, file)))
}

/// A plugin's failure before the run, with its traceback.
pub fn refusal(failure: Failure) -> anyhow::Error {
    let Failure { code, message, details } = failure;
    let is_plain = [scorebox_model::code::SCORER_ERROR, NEEDS_PACKAGE, NEEDS_MLFLOW].contains(&code.as_str());
    let code = if is_plain { String::new() } else { format!("{code}: ") };
    anyhow!("{code}{message}{}", details.map(|details| format!("\n{}", details.trim_end())).unwrap_or_default())
}
