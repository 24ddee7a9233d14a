//! What a build is given, and what it gives.

use std::path::PathBuf;

/// How to build.
pub struct Options {
    /// The user's private cache folder. Tools and runtimes are kept below it.
    pub cache_dir: PathBuf,
    /// Data files and folders that a script may see beside its own modules.
    pub include: Vec<PathBuf>,
    /// Refuse to download a tool or a dependency.
    pub offline: bool,
    /// Receives one sentence before each slow step.
    pub notify: Box<dyn Fn(&str) + Send + Sync>,
}

/// A plugin, and what of the author's went into it.
pub struct Built {
    /// The component.
    pub plugin: Vec<u8>,
    /// The author's files that a script carries as they are, for anyone who has the plugin to read.
    pub bundled: Vec<PathBuf>,
    /// The packages that a script carries.
    pub packages: Vec<String>,
}

impl Built {
    pub(crate) fn compiled(plugin: Vec<u8>) -> Self {
        Self { plugin, bundled: Vec::new(), packages: Vec::new() }
    }
}
