//! Tells a source's language, and hands it to that language's build.

use std::path::{Path, PathBuf};

use crate::{Built, Error, Options, c, go, javascript, python, rust};

/// The scripts that make a folder a project.
const MAIN_SCRIPTS: [&str; 8] =
    ["scorer.py", "scorers.py", "scorer.ts", "scorers.ts", "scorer.js", "scorers.js", "scorer.mjs", "scorers.mjs"];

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
