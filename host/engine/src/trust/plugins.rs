//! Scripts that have a key written in them. Redacting one would change what it does, so it is sealed instead.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use scorebox_model::{Redactor, Step, digest};
use scorebox_store::Run;

use super::vault::Vault;
use crate::backend::PluginFile;

/// The plugins of a new run.
#[derive(Default)]
pub struct RunPlugins<'a> {
    /// What goes into the folder, by digest. Of a script with a key, that is its language's runtime alone.
    stored: IndexMap<String, Vec<&'a [u8]>>,
    /// For each script with a key, the digest of its runtime and then its sources.
    sealed: IndexMap<&'a str, Vec<u8>>,
}

impl<'a> RunPlugins<'a> {
    pub fn new(files: impl Iterator<Item = &'a PluginFile>) -> Self {
        let mut plugins = Self::default();
        let distinct: IndexMap<_, _> = files.map(|file| (file.digest.as_str(), file.parts())).collect();
        for (plugin_digest, parts) in distinct {
            if let [runtime, sources] = parts[..]
                && Redactor::global().finds_any(sources)
            {
                let runtime_digest = digest(runtime);
                plugins.sealed.insert(plugin_digest, [runtime_digest.as_bytes(), sources].concat());
                plugins.stored.insert(runtime_digest, vec![runtime]);
            } else {
                plugins.stored.insert(plugin_digest.to_owned(), parts);
            }
        }
        plugins
    }

    pub fn for_folder(&self) -> Vec<(&str, Vec<&[u8]>)> {
        self.stored.iter().map(|(digest, parts)| (digest.as_str(), parts.clone())).collect()
    }

    pub fn seal(&self, cache_dir: &Path, run_id: &str, folder: &Path) -> Result<()> {
        let vault = Vault::new(cache_dir, run_id, folder);
        for (digest, bytes) in &self.sealed {
            vault.seal(digest, bytes)?;
        }
        Ok(())
    }
}

/// The bytes of the plugin of `step`, which has the digest `wanted`.
pub fn plugin_bytes(cache_dir: &Path, run: &Run, step: &Step, wanted: &str) -> Result<Vec<u8>> {
    if run.manifest().plugins.contains_key(wanted) {
        return Ok(run.plugin(wanted)?);
    }
    let absent = || {
        let id = &run.manifest().id;
        format!("run {id} does not keep {}, as a key is written in it; move the key out, and run it again", step.source)
    };
    // The digest becomes a file's name.
    let name = scorebox_registry::parse_digest(wanted)?;
    let sealed = Vault::of(cache_dir, run).open(&name).with_context(absent)?;
    let (runtime_digest, sources) = sealed.split_at_checked(name.len()).with_context(absent)?;
    let bytes = [&run.plugin(str::from_utf8(runtime_digest)?)?, sources].concat();
    ensure!(digest(&bytes) == wanted, absent());
    Ok(bytes)
}
