//! The project around a script, whose own packages it may import.

use std::path::{Path, PathBuf};

const MARKERS: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", ".git"];

/// The nearest folder around `folder` that is marked as a project's, or else the current one if that is around it.
pub fn project_of(folder: &Path) -> Option<PathBuf> {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let here = std::env::current_dir().and_then(std::fs::canonicalize).ok();
    // A home folder holds many projects, whatever marks it has.
    let is_below_home = |ancestor: &&Path| ancestor.parent().is_some() && Some(*ancestor) != home.as_deref();
    let candidates = || folder.ancestors().take_while(is_below_home);
    let marked = candidates().find(|ancestor| is_marked(ancestor));
    marked.or_else(|| candidates().find(|ancestor| Some(*ancestor) == here.as_deref())).map(Path::to_owned)
}

pub(super) fn is_marked(folder: &Path) -> bool {
    MARKERS.iter().any(|marker| folder.join(marker).exists())
}

/// The folders with the packages of the projects that `project` holds, which their users install with `pip install -e`.
pub(super) fn member_roots(project: &Path) -> Vec<PathBuf> {
    let folders_in =
        |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_member = |folder: &PathBuf| folder.join("pyproject.toml").is_file() && !folder.join(".git").exists();
    let members =
        ["", "libs", "packages"].into_iter().flat_map(|name| folders_in(project.join(name))).filter(is_member);
    let is_real = |root: &PathBuf| root.canonicalize().is_ok_and(|real| real == *root);
    let mut roots = Vec::from_iter(members.flat_map(|member| [member.join("src"), member]).filter(is_real));
    roots.sort();
    roots
}

/// What a `pyproject.toml` says, as far as it can be read: it is not ours to refuse.
#[derive(Default)]
pub(super) struct Pyproject {
    pub(super) name: Option<String>,
    pub(super) version: Option<String>,
    pub(super) dependencies: Vec<String>,
}

impl Pyproject {
    pub(super) fn read(project: &Path) -> Self {
        let text = std::fs::read_to_string(project.join("pyproject.toml")).unwrap_or_default();
        let file: serde_json::Value = toml::from_str(&text).unwrap_or_default();
        let text_of = |key: &str| file["project"][key].as_str().or(file["tool"]["poetry"][key].as_str());
        Self {
            name: text_of("name").map(str::to_owned),
            version: text_of("version").map(str::to_owned),
            dependencies: serde_json::from_value(file["project"]["dependencies"].clone()).unwrap_or_default(),
        }
    }
}
