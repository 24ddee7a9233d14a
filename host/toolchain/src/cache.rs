//! Folders that are filled once, and named after what went into them.

use std::io;
use std::path::{Path, PathBuf};

use scorebox_assets::File;
use sha2::{Digest, Sha256};

use crate::{Error, Options};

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
    let root = std::path::absolute(options.cache_dir.join("toolchain-v1"))?;
    let folder = root.join(format!("{name}-{}", hex::encode(&key.0.finalize()[..16])));
    let marker = folder.join(".complete");
    if marker.exists() {
        return Ok(folder);
    }
    let mut private = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut private, 0o700);
    let named = |cause: io::Error| io::Error::new(cause.kind(), format!("cannot create {}: {cause}", root.display()));
    private.recursive(true).create(&root).map_err(named)?;

    let lock = fs_err::File::create(folder.with_added_extension("lock"))?;
    lock.file().lock()?;
    if !marker.exists() {
        if folder.exists() {
            fs_err::remove_dir_all(&folder)?;
        }
        fs_err::create_dir(&folder)?;
        fill(&folder)?;
        fs_err::write(marker, "")?;
    }
    Ok(folder)
}
