//! Private copies of SQLite files. A child is shown a folder that holds nothing else.

use std::io::{Read, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use scorebox_model::text::excerpt;
use scorebox_model::{Failure, code};
use tempfile::TempDir;

use crate::backend::services::Services;
use crate::monitor::lock;

const FOLDER: &str = "/data";
const FILE: &str = "database.sqlite";
const SIGNATURE: &[u8] = b"SQLite format 3\0";
/// The two bytes of the header that ask for a write-ahead log, which the sandbox's SQLite lacks.
const JOURNAL_MODE: usize = 18;

/// The name and the real path of a folder with a copy of `path`, which must lie in one of the granted `folders`.
pub fn copy(
    services: &Services,
    folders: &IndexMap<String, PathBuf>,
    path: &str,
) -> Result<(String, PathBuf), Failure> {
    let failure = |code, cause: anyhow::Error| {
        Failure::new(code, format!("cannot open the database {}: {cause:#}", excerpt(path, 200)))
    };
    let (folder, name) = locate(folders, path).map_err(|cause| failure(code::DENIED, cause))?;
    let folder = copy_once(services, folder, &name).map_err(|cause| failure(code::SCORER_ERROR, cause))?;
    Ok((FOLDER.to_owned(), folder))
}

/// The granted folder that holds `path`, and the way down from there.
fn locate<'f>(folders: &'f IndexMap<String, PathBuf>, path: &str) -> Result<(&'f Path, PathBuf)> {
    let plain = |path: &str| PathBuf::from_iter(Path::new(path).components().filter(|part| *part != Component::CurDir));
    let within = folders.iter().find_map(|(name, real)| {
        let below = plain(path).strip_prefix(plain(name)).ok()?.to_owned();
        below.components().all(|part| matches!(part, Component::Normal(_))).then_some((real.as_path(), below))
    });
    within.context("it is outside the folders that the scorer may read")
}

fn copy_once(services: &Services, folder: &Path, name: &Path) -> Result<PathBuf> {
    let original = folder.join(name).canonicalize()?;
    ensure!(original.starts_with(folder), "it is a link that leads out of its folder; name the file itself");
    let mut copies = lock(&services.databases);
    if !copies.contains_key(&original) {
        copies.insert(original.clone(), private_copy(&original)?);
    }
    Ok(copies[&original].path().to_owned())
}

fn private_copy(original: &Path) -> Result<TempDir> {
    ensure!(original.is_file(), "it is not a file");
    let mut log = original.as_os_str().to_owned();
    log.push("-wal");
    ensure!(
        !Path::new(&log).metadata().is_ok_and(|log| log.len() > 0),
        "its latest changes are still in its `-wal` file; close the program that has it open, or run \
         `PRAGMA wal_checkpoint(TRUNCATE)` on it"
    );
    let mut source = std::fs::File::open(original)?;
    let mut header = [0; JOURNAL_MODE + 2];
    ensure!(source.read_exact(&mut header).is_ok() && header.starts_with(SIGNATURE), "it is not a SQLite file");
    header[JOURNAL_MODE..].fill(1);

    let mut private = tempfile::Builder::new();
    #[cfg(unix)]
    private.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = private.prefix("scorebox-").tempdir()?;
    let mut copy = std::fs::File::create(folder.path().join(FILE))?;
    copy.write_all(&header)?;
    std::io::copy(&mut source, &mut copy)?;
    Ok(folder)
}
