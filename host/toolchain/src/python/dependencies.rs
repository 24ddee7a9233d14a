//! Installs a script's dependencies into the cache, as an archive with their bytecode.

use std::collections::HashSet;
use std::path::Path;

use walkdir::WalkDir;

use super::metadata::Requirement;
use super::pip::{Bytecode, Pip};
use super::runtime;
use crate::archive::{Archive, files_in, guest_path};
use crate::cache::{self, Key};
use crate::{Error, Options};

const ROOT: &str = "/site-packages";

/// The runtime has its own version of these.
const PROVIDED: [&str; 6] = ["mlflow", "mlflow_skinny", "mlflow_tracing", "pydantic", "pydantic_core", "scorebox"];

/// Common packages that cannot work without native code. They are not downloaded for the sandbox.
#[rustfmt::skip]
const NATIVE: [&str; 22] = [
    "anthropic", "deepeval", "langchain", "langchain_core", "langchain_openai", "litellm", "numpy", "onnxruntime", "openai",
    "pandas", "polars", "pydantic_settings", "ragas", "regex", "scikit_learn", "scipy", "sentence_transformers", "sklearn",
    "spacy", "tiktoken", "torch", "transformers",
];

/// The files of the `wanted` packages and of what they require, and those of `imports` that are among them. Nothing,
/// if they take more than `room`: the script then needs a native Python, where size does not matter.
pub(super) fn archive(
    wanted: &[&str],
    imports: Vec<&str>,
    room: u64,
    options: &Options,
) -> Result<Option<Archive>, Error> {
    if wanted.is_empty() {
        return Ok(None);
    }
    // The bytecode belongs to the interpreter's version, and the rest of the runtime does not matter.
    let key = wanted.iter().fold(Key::default().with(runtime::COMPONENTIZE_PY), Key::with);
    let folder = cache::folder(options, "python-packages", key, |folder| {
        let scratch = tempfile::tempdir_in(folder)?;
        Pip::find(None)?.install(wanted, scratch.path(), Bytecode::Skipped, options)?;
        let compiled = pure_files(scratch.path())?.map(|files| runtime::precompile(&files, options)).transpose()?;
        Ok(fs_err::write(folder.join("archive"), compiled.unwrap_or_default().bytes())?)
    })?;
    let mut archive = Archive::read(&folder.join("archive"))?;
    let modules: HashSet<&str> =
        files_in(archive.bytes()).filter_map(|(path, _)| path.strip_prefix(ROOT)?.split(['/', '.']).nth(1)).collect();
    let is_among_them = |import: &&str| modules.contains(import.split('.').next().unwrap_or(import));
    let imports: Vec<&str> = imports.into_iter().filter(is_among_them).collect();
    let fits = !modules.is_empty() && archive.bytes().len() as u64 <= room;
    archive.add_settings(&serde_json::json!({ "imports": imports }));
    Ok(fits.then_some(archive))
}

/// Those of `requirements` that go into a plugin, sorted.
pub(super) fn bundled(requirements: &[Requirement]) -> Vec<&str> {
    let mut wanted: Vec<&str> = requirements.iter().filter(|r| !is_left_out(&r.name)).map(|r| &*r.text).collect();
    wanted.sort_unstable();
    wanted
}

fn is_left_out(name: &str) -> bool {
    PROVIDED.contains(&name) || NATIVE.contains(&name)
}

/// Packages such as PyYAML come with native code and work without it, so a wheel that has some is not refused.
/// Nothing, if the rest is too large.
fn pure_files(site: &Path) -> Result<Option<Archive>, Error> {
    let mut archive = Archive::default();
    let wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() != 1 || !(is_left_out(&name) || name == "bin" || name.ends_with(".libs"))
    };
    for entry in WalkDir::new(site).sort_by_file_name().into_iter().filter_entry(wanted) {
        let entry = entry.map_err(std::io::Error::from)?;
        let path = guest_path(ROOT, entry.path().strip_prefix(site).expect("the walk stays below its root"));
        let (folder, name) = path.rsplit_once('/').expect("the root starts with a slash");
        // pip's own records hold paths of this machine.
        let is_record = folder.contains(".dist-info") && !["METADATA", "entry_points.txt"].contains(&name);
        match name.rsplit('.').next() {
            _ if is_record || !entry.file_type().is_file() => {}
            Some("so" | "pyd" | "pyc" | "pyi") => {}
            _ if entry.metadata().map_err(std::io::Error::from)?.len() > archive.room() => return Ok(None),
            _ => archive.add_file(&path, entry.path())?,
        }
    }
    Ok(Some(archive))
}
