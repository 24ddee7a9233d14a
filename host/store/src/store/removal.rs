//! Removing runs, and what only they used.

use std::collections::HashSet;
use std::path::Path;

use crate::writer::lock;
use crate::{Error, MANIFEST, PLUGINS, ROWS_INDEX, RUNS, Run, Store};

impl Store {
    /// The copies of MLflow's runs, which are fetched again whenever they are named.
    pub fn imported(&self) -> Result<Vec<Run>, Error> {
        Ok(Self::list_in(&self.root.join("imported"))?.0)
    }

    /// Removes `run`, unless a process is writing it.
    pub fn remove(&self, run: &Run) -> Result<(), Error> {
        let held = lock(run.folder(), &run.manifest().id)?;
        // Without this file it is no run, so a kill leaves nothing that looks damaged.
        fs_err::remove_file(run.folder().join(MANIFEST))?;
        drop(held);
        Ok(fs_err::remove_dir_all(run.folder())?)
    }

    /// Removes the plugins and the records of rows that no run has. Each run keeps its own link to its plugins.
    pub fn remove_unused(&self) -> Result<(), Error> {
        let runs = Self::list_in(&self.root.join(RUNS))?.0;
        let manifests = runs.iter().map(Run::manifest);
        let plugins = manifests.clone().flat_map(|manifest| manifest.plugins.values().flatten());
        remove_files_but(&self.root.join(PLUGINS), &plugins.map(String::as_str).collect())?;
        let digests = manifests.filter_map(|manifest| manifest.dataset.digest.as_deref());
        remove_files_but(&self.root.join(ROWS_INDEX), &digests.collect())
    }
}

/// Only files that are named by a digest are ours: the store may be a folder that holds more.
fn remove_files_but(folder: &Path, kept: &HashSet<&str>) -> Result<(), Error> {
    for entry in fs_err::read_dir(folder).into_iter().flatten() {
        let entry = entry?;
        let name = entry.file_name().display().to_string();
        let is_digest = name.len() >= 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_digest && !kept.contains(name.as_str()) {
            fs_err::remove_file(entry.path())?;
        }
    }
    Ok(())
}
