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
