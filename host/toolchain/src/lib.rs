//! Builds scorebox plugins from Python, JavaScript, Rust, C and Go sources.
//!
//! [`build`] turns a source file or a project folder into the bytes of a component. A script becomes the payload of
//! its language's runtime, which is made once and kept in the cache. The other languages go through their compiler.
//! [`create`] starts a project.

mod c;
mod cache;
mod error;
mod go;
mod javascript;
mod python;
mod rust;
mod template;
mod tool;
mod wasm;

use std::path::{Path, PathBuf};

pub use error::Error;
pub use template::{Language, create};

/// The scripts that make a folder a project.
const MAIN_SCRIPTS: [&str; 8] =
    ["scorer.py", "scorers.py", "scorer.ts", "scorers.ts", "scorer.js", "scorers.js", "scorer.mjs", "scorers.mjs"];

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
    fn compiled(plugin: Vec<u8>) -> Self {
        Self { plugin, bundled: Vec::new(), packages: Vec::new() }
    }
}

/// Whether `path` is a script or a script's folder. Unlike a compiler, building these runs none of their code outside
/// the sandbox, so they need no separate `scorebox build`.
pub fn is_source(path: &Path) -> bool {
    if path.is_dir() {
        return main_script(path).is_some();
    }
    path.extension().is_some_and(|extension| ["py", "js", "mjs", "ts"].iter().any(|known| extension == *known))
}

/// Builds a source file or a project folder. Unchanged sources give the same bytes.
pub fn build(source: &Path, options: &Options) -> Result<Built, Error> {
    if fs_err::metadata(source)?.is_dir() {
        return build_folder(source, options);
    }
    match source.extension().and_then(|extension| extension.to_str()) {
        Some("py") => python::build(source, options),
        Some("js" | "mjs" | "ts") => javascript::build(source, options),
        Some("c") => c::build(&[source.to_owned()], compiled(options)?).map(Built::compiled),
        _ => Err(Error::Source(format!(
            "{} is not a .py, .js, .mjs, .ts or .c file; for Rust and Go, name the project's folder",
            source.display()
        ))),
    }
}

fn main_script(folder: &Path) -> Option<PathBuf> {
    MAIN_SCRIPTS.iter().map(|name| folder.join(name)).find(|script| script.is_file())
}

fn build_folder(folder: &Path, options: &Options) -> Result<Built, Error> {
    // Scripts come first: building one runs nothing on this machine, whatever lies beside it.
    if let Some(script) = main_script(folder) {
        return build(&script, options);
    }
    if folder.join("Cargo.toml").exists() {
        return rust::build(folder, compiled(options)?).map(Built::compiled);
    }
    if folder.join("go.mod").exists() {
        return go::build(folder, compiled(options)?).map(Built::compiled);
    }
    let sources = c::sources_in(folder)?;
    if sources.is_empty() {
        return Err(Error::Source(format!(
            "{} has no scorer.py, scorer.ts, scorer.js, Cargo.toml, go.mod or .c file; \
             name the source file, or start a project with `scorebox new`",
            folder.display()
        )));
    }
    c::build(&sources, compiled(options)?).map(Built::compiled)
}

/// `options`, if they suit a compiled language.
fn compiled(options: &Options) -> Result<&Options, Error> {
    let refusal = "--include is for Python and JavaScript; in Rust, Go and C, use include_str!, go:embed or #embed";
    if options.include.is_empty() { Ok(options) } else { Err(Error::Source(refusal.into())) }
}
