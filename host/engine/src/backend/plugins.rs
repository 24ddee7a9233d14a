//! Plugin files, loaded into the sandbox. The built-ins are among them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};
use scorebox_assets::BUILTINS;
use scorebox_model::{Description, Entry, Failure, Limits, Object, digest};
use scorebox_sandbox::{Plugin, Sandbox, split_payload};

use crate::monitor::lock;

/// A plugin with the bytes that it came from.
pub struct PluginFile {
    bytes: Cow<'static, [u8]>,
    pub digest: String,
    pub plugin: Plugin,
    pub description: Description,
}

impl PluginFile {
    pub fn parts(&self) -> Vec<&[u8]> {
        parts_of(&self.bytes)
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
    others: Mutex<HashMap<String, Arc<PluginFile>>>,
}

impl Plugins {
    pub fn new(sandbox: Sandbox) -> Self {
        Self { sandbox, builtins: Mutex::default(), others: Mutex::default() }
    }

    /// Loads bytes that nobody vouches for. `before_compiling` is called if that will take a while.
    pub fn load(&self, bytes: Vec<u8>, limits: &Limits, before_compiling: impl FnOnce()) -> Result<Arc<PluginFile>> {
        const SLOW_TO_COMPILE_BYTES: usize = 1 << 20;
        let digest = digest(&bytes);
        if let Some(file) = lock(&self.others).get(&digest) {
            return Ok(file.clone());
        }
        if bytes.len() > SLOW_TO_COMPILE_BYTES && !self.sandbox.is_compiled(&bytes) {
            before_compiling();
        }
        let plugin = self.sandbox.load(&bytes)?;
        let description = plugin.describe(limits).map_err(refusal)?;
        let file = Arc::new(PluginFile { bytes: bytes.into(), digest: digest.clone(), plugin, description });
        lock(&self.others).insert(digest, file.clone());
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
        let description = plugin.describe(&Limits::default()).map_err(refusal)?;
        let file = Arc::new(PluginFile { bytes: bytes.into(), digest, plugin, description });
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
    let code = if code == scorebox_model::code::SCORER_ERROR { String::new() } else { format!("{code}: ") };
    anyhow!("{code}{message}{}", details.map(|details| format!("\n{}", details.trim_end())).unwrap_or_default())
}
