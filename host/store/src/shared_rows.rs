//! Runs of the same rows share one `rows.jsonl`, through hard links. Each folder stays whole, and the rows go with the
//! last run that has them.

use std::io;
use std::path::Path;

use crate::{Error, ROWS_INDEX, RUNS, Run, private};

/// A smaller file costs less than the risk that one edit damages many runs.
const LEAST_SHARED_BYTES: u64 = 64 << 10;

/// Replaces the rows of `run`, which are complete, with those of the store's last run that has the same.
pub fn with_earlier_run(run: &Run) -> Result<(), Error> {
    let runs = run.folder().parent().filter(|parent| parent.ends_with(RUNS));
    let (Some(runs), Some(digest)) = (runs, &run.manifest().dataset.digest) else { return Ok(()) };
    if !is_worth_sharing(run)? {
        return Ok(());
    }
    let index = runs.with_file_name(ROWS_INDEX);
    let earlier_id = fs_err::read_to_string(index.join(digest));
    private::create_dir_all(&index)?;
    private::write(&index.join(digest), run.manifest().id.as_bytes())?;

    let earlier = Run::open(&runs.join(earlier_id?))?;
    if earlier.manifest().dataset.digest.as_ref() == Some(digest) {
        // This checks them against that digest.
        earlier.open_rows()?;
        link(&earlier.rows_path(), &run.rows_path())?;
    }
    Ok(())
}

/// Puts the rows of `run` at `path`.
pub fn link_or_copy(run: &Run, path: &Path) -> Result<(), Error> {
    let is_complete = run.manifest().dataset.digest.is_some();
    if is_complete && is_worth_sharing(run)? && link(&run.rows_path(), path).is_ok() {
        return Ok(());
    }
    let mut copy = private::creating().write(true).truncate(true).open(path)?;
    io::copy(fs_err::File::open(run.rows_path())?.file_mut(), copy.file_mut())?;
    Ok(())
}

/// On Windows, a file that cannot be written cannot be deleted either.
fn is_worth_sharing(run: &Run) -> io::Result<bool> {
    Ok(cfg!(unix) && fs_err::metadata(run.rows_path())?.len() >= LEAST_SHARED_BYTES)
}

/// The file becomes read-only, as an edit would now reach several runs.
fn link(original: &Path, path: &Path) -> io::Result<()> {
    let draft = path.with_extension("shared");
    fs_err::hard_link(original, &draft)?;
    let mut permissions = fs_err::metadata(&draft)?.permissions();
    permissions.set_readonly(true);
    let linked = fs_err::set_permissions(&draft, permissions).and_then(|()| fs_err::rename(&draft, path));
    if linked.is_err() {
        fs_err::remove_file(&draft)?;
    }
    linked
}
