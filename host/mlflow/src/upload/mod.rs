//! Uploading a run folder.
//!
//! Nothing records which rows have gone up. Every id follows from the run, the row and the content, so the server's
//! own state says what is missing or outdated, whatever was lost on the way.

mod batch;
mod ids;
mod options;
mod outgoing;
mod parent;
mod reassess;
mod run;
mod shortened;
mod spans;
mod state;

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

pub(crate) use batch::in_parallel;
use batch::{Batch, Sent};
pub use ids::TraceIds;
pub use options::{Progress, UploadOptions};
use outgoing::Encoder;
pub(crate) use outgoing::{assessments_of, has_failed, timestamp, trace_id};
use run::Target;
pub use run::Uploaded;
pub(crate) use run::{LINKED_PROMPTS, LOCAL_RUN, UPLOADED};
use scorebox_model::RowChoice;
use scorebox_model::text::counted;
use scorebox_store::{Index, Run, Slot};
use state::State;
pub use state::logged_run_id;

use crate::Client;
use crate::error::{Error, Result};

/// How often the folder is read for new results.
const POLL: Duration = Duration::from_secs(1);
/// How long an unavailable server is left alone while the scoring goes on.
const OUTAGE_PAUSE: Duration = Duration::from_secs(30);

/// An upload under way. Dropping it abandons the upload, which a later one continues.
pub struct Upload {
    finishing: Sender<()>,
    thread: JoinHandle<Result<Uploaded>>,
}

impl Upload {
    /// Says that the manifest is final, and waits for the metrics, the remaining rows and the run's status to go up.
    pub fn finish(self) -> Result<Uploaded> {
        // A thread that has already failed no longer listens.
        self.finishing.send(()).ok();
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Client {
    /// Starts to upload the run in `run_folder`, whose rows must all be stored. Each row goes up once it has all its
    /// results, and again if they change. Repeating an upload duplicates nothing.
    pub fn upload(&self, run_folder: &Path, options: UploadOptions) -> Upload {
        let (finishing, signal) = mpsc::channel();
        let client = self.stopped_by(options.stop.clone());
        let job = Job { client, folder: run_folder.to_owned(), options, signal, is_final: false };
        Upload { finishing, thread: std::thread::spawn(move || job.run()) }
    }
}

struct Job {
    client: Client,
    folder: PathBuf,
    options: UploadOptions,
    signal: Receiver<()>,
    is_final: bool,
}

impl Job {
    fn run(mut self) -> Result<Uploaded> {
        let _lock = state::lock(&self.folder)?;
        let mut state = State::choose(&self.folder, &self.options)?;
        loop {
            match self.attempt(&mut state) {
                Err(error) if error.is_unreachable() && !self.wait_for_end(Duration::ZERO)? => {
                    self.wait_for_end(OUTAGE_PAUSE)?;
                }
                done => return done,
            }
        }
    }

    fn attempt(&mut self, state: &mut State) -> Result<Uploaded> {
        let mut run = Run::open(&self.folder)?;
        self.client.check_version()?;
        let target = Target::open(self.client.clone(), run.manifest(), state)?;
        state.save(&self.folder)?;
        target.describe(run.manifest())?;
        let mut rows = Rows::new(&run, &target, state.rows)?;
        let encoder = Encoder::new(run.manifest().clone(), &target);

        while !self.wait_for_end(Duration::ZERO)? {
            rows.index.refresh()?;
            if !rows.send_next(&encoder, &target, &self.options)? {
                self.wait_for_end(POLL)?;
                rows.next = 0;
            }
        }
        run = Run::open(&self.folder)?;
        target.log_metrics(run.manifest())?;
        rows.index.refresh()?;
        rows.next = 0;
        while rows.send_next(&encoder, &target, &self.options)? {}
        state.assessed_in_place = std::mem::take(&mut rows.outcome.assessed_in_place);
        state.save(&self.folder)?;
        target.link_prompts(run.manifest(), &rows.outcome.prompts)?;
        if let Some(note) = target.shortened.note() {
            (self.options.note)(&note);
        }
        if let Some((slot, cause)) = rows.outcome.refused.first_key_value() {
            let count = counted(rows.outcome.refused.len() as u64, "row");
            return Err(Error::Rows { count, row: slot.row.into(), cause: cause.clone() });
        }
        target.close(run.manifest(), state.rows)?;
        Ok(target.uploaded())
    }

    /// Waits up to `patience` for [`Upload::finish`], and says whether it has been called.
    fn wait_for_end(&mut self, patience: Duration) -> Result<bool> {
        if !self.is_final {
            match self.signal.recv_timeout(patience) {
                Ok(()) => self.is_final = true,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(Error::Stopped),
            }
        }
        if self.options.stop.load(Relaxed) { Err(Error::Stopped) } else { Ok(self.is_final) }
    }
}

/// A sweep over the slots of a run.
struct Rows {
    index: Index,
    repeat: u32,
    choice: RowChoice,
    /// For each slot, the version of its results that this upload has dealt with.
    sent: Vec<Option<u64>>,
    next: usize,
    done: u64,
    /// Whether traces of this run may be on the server from an earlier upload.
    continues: bool,
    outcome: Sent,
}

impl Rows {
    fn new(run: &Run, target: &Target, choice: RowChoice) -> Result<Self> {
        let index = run.index()?;
        let slots = if choice == RowChoice::None { 0 } else { index.slots().len() };
        let (repeat, continues) = (run.manifest().repeat, !target.is_new);
        Ok(Self {
            index,
            repeat,
            choice,
            sent: vec![None; slots],
            next: 0,
            done: 0,
            continues,
            outcome: Sent::default(),
        })
    }

    /// Sends the next batch of slots that are complete and changed. Says whether the sweep has more to look at.
    fn send_next(&mut self, encoder: &Encoder, target: &Target, options: &UploadOptions) -> Result<bool> {
        let mut reader = self.index.reader()?;
        let mut batch = Batch::default();
        while self.next < self.sent.len() && !batch.is_full() {
            let (slot, sent) = (Slot::at(self.next, self.repeat), &mut self.sent[self.next]);
            self.next += 1;
            let Some(version) = self.index.version(slot).filter(|&version| *sent != Some(version)) else { continue };
            let is_repeated = sent.replace(version).is_some();
            self.done += u64::from(!is_repeated);
            self.outcome.refused.remove(&slot);
            let evaluation = reader.evaluation(slot)?;
            let is_chosen = self.choice == RowChoice::All || outgoing::has_failed(&evaluation);
            // A row that no longer fails is still corrected.
            let may_exist = self.continues || is_repeated;
            if is_chosen || may_exist {
                batch.push(encoder.encode(slot, &evaluation), is_chosen, may_exist);
            }
        }
        batch.send(target, &mut self.outcome)?;
        (options.progress)(Progress { done: self.done, total: self.sent.len() as u64 });
        Ok(self.next < self.sent.len())
    }
}
