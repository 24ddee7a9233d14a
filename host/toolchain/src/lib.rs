//! Builds scorebox plugins from Python, JavaScript, Rust, C and Go sources.
//!
//! [`build`] turns a source file or a project folder into the bytes of a component. A script becomes the payload of
//! its language's runtime, which is made once and kept in the cache. The other languages go through their compiler.

mod cache;
mod error;
mod python;
mod tool;
mod wasm;

use std::path::{Path, PathBuf};

pub use error::Error;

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

/// Whether `path` names a script that runs without a separate `scorebox build`.
pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["py", "js", "mjs", "ts"].iter().any(|known| extension == *known))
}

/// Builds a source file or a project folder. Unchanged sources give the same bytes.
pub fn build(source: &Path, options: &Options) -> Result<Vec<u8>, Error> {
    python::build(source, options)
}
