//! What a run needs again and may not store: its grants, and the originals of what was redacted.
//!
//! Run folders get shared, and so do caches. So each item lies in the user's cache, masked with a one-time pad that
//! lies in the run folder: neither half says anything alone.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use scorebox_model::digest;
use scorebox_store::private;

/// The item that holds the whole manifest.
pub const GRANTS: &str = "grants";
const DIGEST_BYTES: usize = 64;

/// The sealed items of one run.
pub struct Vault {
    records: PathBuf,
    run_id: String,
    run_folder: PathBuf,
}

impl Vault {
    pub fn new(cache_dir: &Path, run_id: &str, run_folder: &Path) -> Self {
        Self { records: cache_dir.join("grants-v1"), run_id: run_id.to_owned(), run_folder: run_folder.to_owned() }
    }

    pub fn of(cache_dir: &Path, run: &scorebox_store::Run) -> Self {
        Self::new(cache_dir, &run.manifest().id, run.folder())
    }

    pub fn seal(&self, item: &str, bytes: &[u8]) -> Result<()> {
        let mut pad = vec![0; bytes.len()];
        getrandom::fill(&mut pad).map_err(|cause| anyhow!("{cause}"))?;
        // Without the digest, whoever holds the folder could rewrite the item by changing the pad.
        let record = [digest(&pad).into_bytes(), masked(bytes, &pad)].concat();
        private::create_dir_all(&self.records)?;
        private::write(&self.record_path(item), &record)?;
        Ok(private::write(&self.pad_path(item), &pad)?)
    }

    /// Nothing, unless both halves are here and belong together.
    pub fn open(&self, item: &str) -> Option<Vec<u8>> {
        let record = fs_err::read(self.record_path(item)).ok()?;
        let (pad_digest, masked_bytes) = record.split_at_checked(DIGEST_BYTES)?;
        let pad_path = self.pad_path(item);
        if fs_err::metadata(&pad_path).ok()?.len() != masked_bytes.len() as u64 {
            return None;
        }
        let pad = fs_err::read(pad_path).ok()?;
        (pad_digest == digest(&pad).as_bytes()).then(|| masked(masked_bytes, &pad))
    }

    /// Removes the cache's half of each item, as the run is about to go.
    pub fn forget(&self) {
        for file in fs_err::read_dir(&self.run_folder).into_iter().flatten().flatten() {
            let name = file.file_name().display().to_string();
            // Only a half that fits the folder's is this run's, whatever id a folder claims.
            if let Some(item) = name.strip_suffix(".pad").filter(|item| self.open(item).is_some()) {
                let _ = fs_err::remove_file(self.record_path(item));
            }
        }
    }

    fn record_path(&self, item: &str) -> PathBuf {
        match item {
            GRANTS => self.records.join(&self.run_id),
            _ => self.records.join(format!("{}.{item}", self.run_id)),
        }
    }

    fn pad_path(&self, item: &str) -> PathBuf {
        self.run_folder.join(format!("{item}.pad"))
    }
}

fn masked(bytes: &[u8], pad: &[u8]) -> Vec<u8> {
    bytes.iter().zip(pad).map(|(byte, pad)| byte ^ pad).collect()
}
