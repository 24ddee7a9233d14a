//! One use of the engine, during which Python's other threads run and Ctrl-C is heard.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use scorebox_engine::{Caller, Engine, Finished, Monitor, Program, Reading, Setup, Spec, Suite};
use scorebox_model::text::{did_you_mean, printable};
use scorebox_model::{Entry, Json, Object, Plan};
use serde::Deserialize;
use serde_json::Value;

use crate::callbacks::Callbacks;
use crate::results::{Run, Scorer};
use crate::{exception, rows};

/// The source of a spec that stands for a callback, which its key `callback` names.
const CALLER: &str = "caller";
const POLL_EVERY: Duration = Duration::from_millis(50);
const PROGRESS_EVERY: Duration = Duration::from_secs(10);
/// Plugins run on the engine's thread too.
const STACK_BYTES: usize = 8 << 20;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Description {
    /// The keys of a suite file, without the SPECs.
    options: Object,
    scorers: Vec<Value>,
    predict: Option<Value>,
    allow: Vec<String>,
    /// The files that stand for some of the SPECs' sources.
    files: HashMap<String, String>,
    entries: Vec<(Entry, Plan)>,
    environment: HashMap<String, String>,
    store: Option<PathBuf>,
    owns_mlflow_run: bool,
}

impl Description {
    fn suite(&self) -> Result<Suite> {
        let spec = |value: &Value| {
            let mut spec = Spec::from_value(value.clone(), Path::new(""))?;
            if spec.source == CALLER {
                spec.entry = serde_json::from_value(spec.config.remove("callback").unwrap_or_default())?;
            }
            spec.source = self.files.get(&spec.source).cloned().unwrap_or(spec.source);
            anyhow::Ok(spec)
        };
        for (key, value) in &self.options {
            // One at a time, so that an error names its option.
            let alone = Object::from_iter([(key.clone(), value.clone())]);
            serde_json::from_value::<Suite>(alone.into()).map_err(|cause| {
                let schema = Suite::schema();
                let keys = || schema["properties"].as_object().into_iter().flat_map(Object::keys).map(String::as_str);
                match keys().any(|known| known == key) {
                    true => anyhow!("`{key}`: {cause}"),
                    false => anyhow!("there is no option `{key}`{}", did_you_mean(key, keys())),
                }
            })?;
        }
        let allowance = |text: &String| text.parse().map_err(|cause| anyhow!("`allow`: {cause}"));
        Ok(Suite {
            scorers: self.scorers.iter().map(spec).collect::<Result<_>>()?,
            predict: self.predict.as_ref().map(spec).transpose()?,
            allow: self.allow.iter().map(allowance).collect::<Result<_>>()?,
            ..serde_json::from_value(self.options.clone().into())?
        })
    }
}

/// A suite, the callbacks that it names, and an engine to run it.
#[pyclass(frozen, module = "scorebox._scorebox")]
pub struct Task {
    engine: Arc<Engine>,
    suite: Suite,
    callbacks: Arc<dyn Program>,
    owns_mlflow_run: bool,
    notes: Arc<Mutex<Vec<String>>>,
}

#[pymethods]
impl Task {
    #[new]
    fn new(description: &str, functions: Vec<Py<PyAny>>, compiler: Vec<OsString>) -> PyResult<Self> {
        let build = || {
            let description: Description = serde_json::from_str(description)?;
            let mut setup = Setup::from_environment(compiler)?;
            description.environment.iter().for_each(|(name, value)| setup.environment.set(name, value));
            // The caller may change its folder before it reads the rows of the result.
            setup.store_dir = std::path::absolute(description.store.as_ref().unwrap_or(&setup.store_dir))?;
            let notes: Arc<Mutex<Vec<String>>> = Arc::default();
            let unread = Arc::downgrade(&notes);
            let monitor = Monitor::new(move |note| {
                unread.upgrade().inspect(|notes| notes.lock().expect("no thread panicked").push(note.to_owned()));
            });
            Ok(Self {
                engine: Arc::new(engine(setup, monitor)?),
                suite: description.suite()?,
                callbacks: Arc::new(Callbacks::new(description.entries, functions)),
                owns_mlflow_run: description.owns_mlflow_run,
                notes,
            })
        };
        build().map_err(exception)
    }

