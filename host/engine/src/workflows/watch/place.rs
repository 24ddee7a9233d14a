//! Where a watcher has got to, so that the next one catches up however long none has run.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use scorebox_model::digest;
use scorebox_store::{Store, private};

pub struct Place {
    file: PathBuf,
    /// Every chosen trace that started before this has been scored.
    pub done_before_ms: i64,
    _lock: std::fs::File,
}

impl Place {
    /// That of the watcher with this `identity`, which starts at `first_ms` if it is new.
    pub fn open(store: &Store, identity: &str, first_ms: i64) -> Result<Self> {
        let file = store.subfolder("watch")?.join(&digest(identity.as_bytes())[..16]).with_extension("json");
        let lock = private::creating().append(true).open(file.with_extension("lock"))?.into_file();
        match lock.try_lock() {
            Ok(()) => {}
            Err(std::fs::TryLockError::WouldBlock) => {
                bail!("another `scorebox watch` in this folder follows the same traces with the same scorers")
            }
            Err(std::fs::TryLockError::Error(cause)) => return Err(cause.into()),
        }
        let mut place = Self { file, done_before_ms: i64::MIN, _lock: lock };
        if place.file.exists() {
            let damaged =
                || format!("{} is damaged; delete it, and set --lookback to cover the gap", place.file.display());
            place.done_before_ms = serde_json::from_slice(&fs_err::read(&place.file)?).with_context(damaged)?;
        }
        // A longer lookback than before reaches further back.
        place.move_to(if place.file.exists() { place.done_before_ms.min(first_ms) } else { first_ms })?;
        Ok(place)
    }

    pub fn spending_file(&self) -> PathBuf {
        self.file.with_extension("spent")
    }

    pub fn move_to(&mut self, done_before_ms: i64) -> Result<()> {
        let draft = self.file.with_extension("draft");
        private::write(&draft, done_before_ms.to_string().as_bytes())?;
        fs_err::rename(&draft, &self.file)?;
        self.done_before_ms = done_before_ms;
        Ok(())
    }
}
