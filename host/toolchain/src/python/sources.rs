//! Chooses the author's files that go into a plugin. The entry file may be a stranger's, so it gets only the Python
//! modules that it imports and visible data files, all from its own folder or package.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use super::archive::{Archive, guest_path};
use super::imports::{Import, scan};
use crate::Error;

/// The files of one plugin. Paths are absolute, and their folders hold no symbolic links.
pub(super) struct Sources {
    entry: PathBuf,
    /// The entry file's folder.
    folder: PathBuf,
    /// The outermost package around the entry file, or else its folder.
    package: PathBuf,
    /// Whether a module reaches for that package, by its name or by leading dots.
    uses_package: bool,
    files: BTreeSet<PathBuf>,
    /// The text of the entry file.
    pub(super) text: String,
    /// The top-level names that are imported and not found here.
    pub(super) foreign: BTreeSet<String>,
}

impl Sources {
    /// Follows the imports of `source`.
    pub(super) fn collect(source: &Path) -> Result<Self, Error> {
        let entry = fs_err::canonicalize(source)?;
        let folder = entry.parent().unwrap_or(&entry).to_owned();
        let packages = folder.ancestors().take_while(|folder| folder.join("__init__.py").is_file());
        let mut sources = Self {
            package: packages.last().unwrap_or(&folder).to_owned(),
            uses_package: false,
            files: BTreeSet::from([entry.clone()]),
            text: read_text(&entry)?,
            foreign: BTreeSet::new(),
            entry: entry.clone(),
            folder,
        };
        let mut pending = vec![entry];
        while let Some(file) = pending.pop() {
            for import in scan(&read_text(&file)?) {
                for module in sources.resolve(&import, &file) {
                    sources.check_inside(&module, &sources.package)?;
                    pending.extend(sources.files.insert(module.clone()).then_some(module));
                }
            }
        }
        Ok(sources)
    }

    /// The files that `import` runs when `importer` says it.
    fn resolve(&mut self, import: &Import, importer: &Path) -> Vec<PathBuf> {
        let mut names: Vec<&str> = import.module.split('.').filter(|name| !name.is_empty()).collect();
        let base = if import.level > 0 {
            importer.ancestors().nth(import.level).filter(|base| base.starts_with(&self.package))
        } else if !modules_along(&self.folder, &names).is_empty() {
            Some(self.folder.as_path())
        } else if self.is_in_package(&names) {
            names.remove(0);
            Some(self.package.as_path())
        } else {
            self.foreign.extend(names.first().map(ToString::to_string));
            None
        };
        let Some(base) = base else { return Vec::new() };
        let mut modules = modules_along(base, &names);
        let is_sibling = import.level == 0 && names.len() == import.module.split('.').count();
        if !is_sibling {
            modules.extend(Some(base.join("__init__.py")).filter(|file| file.is_file()));
            if self.folder.starts_with(base) {
                self.uses_package = true;
                let enclosing = self.folder.ancestors().take_while(|folder| folder.starts_with(&self.package));
                modules.extend(enclosing.map(|folder| folder.join("__init__.py")).filter(|file| file.is_file()));
            }
        }
        modules
    }

    /// Whether a dotted name starts with the enclosing package, and not with a module that shares the folder's name.
    fn is_in_package(&self, names: &[&str]) -> bool {
        names.first().is_some_and(|name| self.package.ends_with(name))
            && (self.package.join("__init__.py").is_file() || !modules_along(&self.package, &names[1..]).is_empty())
    }

    /// Adds a file or folder that the entry file names.
    pub(super) fn include_declared(&mut self, relative: &Path) -> Result<(), Error> {
        let is_plain = relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if !is_plain || is_hidden(relative) || relative.file_name().is_none() {
            return Err(Error::Source(format!(
                "{} includes {}; it may include only named files and folders below its own folder, and no hidden ones",
                self.entry.display(),
                relative.display()
            )));
        }
        let path = self.folder.join(relative);
        self.check_inside(&path, &self.folder)?;
        self.add_tree(&path)
    }

    /// Adds a file or folder that the user names.
    pub(super) fn include(&mut self, path: &Path) -> Result<(), Error> {
        let real = fs_err::canonicalize(path)?;
        if !real.starts_with(&self.folder) {
            return Err(Error::Source(format!(
                "{} is not below the folder of {}; move it there, or grant its folder with `allow`",
                path.display(),
                self.entry.display()
            )));
        }
        self.add_tree(&real)
    }

    fn add_tree(&mut self, root: &Path) -> Result<(), Error> {
        let wanted = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !(is_hidden(entry.file_name().as_ref()) || entry.file_name() == "__pycache__")
        };
        for entry in WalkDir::new(root).into_iter().filter_entry(wanted) {
            let entry = entry.map_err(std::io::Error::from)?;
            if entry.path_is_symlink() {
                self.check_inside(entry.path(), &self.folder)?;
            }
            if entry.path().is_file() {
                self.files.insert(entry.path().components().collect());
            }
        }
        Ok(())
    }

    /// Refuses a symbolic link that leads out of `limit`, or to a hidden file.
    pub(super) fn check_inside(&self, path: &Path, limit: &Path) -> Result<(), Error> {
        if fs_err::canonicalize(path)?.strip_prefix(limit).is_ok_and(|inside| !is_hidden(inside)) {
            return Ok(());
        }
        Err(Error::Source(format!(
            "{} is a link to a hidden file or to a place outside {}; copy the file instead",
            path.display(),
            limit.display()
        )))
    }

    /// The entry file's folder.
    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// The files, the entry first.
    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.entry).chain(self.files.iter().filter(|file| **file != self.entry))
    }

    /// Folder names enter only where imports need them, so a moved file keeps its digest.
    pub(super) fn archive(&self) -> Result<Archive, Error> {
        let root = self.package.parent().filter(|_| self.uses_package).unwrap_or(&self.folder);
        let mut archive = Archive::default();
        for file in self.files() {
            let relative = file.strip_prefix(root).expect("every file is below the root");
            archive.add_file(&guest_path("/plugin", relative), file)?;
        }
        Ok(archive)
    }
}

/// For `a.b`, the files of `a` and of `a.b` below `base`, as far as they exist.
fn modules_along(base: &Path, names: &[&str]) -> Vec<PathBuf> {
    let mut path = base.to_owned();
    let candidates = names.iter().flat_map(|name| {
        path.push(name);
        [path.join("__init__.py"), path.with_extension("py")]
    });
    candidates.filter(|file| file.is_file()).collect()
}

fn is_hidden(path: &Path) -> bool {
    path.components().any(|part| matches!(part, Component::Normal(name) if name.as_encoded_bytes().starts_with(b".")))
}

/// A module may declare another encoding, which leaves its imports readable.
fn read_text(file: &Path) -> Result<String, Error> {
    Ok(String::from_utf8_lossy(&fs_err::read(file)?).into_owned())
}
