//! Folders that are filled once, and named after what went into them.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use scorebox_assets::File;
use sha2::{Digest, Sha256};

use crate::{Error, Options};

/// The part of the user's cache that holds these folders.
pub const CACHE_FOLDER: &str = "toolchain-v1";
/// A complete folder has this file, with its size in it.
const MARKER: &str = ".complete";

/// The digest of a folder's inputs.
#[derive(Clone, Default)]
pub(crate) struct Key(Sha256);

impl Key {
    /// Adds one input.
    pub(crate) fn with(mut self, input: impl AsRef<[u8]>) -> Self {
        self.0.update((input.as_ref().len() as u64).to_le_bytes());
        self.0.update(input);
        self
    }

    /// Adds the names and contents of embedded files.
    pub(crate) fn with_files(self, files: impl Iterator<Item = File>) -> Self {
        files.fold(self, |key, file| key.with(file.path).with(file.bytes))
    }

    pub(crate) fn folder_name(&self, name: &str) -> String {
        format!("{name}-{}", hex::encode(&self.0.clone().finalize()[..16]))
    }
}

/// The absolute path of the cache's folder for `name` and `key`, which `fill` has filled now or in an earlier call.
///
/// Other processes wait for the one that fills it. It is filled in place, as some tools record their own path.
pub(crate) fn folder(
    options: &Options,
    name: &str,
    key: Key,
    fill: impl FnOnce(&Path) -> Result<(), Error>,
) -> Result<PathBuf, Error> {
    let root = std::path::absolute(options.cache_dir.join(CACHE_FOLDER))?;
    let folder = root.join(key.folder_name(name));
    if hold(&folder) {
        return Ok(folder);
    }
    let mut private = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut private, 0o700);
    let named = |cause: io::Error| io::Error::new(cause.kind(), format!("cannot create {}: {cause}", root.display()));
    private.recursive(true).create(&root).map_err(named)?;

    let _filling = lock_for_change(&folder)?;
    if !folder.join(MARKER).exists() {
        if folder.exists() {
            fs_err::remove_dir_all(&folder)?;
        }
        fs_err::create_dir(&folder)?;
        fill(&folder)?;
        fs_err::write(folder.join(MARKER), size_of(&folder).to_string())?;
    }
    hold(&folder);
    Ok(folder)
}

fn lock_for_change(folder: &Path) -> io::Result<fs_err::File> {
    let lock = fs_err::File::create(folder.with_added_extension("lock"))?;
    lock.file().lock()?;
    Ok(lock)
}

/// Whether `folder` is complete. It then counts as used just now, and is not evicted while this process lives.
fn hold(folder: &Path) -> bool {
    static HELD: Mutex<BTreeMap<PathBuf, std::fs::File>> = Mutex::new(BTreeMap::new());
    let path = folder.join(MARKER);
    let Ok(marker) = std::fs::File::open(&path) else { return false };
    // A cache that cannot be locked or written cannot be evicted from either.
    let _ = marker.lock_shared().and_then(|()| marker.set_modified(SystemTime::now()));
    HELD.lock().expect("no thread panicked").insert(folder.to_owned(), marker);
    path.exists()
}

fn size_of(folder: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).filter(|file| file.is_file()).map(|file| file.len()).sum()
}

/// The bytes in one of the cache's folders, and when it was last used.
pub fn folder_use(folder: &Path) -> io::Result<(u64, SystemTime)> {
    let marker = folder.join(MARKER);
    let recorded = fs_err::read_to_string(&marker).ok().and_then(|size| size.parse().ok());
    let used = marker.metadata().or_else(|_| folder.metadata())?.modified()?;
    Ok((recorded.unwrap_or_else(|| size_of(folder)), used))
}

/// Removes one of the cache's folders, unless a process is using or filling it. Returns whether it did.
pub fn evict_folder(folder: &Path) -> io::Result<bool> {
    let filling = fs_err::File::create(folder.with_added_extension("lock"))?;
    let marker = std::fs::File::open(folder.join(MARKER)).ok();
    if filling.file().try_lock().is_err() || marker.as_ref().is_some_and(|marker| marker.try_lock().is_err()) {
        return Ok(false);
    }
    if marker.is_some() {
        fs_err::remove_file(folder.join(MARKER))?;
    }
    drop(marker);
    fs_err::remove_dir_all(folder)?;
    Ok(true)
}
