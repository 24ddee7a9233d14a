use std::path::{Path, PathBuf};

use crate::{Chunks, Error, LOCK, MANIFEST, Manifest, PLUGINS, ROWS, RowKeys, Status, manifest_file, size};

/// The uploader keeps this file, and reads it whole.
const UPLOAD_STATE: &str = "mlflow.json";

/// A run folder, open for reading. Another process may be appending to it.
#[derive(Clone, Debug)]
pub struct Run {
    pub(crate) folder: PathBuf,
    pub(crate) manifest: Manifest,
    /// A live writer has checked it or made it, so it is no stranger's claim.
    pub(crate) is_being_written: bool,
}

impl Run {
    /// Reads the manifest in `folder`.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        if refuse_special_files(folder)? {
            refuse_special_files(&folder.join(PLUGINS))?;
        }
        let mut manifest = Manifest::read(&folder.join(MANIFEST))?;
        if manifest.status == Status::Running && !has_writer(folder) {
            // The writer may have finished since the first read.
            manifest = Manifest::read(&folder.join(MANIFEST))?;
            if manifest.status == Status::Running {
                manifest.status = Status::Interrupted;
            }
        }
        let is_being_written = manifest.status == Status::Running;
        Ok(Self { folder: folder.to_owned(), manifest, is_being_written })
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Its manifest when it was opened.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The run as it would be after `change`, which is not written.
    pub fn with_manifest(&self, change: impl FnOnce(&mut Manifest)) -> Self {
        let mut run = self.clone();
        change(&mut run.manifest);
        run
    }

    /// The file with its rows as JSON Lines.
    pub fn rows_path(&self) -> PathBuf {
        self.folder.join(ROWS)
    }

    /// Whether a setting that decides its scores or its verdict was changed after the manifest was written.
    pub fn has_changed_rules(&self) -> Result<bool, Error> {
        manifest_file::has_changed_rules(&self.folder.join(MANIFEST))
    }

    /// Its chunks of rows.
    pub fn chunks(&self) -> Result<Chunks, Error> {
        Chunks::scan(&self.folder, |_| ())
    }

    /// The identity of each row.
    pub fn row_keys(&self) -> Result<RowKeys, Error> {
        RowKeys::read(&self.folder)
    }

    /// The bytes of the plugin that the manifest records under `digest`.
    pub fn plugin(&self, digest: &str) -> Result<Vec<u8>, Error> {
        let folder = self.folder.join(PLUGINS);
        let mut bytes = Vec::new();
        for part in self.manifest.plugins.get(digest).into_iter().flatten() {
            bytes.append(&mut size::read_file(&folder.join(part))?);
        }
        if scorebox_model::digest(&bytes) != digest {
            return Err(Error::damaged(&folder, "a plugin does not have the digest that the manifest records"));
        }
        Ok(bytes)
    }
}

/// In a folder made elsewhere, a link could lead to the user's other files, and a FIFO or a device might never end.
/// Returns whether `folder` has a folder of plugins.
fn refuse_special_files(folder: &Path) -> Result<bool, Error> {
    let mut has_plugins = false;
    for entry in fs_err::read_dir(folder)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        if !kind.is_file() && !kind.is_dir() {
            return Err(Error::damaged(&entry.path(), "it is a symbolic link or a special file"));
        }
        if entry.file_name().eq_ignore_ascii_case(UPLOAD_STATE) {
            size::check_file(&entry.path(), entry.metadata()?.len())?;
        }
        has_plugins |= kind.is_dir() && entry.file_name().eq_ignore_ascii_case(PLUGINS);
    }
    Ok(has_plugins)
}

fn has_writer(folder: &Path) -> bool {
    let lock = std::fs::File::open(folder.join(LOCK));
    lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock)))
}
