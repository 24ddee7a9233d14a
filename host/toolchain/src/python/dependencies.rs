//! Installs a script's dependencies into the cache, as an archive with their bytecode.

use std::path::Path;

use walkdir::WalkDir;

use super::archive::{Archive, guest_path};
use super::metadata::Requirement;
use super::runtime;
use crate::cache::{self, Key};
use crate::{Error, Options};

const ROOT: &str = "/site-packages";

/// The runtime has its own version of these.
const PROVIDED: [&str; 6] = ["mlflow", "mlflow_skinny", "mlflow_tracing", "pydantic", "pydantic_core", "scorebox"];

/// Common packages that cannot work without native code, by their names on import and on the index. They are not
/// downloaded: importing one fails with the way out, whether or not it was declared.
const NATIVE: [(&str, &str); 12] = [
    ("deepeval", "deepeval"),
    ("numpy", "numpy"),
    ("pandas", "pandas"),
    ("polars", "polars"),
    ("ragas", "ragas"),
    ("scipy", "scipy"),
    ("sentence_transformers", "sentence_transformers"),
    ("sklearn", "scikit_learn"),
    ("spacy", "spacy"),
    ("tiktoken", "tiktoken"),
    ("torch", "torch"),
    ("transformers", "transformers"),
];

/// The files of `requirements` and of what they require. An empty `.so` file marks each module that is native.
pub(super) fn archive(requirements: &[Requirement], options: &Options) -> Result<Archive, Error> {
    let mut archive = Archive::default();
    NATIVE.iter().for_each(|(module, _)| archive.add(&format!("{ROOT}/{module}.so"), &[]));
    let wanted = bundled(requirements);
    if !wanted.is_empty() {
        // The bytecode belongs to the interpreter's version, and the rest of the runtime does not matter.
        let key = wanted.iter().fold(Key::default().with(runtime::COMPONENTIZE_PY), Key::with);
        let folder = cache::folder(options, "python-dependencies", key, |folder| {
            let scratch = tempfile::tempdir_in(folder)?;
            runtime::pip_install(&wanted, scratch.path(), options)?;
            let mut installed = pure_files(scratch.path())?;
            installed.append(runtime::precompile(&installed, options)?)?;
            Ok(fs_err::write(folder.join("archive"), installed.bytes())?)
        })?;
        archive.append(Archive::read(&folder.join("archive"))?)?;
    }
    Ok(archive)
}

/// Those of `requirements` that go into a plugin, sorted.
pub(super) fn bundled(requirements: &[Requirement]) -> Vec<&str> {
    let mut wanted: Vec<&str> = requirements.iter().filter(|r| !is_left_out(&r.name)).map(|r| &*r.text).collect();
    wanted.sort_unstable();
    wanted
}

fn is_left_out(name: &str) -> bool {
    PROVIDED.contains(&name) || NATIVE.iter().any(|(module, package)| name == *module || name == *package)
}

/// Packages such as PyYAML come with native code and work without it, so a wheel that has some is not refused.
fn pure_files(site: &Path) -> Result<Archive, Error> {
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
            Some("so" | "pyd") => archive.add(&format!("{folder}/{}.so", name.split('.').next().unwrap_or(name)), &[]),
            Some("pyc" | "pyi") => {}
            _ => archive.add_file(&path, entry.path())?,
        }
    }
    Ok(archive)
}
