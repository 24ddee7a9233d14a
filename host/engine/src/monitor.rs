use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use scorebox_analysis::Summary;

/// The line between a run and whoever watches it from another thread.
pub struct Monitor {
    /// Set this to stop the run where `resume` can take it up.
    pub stop: Arc<AtomicBool>,
    /// Receives what the user should know. The text may quote a plugin or a dataset.
    pub notify: Arc<dyn Fn(&str) + Send + Sync>,
    /// Receives the summary early when the scoring is over but the upload is not.
    pub scored: Box<dyn Fn(&Summary) + Send + Sync>,
    /// The pass over the rows that is under way.
    pub scoring: Meter,
    /// The upload to MLflow.
    pub upload: Meter,
    /// The notes so far, once each is to be given only once.
    noted: Mutex<Option<HashSet<String>>>,
}

impl Monitor {
    /// A monitor that passes notes to `notify`.
    pub fn new(notify: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            stop: Arc::default(),
            notify: Arc::new(notify),
            scored: Box::new(|_| ()),
            scoring: Meter::default(),
            upload: Meter::default(),
            noted: Mutex::default(),
        }
    }

    pub(crate) fn note(&self, message: &str) {
        let is_new = lock(&self.noted).as_mut().is_none_or(|noted| noted.insert(message.to_owned()));
        if is_new {
            (self.notify)(message);
        }
    }

    /// The runs of a matrix would each say the same about their data and scorers.
    pub(crate) fn repeat_no_note(&self) {
        lock(&self.noted).get_or_insert_default();
    }

    #[inline]
    pub(crate) fn is_stopped(&self) -> bool {
        self.stop.load(Relaxed)
    }

    /// The result of `work`, unless the run is stopped first.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let stopped = async {
            while !self.is_stopped() {
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            }
        };
        tokio::select! {
            done = work => Some(done),
            () = stopped => None,
        }
    }
}

/// How far one piece of work is.
#[derive(Default)]
pub struct Meter {
    activity: Mutex<&'static str>,
    done: AtomicU64,
    total: AtomicU64,
    /// In a matrix, how many runs come before and after this one. Each has as many rows.
    other_runs: Mutex<[u64; 2]>,
}

/// A [`Meter`] at one moment.
pub struct Reading {
    /// What is being done, or nothing.
    pub activity: &'static str,
    /// The rows that are done.
    pub done: u64,
    /// The rows in all: an estimate while a file is being read, and 0 when there is none.
    pub total: u64,
}

impl Meter {
    /// Where the work stands.
    pub fn read(&self) -> Reading {
        let [before, after] = *lock(&self.other_runs);
        let total = self.total.load(Relaxed);
        let done = before * total + self.done.load(Relaxed);
        Reading { activity: *lock(&self.activity), done, total: (before + 1 + after) * total }
    }

    /// Counts what follows as the run at `place` among `runs`.
    pub(crate) fn count_as(&self, place: usize, runs: usize) {
        *lock(&self.other_runs) = [place as u64, (runs - place - 1) as u64];
    }

    /// Starts over with `activity`, or ends if that is empty.
    pub fn set(&self, activity: &'static str, done: u64, total: u64) {
        *lock(&self.activity) = activity;
        self.done.store(done, Relaxed);
        self.expect(total);
    }

    pub(crate) fn expect(&self, total: u64) {
        self.total.store(total, Relaxed);
    }

    pub(crate) fn advance(&self, rows: usize) {
        self.done.fetch_add(rows as u64, Relaxed);
    }
}

/// Locks `mutex`. A panic on another thread ends the run anyway, so poison is passed on.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().expect("no thread panicked")
}