    /// Runs the suite, on `data` if that is given.
    fn run(&self, py: Python<'_>, data: Option<Bound<'_, PyAny>>) -> PyResult<Run> {
        let caller = Caller { data: data.as_ref().map(rows::origin).transpose()?, ..self.caller() };
        let run = || self.engine.run(&self.suite, caller);
        self.watch(py, || self.engine.attempt(&self.suite, run)).map(Run::from)
    }

    /// Makes one run of those in `folders`.
    fn concatenate(&self, py: Python<'_>, folders: Vec<PathBuf>) -> PyResult<Run> {
        self.watch(py, || {
            let parts = folders.iter().map(|folder| scorebox_store::Run::open(folder));
            Ok(self.engine.concatenate(&parts.collect::<Result<Vec<_>, _>>()?, &self.suite, self.caller())?.into())
        })
    }

    /// Compiles the suite's plugins, and gives their bytes by source.
    fn plugins<'py>(&self, py: Python<'py>) -> PyResult<HashMap<String, Bound<'py, PyBytes>>> {
        let plugins = self.watch(py, || self.engine.plugins_for_parts(&self.suite, self.caller()))?;
        Ok(plugins.into_iter().map(|(source, bytes)| (source, PyBytes::new(py, &bytes))).collect())
    }

    fn scorers(&self, py: Python<'_>) -> PyResult<Vec<Scorer>> {
        Ok(self.watch(py, || self.engine.clone().scorers(&self.suite))?.into_iter().map(Scorer).collect())
    }

    fn find_run(&self, py: Python<'_>, reference: &str) -> PyResult<Run> {
        self.watch(py, || {
            let run = self.engine.find_run(reference)?;
            Ok(Finished { summary: self.engine.summarize(&run)?, run, interruption: None, upload: None }.into())
        })
    }

    /// The comparison as JSON and as Markdown.
    fn compare(&self, py: Python<'_>, runs: [String; 2], examples: usize) -> PyResult<(String, String)> {
        self.watch(py, || {
            let [base, candidate] = runs.map(|reference| self.engine.find_run(&reference));
            let comparison = scorebox_analysis::compare(&base?, &candidate?, &self.suite.slices, examples)?;
            Ok((Json::of(&comparison).get().to_owned(), comparison.to_markdown()))
        })
    }
}

impl Task {
    fn caller(&self) -> Caller {
        let programs = HashMap::from([(CALLER.to_owned(), self.callbacks.clone())]);
        Caller { data: None, programs, owns_mlflow_run: self.owns_mlflow_run }
    }

    /// Does `work` on another thread. This one runs Python's signal handlers, and stops the work if one raises.
    fn watch<T: Send>(&self, py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
        let monitor = &self.engine.monitor;
        py.detach(|| {
            std::thread::scope(|scope| {
                let (working, ended) = channel::<()>();
                let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                    let _working = working;
                    work()
                })?;
                let (mut raised, mut reported, mut is_working) = (None, Instant::now(), true);
                while is_working {
                    is_working = ended.recv_timeout(POLL_EVERY) == Err(RecvTimeoutError::Timeout);
                    if reported.elapsed() > PROGRESS_EVERY {
                        reported = Instant::now();
                        self.note_progress();
                    }
                    if let Err(error) = Python::attach(|py| py.check_signals().and_then(|()| self.print_notes(py))) {
                        monitor.stop.store(true, Relaxed);
                        raised.get_or_insert(error);
                    }
                }
                let outcome = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                raised.map_or_else(|| outcome.map_err(exception), Err)
            })
        })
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
        notes.iter().try_for_each(|note| {
            py.import("sys")?.getattr("stderr")?.call_method1("write", (format!("{}\n", printable(note)),)).map(drop)
        })
    }
}

/// An engine that shares its sandbox with the others of this process, so that each plugin is loaded once.
fn engine(setup: Setup, monitor: Monitor) -> Result<Engine> {
    static FIRST: Mutex<Option<(u32, Engine)>> = Mutex::new(None);
    let mut first = FIRST.lock().ok().context("an earlier call panicked")?;
    let process = std::process::id();
    first.take_if(|(owner, first)| *owner == process && first.setup.cache_dir != setup.cache_dir);
    let (owner, first) = first.get_or_insert_with(|| (process, Engine::new(setup.clone(), Monitor::new(|_| ()))));
    ensure!(
        *owner == process,
        "this process was forked after scorebox had started its threads; use multiprocessing's `spawn` method"
    );
    first.sibling(setup, monitor)
}
