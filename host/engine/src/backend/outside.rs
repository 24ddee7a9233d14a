//! The variables and files around a script. Where it looks for one that it was not given, the call is denied.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use scorebox_model::text::excerpt;
use scorebox_model::{Access, Environment, Failure, code};
use scorebox_sandbox::Surroundings;
use scorebox_suite::grant_option;
use serde::Deserialize;
use walkdir::WalkDir;

/// A search gives up after this many files, so that a pattern cannot have the host walk a whole disk.
const MAX_SEARCHED: usize = 20_000;

#[derive(Default)]
pub struct Outside {
    pub environment: Environment,
    /// What to write in a grant for the script.
    pub target: String,
    /// The real path of the script's folder, if it is a source file on this machine.
    pub folder: Option<PathBuf>,
    /// In a process that can see none of this, what passes each lookup on to the one that can.
    pub relay: Option<Box<LookupRelay>>,
}

pub type LookupRelay = dyn Fn(&str) -> Result<(), Failure> + Send + Sync;

impl Outside {
    /// What a step with `access` has of it.
    pub fn seen_with(self: &Arc<Self>, access: &Access) -> Arc<dyn Surroundings> {
        Arc::new(Seen { outside: self.clone(), granted: access.env.clone() })
    }

    /// The folders of `access` by the names that the script sees. One that lies beside it keeps its place too.
    pub fn mounts(&self, access: &Access) -> Vec<(String, PathBuf)> {
        let mut mounts = access.read.clone();
        // Its own folder would otherwise appear within itself.
        mounts.retain(|_, path| Some(&*path) != self.folder.as_ref());
        for path in access.read.values() {
            if let Some(place) = self.folder.as_ref().and_then(|folder| path.strip_prefix(folder).ok()) {
                let name = if place.as_os_str().is_empty() { ".".into() } else { place.to_string_lossy() };
                mounts.insert(name.into_owned(), path.clone());
            }
        }
        mounts.into_iter().collect()
    }

    /// A visible file or folder of the script's project that `pattern` matches, and that is not among `found`.
    fn withheld(&self, pattern: &str, found: &[PathBuf]) -> Option<PathBuf> {
        let folder = self.folder.as_ref()?;
        let project = scorebox_toolchain::project_of(folder).unwrap_or_else(|| folder.clone());
        let matcher = glob::Pattern::new(pattern).ok()?;
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        let parts = || Path::new(pattern).components();
        let is_literal =
            |part: &std::path::Component<'_>| !part.as_os_str().to_string_lossy().contains(['*', '?', '[']);
        let start: PathBuf = parts().take_while(is_literal).collect();
        let depth = if pattern.contains("**") { usize::MAX } else { parts().count() - start.components().count() };
        let found: HashSet<&Path> = found.iter().map(PathBuf::as_path).collect();
        // A relative path may have been meant from the project's top, where such a script is usually run.
        let bases = [folder, &project];
        for base in &bases[..if found.is_empty() && start.is_relative() { 2 } else { 1 }] {
            let Ok(root) = base.join(&start).canonicalize() else { continue };
            if !root.strip_prefix(&project).is_ok_and(|inside| inside.iter().all(is_visible)) {
                continue;
            }
            let walk = WalkDir::new(&root).max_depth(depth).sort_by_file_name().into_iter();
            let visible = walk.filter_entry(|entry| entry.depth() == 0 || is_visible(entry.file_name()));
            for entry in visible.flatten().take(MAX_SEARCHED) {
                let path: PathBuf = start.join(entry.path().strip_prefix(&root).ok()?).components().collect();
                let is_match = depth == 0 || (entry.depth() > 0 && matcher.matches_path_with(&path, options));
                if is_match && !found.contains(&*path) {
                    return Some(path);
                }
            }
        }
        None
    }
}

/// A hidden file cannot be given to a script, so it is absent for good.
fn is_visible(name: &std::ffi::OsStr) -> bool {
    !name.as_encoded_bytes().starts_with(b".") && name != "__pycache__"
}

struct Seen {
    outside: Arc<Outside>,
    granted: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Lookup {
    Variable { variable: String },
    File { file: String },
    Search { pattern: String, found: Vec<PathBuf> },
}

impl Surroundings for Seen {
    fn variables(&self) -> Vec<(String, String)> {
        let with_value = |name: &String| Some((name.clone(), self.outside.environment.value(name)?.to_owned()));
        self.granted.iter().filter_map(with_value).collect()
    }

    fn check_missing(&self, lookup: &str) -> Result<(), Failure> {
        let Outside { environment, target, relay, .. } = &*self.outside;
        if let Some(relay) = relay {
            return relay(lookup);
        }
        let withheld = match serde_json::from_str(lookup) {
            Ok(Lookup::Variable { variable }) => {
                if environment.value(&variable).is_none() || self.granted.contains(&variable) {
                    return Ok(());
                }
                let grant = grant_option(target, &[("env", Some(&variable))]);
                let message = format!(
                    "it reads the variable {variable}, which it was not granted; if you trust it with that, add {grant}"
                );
                return Err(Failure::new(code::DENIED, message));
            }
            Ok(Lookup::File { file }) => self.outside.withheld(&glob::Pattern::escape(&file), &[]),
            Ok(Lookup::Search { pattern, found }) => self.outside.withheld(&pattern, &found),
            Err(_) => None,
        };
        let Some(path) = withheld else { return Ok(()) };
        let message = format!(
            "it looks for {}, which it was not given; list that under `include` in its `# /// script` block, or add {}",
            excerpt(&path.to_string_lossy(), 200),
            grant_option(target, &[("read", Some("FOLDER"))])
        );
        Err(Failure::new(code::DENIED, message))
    }
}
