//! One use of the engine, during which Python's other threads run and Ctrl-C is heard.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use pyo3::prelude::*;
use scorebox_engine::workflows::FinishedMatrix;
use scorebox_engine::{Engine, Finished, Monitor, Reading, Result, STACK_BYTES, Setup};
use scorebox_model::text::printable;
use scorebox_store::Status;

use crate::errors::exception;
use crate::results::Matrix;

pub const POLL_EVERY: Duration = Duration::from_millis(50);
const PROGRESS_EVERY: Duration = Duration::from_secs(10);

/// The process that first worked on a run.
static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();

/// What a session wants of MLflow. Without either, no server is started on the user's database.
#[derive(Clone, Copy)]
pub struct MlflowUse {
    /// It logs, if the user has set MLflow up.
    pub logs: bool,
    /// It reads data, a run or a prompt from there.
    pub reads: bool,
}

pub struct Session {
    pub engine: Arc<Engine>,
    /// The user's code has an MLflow run open, and will end it.
    pub owns_mlflow_run: bool,
    notes: Arc<Mutex<Vec<String>>>,
}

impl Session {
    /// A session on the runs in `store_dir`, or else on those of the current project.
    pub fn open(py: Python<'_>, mlflow: MlflowUse, store_dir: Option<&Path>) -> PyResult<Self> {
        // A run uses rayon's global threads, which cannot be started a second time.
        if *FIRST_PROCESS.get_or_init(std::process::id) != std::process::id() {
            return Err(exception(anyhow!(
                "this process was forked after scorebox had started its threads; use multiprocessing's `spawn` method"
            )));
        }
        Self::open_even_after_fork(py, mlflow, store_dir)
    }

    /// The same, for work that involves no run.
    pub fn open_even_after_fork(py: Python<'_>, mlflow: MlflowUse, store_dir: Option<&Path>) -> PyResult<Self> {
        let compiler: Vec<OsString> = py.import("scorebox._process")?.call_method0("compiler")?.extract()?;
        let tracking = py.import("scorebox._tracking")?.call_method1("settings", (mlflow.logs, mlflow.reads))?;
        let variables: HashMap<String, String> = tracking.get_item("environment")?.extract()?;
        let owns_mlflow_run = tracking.get_item("owns_mlflow_run")?.extract()?;

        let mut setup = Setup::from_environment(compiler).map_err(exception)?;
        setup.python = py.import("sys")?.getattr("executable")?.extract()?;
        for (name, value) in &variables {
            setup.environment.set(name, value);
        }
        // The caller may change its folder before it reads the rows of the result.
        setup.store_dir = std::path::absolute(store_dir.unwrap_or(&setup.store_dir)).map_err(exception)?;

        let notes: Arc<Mutex<Vec<String>>> = Arc::default();
        // A loaded scorer outlives its session, and nobody reads its notes.
        let unread = Arc::downgrade(&notes);
        let monitor = Monitor::new(move |note| {
            if let Some(notes) = unread.upgrade() {
                notes.lock().expect("no thread panicked").push(note.to_owned());
            }
        });
        let engine = Arc::new(shared_engine(setup, monitor).map_err(exception)?);
        Ok(Self { engine, owns_mlflow_run, notes })
    }

    /// Does `work` on another thread. This one runs Python's signal handlers, and stops the work if one raises.
    pub fn watch<T: Send>(&self, py: Python<'_>, work: impl FnOnce(&Engine) -> Result<T> + Send) -> PyResult<T> {
        py.detach(|| {
            std::thread::scope(|scope| {
                let (working, ended) = channel::<()>();
                let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                    let _working = working;
                    work(&self.engine)
                });
                let worker = worker.map_err(exception)?;
                let mut raised = None;
                let mut reported = Instant::now();
                let mut is_working = true;
                while is_working {
                    is_working = ended.recv_timeout(POLL_EVERY) == Err(RecvTimeoutError::Timeout);
                    if reported.elapsed() > PROGRESS_EVERY {
                        reported = Instant::now();
                        self.note_progress();
                    }
                    if let Err(error) = Python::attach(|py| py.check_signals().and_then(|()| self.print_notes(py))) {
                        self.engine.monitor.stop.store(true, Relaxed);
                        raised.get_or_insert(error);
                    }
                }
                let outcome = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                match raised {
                    Some(error) => Err(error),
                    None => outcome.map_err(exception),
                }
            })
        })
    }

    /// The same for work that fills a run. `KeyboardInterrupt` cannot say how to go on, so a note does.
    pub fn watch_run(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Engine) -> Result<Finished> + Send,
    ) -> PyResult<Finished> {
        self.watch(py, |engine| {
            let finished = work(engine)?;
            if finished.summary.status == Status::Interrupted && finished.interruption.is_none() {
                say_how_to_resume(engine, &finished.summary.run_id);
            }
            Ok(finished)
        })
    }

    /// The same for a matrix.
    pub fn watch_matrix(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Engine) -> Result<FinishedMatrix> + Send,
    ) -> PyResult<Matrix> {
        let matrix = self.watch(py, |engine| {
            let matrix = work(engine)?;
            if matrix.is_interrupted() {
                say_how_to_resume(engine, &matrix.id);
            }
            Ok(matrix)
        })?;
        Matrix::new(py, matrix)
    }

    fn note_progress(&self) {
        let monitor = &self.engine.monitor;
        for Reading { activity, done, total } in [monitor.scoring.read(), monitor.upload.read()] {
            if !activity.is_empty() {
                let whole = if total > 0 { format!(" of {total}") } else { String::new() };
                (monitor.notify)(&format!("{activity}: {done}{whole} rows"));
            }
        }
    }

    /// Through `sys.stderr`, which is what a notebook shows.
    fn print_notes(&self, py: Python<'_>) -> PyResult<()> {
        let notes = std::mem::take(&mut *self.notes.lock().expect("no thread panicked"));
        for note in notes {
            py.import("sys")?.getattr("stderr")?.call_method1("write", (format!("{}\n", printable(&note)),))?;
        }
        Ok(())
    }
}

fn say_how_to_resume(engine: &Engine, id: &str) {
    (engine.monitor.notify)(&format!(
        "The results so far are stored. Continue with scorebox.resume(\"{id}\"), and pass it the same `scorers` and \
         `predict_fn`."
    ));
}

/// An engine that shares its sandbox with the others of this process, so that each plugin is loaded once.
fn shared_engine(setup: Setup, monitor: Monitor) -> anyhow::Result<Engine> {
    static FIRST: Mutex<Option<(u32, Engine)>> = Mutex::new(None);
    let mut first = FIRST.lock().ok().context("an earlier call panicked")?;
    let process = std::process::id();
    // After a fork its threads are gone, and its resources are the parent's to free.
    std::mem::forget(first.take_if(|(owner, _)| *owner != process));
    first.take_if(|(_, first)| first.setup.cache_dir != setup.cache_dir);
    let (_, first) = first.get_or_insert_with(|| (process, Engine::new(setup.clone(), Monitor::new(|_| ()))));
    Ok(first.sibling(setup, monitor)?)
}
