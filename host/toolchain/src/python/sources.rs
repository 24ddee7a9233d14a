//! Chooses the author's files that go into a plugin. The entry file may be a stranger's, so it gets only the Python
//! modules of its project that it imports, and visible data files from its own folder.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use super::imports::{Import, scan};
use super::project::{Pyproject, is_marked, member_roots, project_of};
use super::script::{ROOT, Settings};
use crate::Error;
use crate::archive::{Archive, guest_path};

/// The files of one plugin. Paths are absolute, and their folders hold no symbolic links.
pub(super) struct Sources {
    entry: PathBuf,
    /// The entry file's folder.
    folder: PathBuf,
    /// The outermost package around the entry file, or else its folder.
    package: PathBuf,
    /// Whether a module reaches for that package, by its name or by leading dots.
    uses_package: bool,
    project: Option<PathBuf>,
    /// The folders of the project, beside `folder`, from which a module is imported.
    roots: BTreeSet<PathBuf>,
    /// Where the smaller projects within it have their packages.
    member_roots: Vec<PathBuf>,
    files: BTreeSet<PathBuf>,
    /// The text of the entry file.
    pub(super) text: String,
    /// The dotted names that are imported and not found here, in the order of their first use.
    foreign: Vec<String>,
    /// Whether a module may change how a package behaves before it imports it.
    prepares_imports: bool,
}

impl Sources {
    /// Follows the imports of `source`.
    pub(super) fn collect(source: &Path) -> Result<Self, Error> {
        let entry = fs_err::canonicalize(source)?;
        let folder = entry.parent().unwrap_or(&entry).to_owned();
        let packages = folder.ancestors().take_while(|folder| folder.join("__init__.py").is_file());
        let project = project_of(&folder);
        let mut sources = Self {
            package: packages.last().unwrap_or(&folder).to_owned(),
            uses_package: false,
            member_roots: project.as_deref().map(member_roots).unwrap_or_default(),
            project,
            roots: BTreeSet::new(),
            files: BTreeSet::from([entry.clone()]),
            text: read_text(&entry)?,
            foreign: Vec::new(),
            prepares_imports: false,
            entry: entry.clone(),
            folder,
        };
        let mut pending = vec![entry];
        while let Some(file) = pending.pop() {
            let text = read_text(&file)?;
            sources.prepares_imports |=
                ["environ[", "environ.set", "sys.modules"].iter().any(|use_| text.contains(use_));
            for import in scan(&text) {
                let Some((modules, limit)) = sources.resolve(&import, &file) else { continue };
                for module in modules {
                    sources.check_inside(&module, &limit)?;
                    pending.extend(sources.files.insert(module.clone()).then_some(module));
                }
            }
        }
        Ok(sources)
    }

    /// The files that `import` runs when `importer` says it, and the folder that no link among them may leave.
    fn resolve(&mut self, import: &Import, importer: &Path) -> Option<(Vec<PathBuf>, PathBuf)> {
        let names: Vec<&str> = import.module.split('.').filter(|name| !name.is_empty()).collect();
        if import.level > 0 {
            let base = importer.ancestors().nth(import.level)?;
            let is_in_project = self.project.as_ref().is_some_and(|top| base.starts_with(top) && base != top);
            if is_in_project && self.package.starts_with(base) {
                self.package = base.to_owned();
            }
            return (is_in_project || base.starts_with(&self.package)).then(|| self.in_package(base, &names));
        }
        let siblings = modules_along(&self.folder, &names);
        if !siblings.is_empty() {
            return Some((siblings, self.package.clone()));
        }
        if self.is_in_package(&names) {
            return Some(self.in_package(&self.package.clone(), &names[1..]));
        }
        let in_project = self.import_roots().into_iter().find(|root| self.offers(root, &names));
        let is_packaged =
            |root: &&PathBuf| names.first().is_some_and(|first| root.join(first).join("__init__.py").is_file());
        let Some(root) = in_project.or_else(|| self.member_roots.iter().find(is_packaged).cloned()) else {
            if !self.foreign.contains(&import.module) {
                self.foreign.push(import.module.clone());
            }
            return None;
        };
        self.roots.insert(root.clone());
        Some((modules_along(&root, &names), root))
    }

