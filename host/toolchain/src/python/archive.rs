//! The payload's format, which `scorebox_runtime/archive.py` reads. Archives can be joined end to end.

use std::path::Path;

use crate::Error;

/// Every instance gets a copy of the payload, and the sandbox limits the size of a plugin.
const MAX_BYTES: u64 = 32 << 20;

/// For each file, the lengths of its path and its contents, and then both.
#[derive(Default)]
pub(super) struct Archive(Vec<u8>);

impl Archive {
    /// An archive that was written earlier.
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        Ok(Self(fs_err::read(path)?))
    }

    /// Adds a file, which the guest sees at `path`.
    pub(super) fn add(&mut self, path: &str, contents: &[u8]) {
        self.0.extend((path.len() as u32).to_le_bytes());
        self.0.extend((contents.len() as u32).to_le_bytes());
        self.0.extend(path.as_bytes());
        self.0.extend(contents);
    }

    /// Adds the host's `file`.
    pub(super) fn add_file(&mut self, path: &str, file: &Path) -> Result<(), Error> {
        self.check_room(fs_err::metadata(file)?.len(), &file.display().to_string())?;
        self.add(path, &fs_err::read(file)?);
        Ok(())
    }

    /// Adds the files of an archive of dependencies.
    pub(super) fn append(&mut self, dependencies: Self) -> Result<(), Error> {
        self.check_room(dependencies.0.len() as u64, "its dependencies")?;
        self.0.extend(dependencies.0);
        Ok(())
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.0
    }

    fn check_room(&self, size: u64, what: &str) -> Result<(), Error> {
        if self.0.len() as u64 + size > MAX_BYTES {
            return Err(Error::Source(format!(
                "with {what}, the Python plugin holds more than {} MiB; drop a dependency, or grant large data as a \
                 folder with `allow`",
                MAX_BYTES >> 20
            )));
        }
        Ok(())
    }
}

/// A relative path as the guest spells it below `root`.
pub(super) fn guest_path(root: &str, relative: &Path) -> String {
    relative.iter().fold(root.to_owned(), |path, name| format!("{path}/{}", name.to_string_lossy()))
}
