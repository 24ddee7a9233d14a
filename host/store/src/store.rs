mod baseline;
mod matrix;
mod refusal;
mod removal;

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use scorebox_model::digest;
use scorebox_model::spelled;
use scorebox_model::text::did_you_mean;

use crate::{Error, MANIFEST, Manifest, PLUGINS, RUNS, Run, Writer, private, size};

/// Whether `path` is a plain file with exactly `bytes` in it.
fn holds(path: &Path, bytes: &[u8]) -> bool {
    let is_plain = path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() == bytes.len() as u64);
    is_plain && size::read_file(path).is_ok_and(|stored| stored == bytes)
}

/// The folder that holds runs: `.scorebox`, or `SCOREBOX_DIR`.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    /// The store at `root`, which is created with the first run.
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    /// Starts a run. `plugins` has, for each plugin's digest, its bytes in one or more parts, so that a part
    /// that plugins share is kept once.
    pub fn create(&self, manifest: Manifest, plugins: &[(&str, Vec<&[u8]>)]) -> Result<Writer, Error> {
        self.create_with(manifest, plugins, |_| ())
    }

    /// The same, but `prepare` may add files to the folder before it counts as a run.
    pub fn create_with(
        &self,
        mut manifest: Manifest,
        plugins: &[(&str, Vec<&[u8]>)],
        prepare: impl FnOnce(&Path),
    ) -> Result<Writer, Error> {
        let folder = self.subfolder(RUNS)?.join(&manifest.id);
        if folder.exists() {
            return Err(Error::InUse(manifest.id));
        }
        private::create_dir_all(&folder)?;
        for (plugin, parts) in plugins {
            let kept = parts.iter().map(|part| {
                let name = if parts.len() == 1 { (*plugin).to_owned() } else { digest(part) };
                self.keep_plugin_part(&folder, &name, part).map(|()| name)
            });
            manifest.plugins.insert((*plugin).to_owned(), kept.collect::<Result<_, _>>()?);
        }
        prepare(&folder);
        Writer::create(&folder, manifest)
    }

    /// Starts a copy of a run from elsewhere, such as MLflow, in place of any earlier copy. It is not listed.
    pub fn create_imported(&self, manifest: Manifest) -> Result<Writer, Error> {
        let folder = self.subfolder("imported")?.join(&manifest.id);
        if folder.exists() {
            fs_err::remove_dir_all(&folder)?;
        }
        private::create_dir_all(&folder)?;
        Writer::create(&folder, manifest)
    }

    /// A folder of the store, created if need be. Only the user can read it.
    pub fn subfolder(&self, name: &str) -> Result<PathBuf, Error> {
        let is_new = !self.root.exists();
        let folder = self.root.join(name);
        private::create_dir_all(&folder)?;
        if is_new {
            // Runs hold the user's data, which should not be committed by accident.
            fs_err::write(self.root.join(".gitignore"), "*\n")?;
        }
        Ok(folder)
    }

    /// Hard links make each run folder self-contained while the bytes are on disk once.
    fn keep_plugin_part(&self, run_folder: &Path, name: &str, bytes: &[u8]) -> Result<(), Error> {
        let shelf = self.subfolder(PLUGINS)?;
        let shared = shelf.join(name);
        // A new file takes the place of a damaged one, as writing through a link could reach any of the user's files.
        if !holds(&shared, bytes) {
            let mut draft = tempfile::NamedTempFile::new_in(&shelf)?;
            draft.write_all(bytes)?;
            draft.persist(&shared).map_err(std::io::Error::from)?;
        }
        let own = run_folder.join(PLUGINS).join(name);
        private::create_dir_all(&run_folder.join(PLUGINS))?;
        if !own.exists() && fs_err::hard_link(&shared, &own).is_err() {
            private::write(&own, bytes)?;
        }
        Ok(())
    }

    /// Every run, newest first, and why any others could not be opened.
    pub fn list(&self) -> Result<(Vec<Run>, Vec<Error>), Error> {
        Self::list_in(&self.root.join(RUNS))
    }

    fn list_in(parent: &Path) -> Result<(Vec<Run>, Vec<Error>), Error> {
        let (mut runs, mut unreadable) = (Vec::new(), Vec::new());
        let entries = match fs_err::read_dir(parent) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok((runs, unreadable)),
            entries => entries?,
        };
        for entry in entries {
            let folder = entry?.path();
            if folder.join(MANIFEST).exists() {
                match Run::open(&folder) {
                    Ok(run) => runs.push(run),
                    Err(error) => unreadable.push(error),
                }
            }
        }
        runs.sort_by_key(|run| std::cmp::Reverse(run.manifest.started_ms));
        Ok((runs, unreadable))
    }

    /// The run that `reference` names: `latest`, an id, a folder, a name, or the start of an id.
    /// `latest` and a name mean the newest such run, even one that failed or was refused.
    pub fn find(&self, reference: &str) -> Result<Run, Error> {
        let folders = [self.root.join(RUNS).join(reference), PathBuf::from(reference)];
        if let Some(folder) = folders.iter().find(|folder| folder.join(MANIFEST).is_file()) {
            return Run::open(folder);
        }
        let runs = self.attempts()?;
        let is_named = |run: &&Run| reference == "latest" || run.manifest.name.as_deref() == Some(reference);
        if let Some(run) = runs.iter().find(is_named) {
            return Ok(run.clone());
        }
        let place = self.root.display();
        let prefixed: Vec<&Run> = runs.iter().filter(|run| run.manifest.id.starts_with(reference)).collect();
        Err(Error::NotFound(match prefixed[..] {
            [run] => return Ok(run.clone()),
            [] if reference == "latest" => format!(
                "{place} has no runs yet; make one with `{how}`",
                how = spelled!("scorebox run", "scorebox.evaluate(…)")
            ),
            [] if runs.iter().flat_map(|run| &run.manifest.matrix).any(|its| its.is_called(reference)) => {
                format!(
                    "`{reference}` is a matrix, and this takes one run; `{ranking}` gives their ids",
                    ranking = spelled!("scorebox compare {reference}", "scorebox.compare(\"{reference}\")")
                )
            }
            [] => {
                let hint = did_you_mean(reference, runs.iter().filter_map(|run| run.manifest.name.as_deref()));
                format!(
                    "{place} has no run `{reference}`{listing}{hint}",
                    listing = spelled!(" (`scorebox runs` lists them)", "")
                )
            }
            _ => format!("{} runs in {place} start with `{reference}`; type more of the id", prefixed.len()),
        }))
    }
}