    /// The same for `names` in the package at `base`.
    fn in_package(&mut self, base: &Path, names: &[&str]) -> (Vec<PathBuf>, PathBuf) {
        let mut modules = modules_along(base, names);
        modules.extend(Some(base.join("__init__.py")).filter(|file| file.is_file()));
        if self.folder.starts_with(base) {
            self.uses_package = true;
            let enclosing = self.folder.ancestors().take_while(|folder| folder.starts_with(&self.package));
            modules.extend(enclosing.map(|folder| folder.join("__init__.py")).filter(|file| file.is_file()));
        }
        (modules, if base.starts_with(&self.package) { self.package.clone() } else { base.to_owned() })
    }

    /// Where Python finds the project's packages when it is installed, or run from its top folder.
    fn import_roots(&self) -> Vec<PathBuf> {
        let Some(top) = &self.project else { return Vec::new() };
        let around = self.folder.ancestors().take_while(|folder| folder.starts_with(top));
        let mut roots = Vec::new();
        for folder in around.filter(|folder| folder == top || folder.ends_with("src") || self.text.contains("sys.path"))
        {
            roots.extend([folder.to_owned(), folder.join("src")]);
        }
        roots
    }

    /// A folder that is not marked as a project may be any at all, so its loose modules stay out of reach.
    fn offers(&self, root: &Path, names: &[&str]) -> bool {
        let Some(first) = names.first() else { return false };
        let is_package = root.join(first).join("__init__.py").is_file() || *first == "src" || root.ends_with("src");
        let is_open = is_package || self.project.as_deref().is_some_and(is_marked);
        is_open && !root.is_symlink() && !modules_along(root, names).is_empty()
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

    pub(super) fn project(&self) -> Option<&Path> {
        self.project.as_deref()
    }

    /// The top-level names that are imported and not found here.
    pub(super) fn foreign_packages(&self) -> impl Iterator<Item = &str> {
        self.foreign.iter().filter_map(|module| module.split('.').next())
    }

    pub(super) fn imports(&self, package: &str) -> bool {
        self.foreign_packages().any(|name| name == package)
    }

    /// The modules that may be imported ahead of the author's code.
    pub(super) fn imports_to_warm(&self) -> Vec<&str> {
        if self.prepares_imports { Vec::new() } else { self.foreign.iter().map(String::as_str).collect() }
    }

    /// Adds the files, and says how they are laid out. Folder names enter only where imports need them, so a moved
    /// file keeps its digest.
    pub(super) fn add_to(&self, archive: &mut Archive) -> Result<Settings, Error> {
        let above_package = self.package.parent().filter(|_| self.uses_package);
        let roots: BTreeSet<&Path> = self.roots.iter().map(PathBuf::as_path).chain(above_package).collect();
        let holds_all = |top: &&Path| {
            roots.iter().all(|root| root.starts_with(top)) && self.files.iter().all(|file| file.starts_with(top))
        };
        let top = self.folder.ancestors().find(holds_all).unwrap_or(&self.folder);
        let relative = |path: &Path, base: &Path| {
            let below = path.strip_prefix(base).expect("it is below that folder");
            guest_path("", below).trim_start_matches('/').to_owned()
        };
        for file in self.files() {
            archive.add_file(&format!("{ROOT}/{}", relative(file, top)), file)?;
        }
        if let Some((folder_name, metadata)) = self.own_metadata() {
            let path = self.folder.join(folder_name).join("METADATA");
            archive.add(&format!("{ROOT}/{}", relative(&path, top)), metadata.as_bytes());
        }
        let beside = self.files.iter().filter(|file| file.starts_with(&self.folder) && **file != self.entry);
        let sibling = |file: &PathBuf| {
            Some(relative(file, &self.folder).strip_suffix(".py")?.trim_end_matches("/__init__").to_owned())
        };
        Ok(Settings {
            entry: relative(&self.entry, top),
            package: above_package.map(|root| relative(&self.folder, root).replace('/', ".")).unwrap_or_default(),
            roots: roots.iter().map(|root| relative(root, top)).collect(),
            siblings: beside.filter_map(sibling).collect(),
            ..Settings::default()
        })
    }

    /// The folder and the file that installing the project would make, for a package that asks for its own version.
    fn own_metadata(&self) -> Option<(String, String)> {
        self.foreign.iter().find(|module| module.starts_with("importlib.metadata"))?;
        let Pyproject { name, version, .. } = Pyproject::read(self.project.as_ref()?);
        let name = name?;
        let version = version.unwrap_or_else(|| "0+unknown".into());
        let folder_name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_").to_lowercase();
        Some((
            format!("{folder_name}-0.dist-info"),
            format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"),
        ))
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
