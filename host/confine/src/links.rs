//! Shows files in another place without copying them.

use std::io;
use std::path::Path;

use walkdir::WalkDir;

/// A larger folder is linked to as a whole.
const MAX_MIRRORED_FILES: usize = 1000;

/// Makes the file or folder `real` appear at `place`, beside what is there already, and never through a link.
///
/// Folders are made anew and only files are linked to, as a search of a folder does not follow links.
pub fn show_at(place: &Path, real: &Path) -> io::Result<()> {
    if place.is_symlink() || place.is_file() {
        return Ok(());
    }
    let is_folder = real.symlink_metadata()?.is_dir();
    if !place.exists() {
        if !is_folder || WalkDir::new(real).into_iter().nth(MAX_MIRRORED_FILES).is_some() {
            return link(real, place);
        }
        std::fs::create_dir(place)?;
    }
    if is_folder {
        for entry in std::fs::read_dir(real)? {
            let entry = entry?;
            show_at(&place.join(entry.file_name()), &entry.path())?;
        }
    }
    Ok(())
}

#[cfg(unix)]
fn link(real: &Path, place: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(real, place)
}

#[cfg(not(unix))]
fn link(_real: &Path, _place: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
