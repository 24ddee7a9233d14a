//! What a plugin can use with no grant: the built-ins, and the runtimes of the code that it runs.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use scorebox_model::{CodeLanguage, Limits};
use scorebox_sandbox::Plugin;
use tempfile::TempDir;

use super::plugins::Plugins;
use crate::monitor::lock;

/// Lives as long as one step of one run.
pub struct Services {
    pub plugins: Arc<Plugins>,
    toolchain: scorebox_toolchain::Options,
    runtimes: Mutex<HashMap<CodeLanguage, Plugin>>,
    /// The folders that hold a copy of a database, by its real path.
    pub(super) databases: Mutex<HashMap<PathBuf, TempDir>>,
}

impl Services {
    pub fn new(plugins: Arc<Plugins>, toolchain: scorebox_toolchain::Options) -> Self {
        Self { plugins, toolchain, runtimes: Mutex::default(), databases: Mutex::default() }
    }

    /// The interpreter of `language`, which is built and compiled on first use.
    pub fn runtime(&self, language: CodeLanguage) -> Result<Plugin> {
        let mut runtimes = lock(&self.runtimes);
        if let Some(runtime) = runtimes.get(&language) {
            return Ok(runtime.clone());
        }
        let bytes = match language {
            CodeLanguage::Python => scorebox_toolchain::python_runtime(&self.toolchain)?,
            CodeLanguage::JavaScript => scorebox_toolchain::javascript_runtime(&self.toolchain)?,
        };
        let compiling = || (self.toolchain.notify)(&format!("Compiling the {language:?} runtime, which happens once"));
        let runtime = self.plugins.load(bytes, &Limits::default(), compiling)?.plugin.clone();
        Ok(runtimes.entry(language).or_insert(runtime).clone())
    }
}
