//! Leave for an unfinished run to read on in its dataset. A folder from elsewhere could name any of the user's files.

use std::path::{Path, PathBuf};

use scorebox_model::digest;
use scorebox_store::{Manifest, private};

/// An empty file in the user's cache, named after the run and its dataset, for as long as the run lacks rows.
pub struct DatasetPermit(PathBuf);

impl DatasetPermit {
    pub fn of(cache_dir: &Path, manifest: &Manifest) -> Self {
        let name = digest(format!("{} {}", manifest.id, manifest.dataset.source).as_bytes());
        Self(cache_dir.join("reading-v1").join(name))
    }

    /// If the cache cannot be written, `resume` asks for `--trust`.
    pub fn issue(&self) {
        if let Some(folder) = self.0.parent() {
            let _ = private::create_dir_all(folder);
        }
        let _ = fs_err::write(&self.0, "");
    }

    pub fn is_issued(&self) -> bool {
        self.0.exists()
    }

    pub fn withdraw(&self) {
        let _ = fs_err::remove_file(&self.0);
    }
}
