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
        }
    }

    pub(crate) fn note(&self, message: &str) {
        (self.notify)(message);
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
        Reading { activity: *lock(&self.activity), done: self.done.load(Relaxed), total: self.total.load(Relaxed) }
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
