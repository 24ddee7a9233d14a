use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use fs_err::{File, OpenOptions};

use crate::log::Frames;
use crate::{Chunk, Chunks, Error, LOCK, MANIFEST, Manifest, RESULTS, ROW_KEYS, ROWS, Records, RowsDigest, Run};

/// The one process that may append to a run. After an error it must be dropped.
pub struct Writer {
    run: Run,
    text: File,
    keys: File,
    results: File,
    rows: u64,
    text_digest: RowsDigest,
    _lock: std::fs::File,
}

impl Writer {
    /// Starts a run in the empty `folder`. The manifest comes last, so a folder that has one is whole.
    pub(crate) fn create(folder: &Path, manifest: Manifest) -> Result<Self, Error> {
        let lock = lock(folder, &manifest.id)?;
        let writer = Self::append(Run { folder: folder.to_owned(), manifest }, &Chunks::default(), 0, lock)?;
        writer.run.manifest.write(&folder.join(MANIFEST))?;
        Ok(writer)
    }

    /// Continues `run`, cutting off whatever a kill or a full disk left half written.
    pub fn reopen(run: &Run) -> Result<Self, Error> {
        let lock = lock(&run.folder, &run.manifest.id)?;
        let run = Run { folder: run.folder.clone(), manifest: Manifest::read(&run.folder.join(MANIFEST))? };
        let chunks = run.chunks()?;
        let mut results = Frames::open(&run.folder.join(RESULTS), 0)?;
        while results.next()?.is_some() {}
        let mut writer = Self::append(run, &chunks, results.end, lock)?;
        if writer.run.manifest.dataset.digest.is_none() {
            std::io::copy(&mut File::open(writer.run.rows_path())?.take(chunks.text_bytes()), &mut writer.text_digest)?;
        }
        Ok(writer)
    }

    fn append(run: Run, chunks: &Chunks, results_bytes: u64, lock: std::fs::File) -> Result<Self, Error> {
        let open = |name: &str, length: u64| -> Result<File, Error> {
            let path = run.folder.join(name);
            // Windows cannot shorten a file that was opened for appending.
            OpenOptions::new().write(true).create(true).truncate(false).open(&path)?.set_len(length)?;
            Ok(OpenOptions::new().append(true).open(path)?)
        };
        Ok(Self {
            text: open(ROWS, chunks.text_bytes())?,
            keys: open(ROW_KEYS, chunks.log_bytes)?,
            results: open(RESULTS, results_bytes)?,
            rows: chunks.rows() as u64,
            text_digest: RowsDigest::default(),
            run,
            _lock: lock,
        })
    }

    /// The run so far.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// The number of stored rows.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Stores the next rows, and returns the chunk emptied, for those who would use its memory again.
    pub fn write_rows(&mut self, mut chunk: Chunk) -> Result<Chunk, Error> {
        if chunk.rows() > 0 {
            self.run.manifest.slots(self.rows as usize + chunk.rows())?;
            self.text.write_all(&chunk.text)?;
            chunk.keys.append_to(&mut self.keys)?;
            self.text_digest.update(&chunk.text);
            self.rows += std::mem::take(&mut chunk.rows) as u64;
            chunk.text.clear();
        }
        Ok(chunk)
    }

    /// Records that there are no more rows, with their number and digest.
    pub fn end_rows(&mut self) -> Result<(), Error> {
        let (rows, digest) = (self.rows, self.text_digest.to_hex());
        self.update(|manifest| {
            manifest.dataset.rows = Some(rows);
            manifest.dataset.digest = Some(digest);
        })
    }

    /// Stores results of stored rows, and empties `records`.
    pub fn write_results(&mut self, records: &mut Records) -> Result<(), Error> {
        if records.size() > 0 {
            records.0.append_to(&mut self.results)?;
        }
        Ok(())
    }

    /// Changes the manifest.
    pub fn update(&mut self, change: impl FnOnce(&mut Manifest)) -> Result<(), Error> {
        change(&mut self.run.manifest);
        self.run.manifest.write(&self.run.folder.join(MANIFEST))
    }

    /// Waits until the disk has everything, so that it also survives a power cut.
    pub fn sync(&self) -> Result<(), Error> {
        Ok([&self.text, &self.keys, &self.results].into_iter().try_for_each(File::sync_data)?)
    }
}

fn lock(folder: &Path, id: &str) -> Result<std::fs::File, Error> {
    let path = folder.join(LOCK);
    let file = OpenOptions::new().append(true).read(true).create(true).open(path)?.into_file();
    // Readers hold the lock for an instant to see whether there is a writer.
    for _ in 0..20 {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(std::fs::TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            Err(std::fs::TryLockError::Error(cause)) => return Err(cause.into()),
        }
    }
    Err(Error::InUse(id.to_owned()))
}
