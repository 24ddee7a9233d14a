use std::io::Write;
use std::path::Path;
use std::time::Duration;

use fs_err::{File, OpenOptions};

use crate::integrity::{self, Extent};
use crate::{
    Chunk, Error, LOCK, MANIFEST, Manifest, RESULTS, ROW_KEYS, ROWS, Records, RowsDigest, Run, SpendingRecorder,
    Status, private,
};

/// The one process that may append to a run. After an error it must be dropped.
pub struct Writer {
    run: Run,
    text: File,
    keys: File,
    results: File,
    rows: u64,
    text_digest: RowsDigest,
    /// The files that end in an unfinished write, each with its length before that.
    torn: Vec<(&'static str, u64)>,
    _lock: std::fs::File,
}

impl Writer {
    /// Starts a run in the empty `folder`. The manifest comes last, so a folder that has one is whole.
    pub(crate) fn create(folder: &Path, manifest: Manifest) -> Result<Self, Error> {
        let lock = lock(folder, &manifest.id)?;
        let run = Run { folder: folder.to_owned(), manifest, is_being_written: true };
        let mut writer = Self::open(run, Extent::default(), lock)?;
        writer.update(|_| ())?;
        Ok(writer)
    }

    /// Continues `run`, unless it is damaged. What a kill or a full disk left half written is cut off only by the
    /// first write, so a caller that finds a reason to stop before then leaves the folder as it was.
    pub fn reopen(run: &Run) -> Result<Self, Error> {
        let lock = lock(&run.folder, &run.manifest.id)?;
        let manifest = Manifest::read(&run.folder.join(MANIFEST))?;
        let run = Run { folder: run.folder.clone(), manifest, is_being_written: false };
        let extent = integrity::inspect(&run)?;
        Self::open(Run { is_being_written: true, ..run }, extent, lock)
    }

    fn open(run: Run, extent: Extent, lock: std::fs::File) -> Result<Self, Error> {
        let mut torn = Vec::new();
        let mut open = |name: &'static str, whole_bytes: u64| -> Result<File, Error> {
            let file = private::creating().append(true).open(run.folder.join(name))?;
            if fs_err::metadata(file.path())?.len() > whole_bytes {
                torn.push((name, whole_bytes));
            }
            Ok(file)
        };
        Ok(Self {
            text: open(ROWS, extent.chunks.text_bytes())?,
            keys: open(ROW_KEYS, extent.chunks.log_bytes)?,
            results: open(RESULTS, extent.results_bytes)?,
            rows: extent.chunks.rows() as u64,
            text_digest: extent.text_digest,
            torn,
            run,
            _lock: lock,
        })
    }

    fn cut_torn_tails(&mut self) -> Result<(), Error> {
        while let Some((name, whole_bytes)) = self.torn.pop() {
            // Windows cannot shorten a file that was opened for appending.
            OpenOptions::new().write(true).open(self.run.folder.join(name))?.set_len(whole_bytes)?;
        }
        Ok(())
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
            self.cut_torn_tails()?;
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

    /// Stores all rows of `other`, in a run that has none yet.
    pub fn copy_rows(&mut self, other: &Run) -> Result<(), Error> {
        for (name, copy) in [(ROWS, &mut self.text), (ROW_KEYS, &mut self.keys)] {
            std::io::copy(File::open(other.folder.join(name))?.file_mut(), copy.file_mut())?;
        }
        self.rows = other.manifest.dataset.rows.unwrap_or(0);
        self.update(|manifest| manifest.dataset.clone_from(&other.manifest.dataset))
    }

    /// Stores results of stored rows, and empties `records`.
    pub fn write_results(&mut self, records: &mut Records) -> Result<(), Error> {
        if records.size() > 0 {
            self.cut_torn_tails()?;
            records.0.append_to(&mut self.results)?;
        }
        Ok(())
    }

    /// What keeps the run's spending on disk.
    pub fn spending_recorder(&self) -> SpendingRecorder {
        SpendingRecorder::new(&self.run)
    }

    /// Changes the manifest.
    pub fn update(&mut self, change: impl FnOnce(&mut Manifest)) -> Result<(), Error> {
        self.cut_torn_tails()?;
        let manifest = &mut self.run.manifest;
        change(manifest);
        manifest.results_bytes = match manifest.status {
            Status::Finished => Some(fs_err::metadata(self.results.path())?.len()),
            _ => None,
        };
        manifest.write(&self.run.folder.join(MANIFEST))
    }

    /// Waits until the disk has everything, so that it also survives a power cut.
    pub fn sync(&self) -> Result<(), Error> {
        Ok([&self.text, &self.keys, &self.results].into_iter().try_for_each(File::sync_data)?)
    }
}

fn lock(folder: &Path, id: &str) -> Result<std::fs::File, Error> {
    let path = folder.join(LOCK);
    let file = private::creating().append(true).read(true).open(path)?.into_file();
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
