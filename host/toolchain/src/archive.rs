//! The format of a Python payload, which `scorebox_runtime/archive.py` reads, and of what a release carries. Archives can
//! be joined end to end.

use std::path::Path;

use crate::Error;

/// What the limit on a plugin's size leaves beside the runtime.
const MAX_BYTES: u64 = 96 << 20;
/// Holds a JSON object. Where there are several, they are joined.
pub(crate) const SETTINGS: &str = "/settings.json";

/// For each file, the lengths of its path and its contents, and then both.
#[derive(Default)]
pub(crate) struct Archive(pub(crate) Vec<u8>);

impl Archive {
    /// An archive that was written earlier.
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        Ok(Self(fs_err::read(path)?))
    }

    /// Adds a file, which the guest sees at `path`.
    pub(crate) fn add(&mut self, path: &str, contents: &[u8]) {
        self.0.extend((path.len() as u32).to_le_bytes());
        self.0.extend((contents.len() as u32).to_le_bytes());
        self.0.extend(path.as_bytes());
        self.0.extend(contents);
    }

    /// Adds the host's `file`.
    pub(crate) fn add_file(&mut self, path: &str, file: &Path) -> Result<(), Error> {
        if fs_err::metadata(file)?.len() > self.room() {
            return Err(Error::Source(format!(
                "with {}, the Python plugin holds more than {} MiB; grant large data as a folder with `allow`",
                file.display(),
                MAX_BYTES >> 20
            )));
        }
        self.add(path, &fs_err::read(file)?);
        Ok(())
    }

    pub(crate) fn add_settings(&mut self, settings: &impl serde::Serialize) {
        self.add(SETTINGS, &serde_json::to_vec(settings).expect("settings have a JSON form"));
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// How many more bytes a plugin with this archive can hold.
    pub(crate) fn room(&self) -> u64 {
        MAX_BYTES.saturating_sub(self.0.len() as u64)
    }
}

/// The paths and contents in `bytes`, as far as they are whole.
pub(crate) fn files_in(mut bytes: &[u8]) -> impl Iterator<Item = (&str, &[u8])> {
    std::iter::from_fn(move || {
        let (path_length, rest) = bytes.split_first_chunk()?;
        let (size, rest) = rest.split_first_chunk()?;
        let (path, rest) = rest.split_at_checked(u32::from_le_bytes(*path_length) as usize)?;
        let (contents, rest) = rest.split_at_checked(u32::from_le_bytes(*size) as usize)?;
        bytes = rest;
        Some((str::from_utf8(path).ok()?, contents))
    })
}

/// A relative path as the guest spells it below `root`.
pub(crate) fn guest_path(root: &str, relative: &Path) -> String {
    relative.iter().fold(root.to_owned(), |path, name| format!("{path}/{}", name.to_string_lossy()))
}
