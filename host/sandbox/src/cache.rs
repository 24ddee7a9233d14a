//! Machine code kept between runs. Whoever can write an entry can run code as the user, so entries must be private.

use std::fs::{DirBuilder, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use wasmtime::Engine;
use wasmtime::component::Component;

pub(crate) struct Cache {
    folder: PathBuf,
    /// Stands for the wasmtime version, its settings and the processor.
    flavour: u64,
}

impl Cache {
    pub fn new(root: &Path, engine: &Engine) -> Self {
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Self { folder: root.join("compiled-v1"), flavour: hasher.finish() }
    }

    /// The entry for `digest`, if there is one that nobody else could have written.
    pub fn find(&self, digest: &str) -> Option<PathBuf> {
        let path = self.path(digest);
        (is_private(&self.folder) && is_private(&path)).then_some(path)
    }

    /// Maps the entry for `digest`. A damaged one counts as absent.
    #[expect(unsafe_code, reason = "loading machine code cannot be safe by itself")]
    pub fn get(&self, engine: &Engine, digest: &str) -> Option<Component> {
        let path = self.find(digest)?;
        // SAFETY: only this user can have written the file, and `put` replaces entries but never alters one.
        unsafe { Component::deserialize_file(engine, path) }.ok()
    }

    /// Stores an entry whole or not at all, so that racing processes and a crash do no harm.
    pub fn put(&self, digest: &str, code: &[u8]) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(code)?;
        file.as_file().sync_data()?;
        file.persist(self.path(digest))?;
        Ok(())
    }

    fn path(&self, digest: &str) -> PathBuf {
        self.folder.join(format!("{digest}-{:016x}.cwasm", self.flavour))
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
