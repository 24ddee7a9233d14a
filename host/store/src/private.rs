//! Files and folders that only their owner can read, for whatever holds the user's data.
//!
//! On Windows they inherit the access list of the folder above.

use std::io::{self, Write};
use std::path::Path;

use fs_err::OpenOptions;

/// Creates `folder` and those above it that are missing. One that exists keeps its permissions.
pub fn create_dir_all(folder: &Path) -> io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let name_folder = |cause: io::Error| {
        io::Error::new(cause.kind(), format!("failed to create directory `{}`: {cause}", folder.display()))
    };
    builder.recursive(true).create(folder).map_err(name_folder)
}

/// Options that create the file if it is missing.
pub fn creating() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true);
    #[cfg(unix)]
    fs_err::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Creates or overwrites the file at `path`.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    creating().write(true).truncate(true).open(path)?.write_all(bytes)
}
