use std::io::Write;
use std::path::Path;
use std::time::Duration;

use fs_err::{File, OpenOptions};

use crate::integrity::{self, Extent};
use crate::{
    Chunk, Dataset, Error, LOCK, MANIFEST, Manifest, RESULTS, ROW_KEYS, ROWS, Records, RowsDigest, Run,
    SpendingRecorder, Status, private, shared_rows,
};

/// The one process that may append to a run. After an error it must be dropped.
pub struct Writer {
    run: Run,
    /// Closed once all rows are stored, as other runs may then share the file.
    text: Option<File>,
    keys: File,
    results: File,
    rows: u64,
    text_digest: RowsDigest,
    cases_digest: Option<RowsDigest>,
    /// The files that end in an unfinished write, each with its length before that.
    torn: Vec<(&'static str, u64)>,
    _lock: std::fs::File,
}

impl Writer {
    /// Starts a run in the empty `folder`. The manifest comes last, so a folder that has one is whole.
    pub(crate) fn create(folder: &Path, manifest: Manifest) -> Result<Self, Error> {
        let lock = lock(folder, &manifest.id)?;
        // A new run has no rows yet, even if its manifest was modelled on another's.
        let dataset = Dataset { digest: None, cases_digest: None, ..manifest.dataset };
        let run = Run { folder: folder.to_owned(), manifest: Manifest { dataset, ..manifest }, is_being_written: true };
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
            text: run.manifest.dataset.digest.is_none().then(|| open(ROWS, extent.chunks.text_bytes())).transpose()?,
            keys: open(ROW_KEYS, extent.chunks.log_bytes)?,
            results: open(RESULTS, extent.results_bytes)?,
            rows: extent.chunks.rows() as u64,
            text_digest: extent.text_digest,
            cases_digest: (extent.chunks.rows() == 0).then(RowsDigest::default),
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
            self.text.as_mut().expect("no rows follow the last").write_all(&chunk.text)?;
            chunk.keys.append_to(&mut self.keys)?;
            self.text_digest.update(&chunk.text);
            if let Some(digest) = &mut self.cases_digest {
                digest.update(&Vec::from_iter(chunk.cases.iter().flat_map(|case| case.to_le_bytes())));
            }
            self.rows += chunk.rows() as u64;
            chunk.cases.clear();
            chunk.text.clear();
        }
        Ok(chunk)
    }

    /// Records that there are no more rows, with their number and digest.
    pub fn end_rows(&mut self) -> Result<(), Error> {
        let rows = self.rows;
        let digest = self.text_digest.to_hex();
        let cases_digest = self.cases_digest.as_ref().map(RowsDigest::to_hex);
        self.update(|manifest| {
            manifest.dataset.rows = Some(rows);
            manifest.dataset.digest = Some(digest);
            manifest.dataset.cases_digest = cases_digest;
        })?;
        self.text = None;
        // Sharing only saves room.
        let _ = shared_rows::with_earlier_run(&self.run);
        Ok(())
    }

    /// Stores all rows of `other`, in a run that has none yet.
    pub fn copy_rows(&mut self, other: &Run) -> Result<(), Error> {
        self.text = None;
        shared_rows::link_or_copy(other, &self.run.rows_path())?;
        std::io::copy(File::open(other.folder.join(ROW_KEYS))?.file_mut(), self.keys.file_mut())?;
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
        // Windows flushes only what is open for writing, and there the rows are not shared.
        let text = OpenOptions::new().read(true).write(cfg!(windows)).open(self.run.rows_path())?;
        Ok([&text, &self.keys, &self.results].into_iter().try_for_each(File::sync_data)?)
    }
}

pub(crate) fn lock(folder: &Path, id: &str) -> Result<std::fs::File, Error> {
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
