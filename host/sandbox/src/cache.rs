//! Machine code kept between runs. Whoever can write an entry can run code as the user, so entries must be private.

use std::fs::{DirBuilder, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use wasmtime::Engine;
use wasmtime::component::Component;

/// The part of the user's cache that holds machine code.
pub const CACHE_FOLDER: &str = "compiled-v1";

/// The place of one component's code.
#[derive(Debug, PartialEq)]
pub(crate) struct CacheEntry {
    folder: PathBuf,
    path: PathBuf,
}

impl CacheEntry {
    pub fn new(cache_dir: &Path, engine: &Engine, digest: &str) -> Self {
        // This covers the wasmtime version, its settings and the processor.
        let mut flavour = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut flavour);
        let folder = cache_dir.join(CACHE_FOLDER);
        Self { path: folder.join(format!("{digest}-{:016x}.cwasm", flavour.finish())), folder }
    }

    /// Whether there is a file that nobody else could have written.
    pub fn exists(&self) -> bool {
        is_private(&self.folder) && is_private(&self.path)
    }

    /// Maps the code. A damaged file counts as absent.
    #[expect(unsafe_code, reason = "loading machine code cannot be safe by itself")]
    pub fn get(&self, engine: &Engine) -> Option<Component> {
        if !self.exists() {
            return None;
        }
        // Eviction goes by this time. A cache that cannot be written is not evicted from.
        let _ = File::open(&self.path).and_then(|file| file.set_modified(SystemTime::now()));
        // SAFETY: only this user can have written the file, and `put` replaces it but never alters it.
        unsafe { Component::deserialize_file(engine, &self.path) }.ok()
    }

    /// Stores the code whole or not at all, so that racing processes and a crash do no harm.
    pub fn put(&self, code: &[u8]) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(code)?;
        file.as_file().sync_data()?;
        file.persist(&self.path)?;
        Ok(())
    }
}

fn is_private(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| !metadata.is_symlink() && !others_may_write(&metadata))
}

#[cfg(unix)]
fn others_may_write(metadata: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;

    // Root counts as the user, so that a container image can ship a warm cache.
    ![0, rustix::process::geteuid().as_raw()].contains(&metadata.uid()) || metadata.mode() & 0o022 != 0
}

/// On Windows the cache inherits the access list of the user's profile.
#[cfg(not(unix))]
fn others_may_write(_: &Metadata) -> bool {
    false
}
