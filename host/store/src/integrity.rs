//! Whether a folder's files agree with each other, which is checked before anything in it is changed.
//!
//! A writer stores a row's text, then its key, then its results, and last the manifest that counts them. However it
//! stops, it leaves only an unfinished last write. Anything else is damage.

use std::io::Read;

use fs_err::File;

use crate::log::Frames;
use crate::record::{self, RecordKey};
use crate::{Chunks, Error, MANIFEST, RESULTS, ROW_KEYS, ROWS, RowsDigest, Run, Status, claims, manifest_file};

/// How much of each file was written whole.
#[derive(Default)]
pub struct Extent {
    pub chunks: Chunks,
    pub results_bytes: u64,
    /// Of the rows in `chunks`.
    pub text_digest: RowsDigest,
}

/// Checks the whole folder of `run`, which nobody may be writing.
pub fn inspect(run: &Run) -> Result<Extent, Error> {
    let manifest = run.manifest();
    manifest_file::check_can_be_rewritten(&run.folder().join(MANIFEST), manifest)?;
    claims::check_calls(run)?;
    let chunks = run.chunks()?;
    let text_digest = check_rows(run, &chunks)?;
    let results_bytes = check_results(run, chunks.rows())?;
    if manifest.status == Status::Finished {
        check_ends_at(run, RESULTS, results_bytes)?;
        run.scores()?;
    }
    Ok(Extent { chunks, results_bytes, text_digest })
}

/// Checks `chunks` and their text against the manifest, if it says that all rows are stored. Gives the text's digest.
pub fn check_rows(run: &Run, chunks: &Chunks) -> Result<RowsDigest, Error> {
    let dataset = &run.manifest().dataset;
    if let Some(recorded) = dataset.rows {
        if recorded != chunks.rows() as u64 {
            let cause = format!("it lists {} rows, and {MANIFEST} records {recorded}", chunks.rows());
            return Err(Error::damaged(&run.folder().join(ROW_KEYS), cause));
        }
        check_ends_at(run, ROW_KEYS, chunks.log_bytes)?;
        check_ends_at(run, ROWS, chunks.text_bytes())?;
    }
    let mut digest = RowsDigest::default();
    let text = File::open(run.rows_path())?.take(chunks.text_bytes());
    std::io::copy(&mut std::io::BufReader::with_capacity(1 << 16, text), &mut digest)?;
    if dataset.digest.as_ref().is_some_and(|recorded| *recorded != digest.to_hex()) {
        let cause = format!("it does not have the digest that {MANIFEST} records, so one was changed after it ran");
        return Err(Error::damaged(&run.rows_path(), cause));
    }
    Ok(digest)
}

/// Checks that each result is of a row, repeat and step that the run has. Gives the length of the whole frames.
fn check_results(run: &Run, rows: usize) -> Result<u64, Error> {
    let manifest = run.manifest();
    let path = run.folder().join(RESULTS);
    let mut rows_with_results = 0;
    let mut fits_manifest = true;
    let results_bytes = record::scan(Frames::open(&path, 0)?, &path, |_, encoded| {
        let (slot, has_step) = match postcard::from_bytes(encoded)? {
            RecordKey::Call { slot, scorer } => (slot, (scorer as usize) < manifest.scorers.len()),
            RecordKey::Prediction { slot } => (slot, manifest.predict.is_some()),
        };
        rows_with_results = rows_with_results.max(slot.row as usize + 1);
        fits_manifest &= has_step && slot.repeat < manifest.repeat;
        Ok(())
    })?;
    if rows_with_results > rows {
        let cause = format!("it lists {rows} rows, and {RESULTS} has results of {rows_with_results}");
        return Err(Error::damaged(&run.folder().join(ROW_KEYS), cause));
    }
    if !fits_manifest {
        let cause = format!("it lacks a step or a repeat that {RESULTS} has results of");
        return Err(Error::damaged(&run.folder().join(MANIFEST), cause));
    }
    Ok(results_bytes)
}

fn check_ends_at(run: &Run, name: &str, whole_bytes: u64) -> Result<(), Error> {
    let path = run.folder().join(name);
    if fs_err::metadata(&path)?.len() != whole_bytes {
        return Err(Error::damaged(&path, format!("it was complete, but cannot be read past byte {whole_bytes}")));
    }
    Ok(())
}

impl Run {
    /// The file with its rows, once it is known to hold the rows that the run stored.
    pub fn open_rows(&self) -> Result<File, Error> {
        check_rows(self, &self.chunks()?)?;
        Ok(File::open(self.rows_path())?)
    }
}
