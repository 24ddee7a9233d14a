//! The caller's own scorers and `predict_fn`, as a program of the engine.
//!
//! Passing the interpreter between threads costs more than a quick scorer does. So one thread answers all the requests
//! that are waiting, and another joins it only when they have waited for a while.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use pyo3::prelude::*;
use scorebox_engine::{Caller, Exchanged, Program, ProgramCall};
use scorebox_model::{Entry, Failure, Kind, Plan, code};
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::errors::exception;

/// The source of a SPEC that stands for a function, which its key `callback` names.
pub const CALLER: &str = "caller";
const PATIENCE: Duration = Duration::from_millis(3);

/// The functions of one evaluation.
#[pyclass(frozen, module = "scorebox._scorebox")]
pub struct Functions(Arc<dyn Program>);

#[pymethods]
impl Functions {
    /// `entries` is a JSON list of entries, each with its plan. `answer_all` is the life of a thread: it takes
    /// `Requests`, and replies to each.
    #[new]
    fn new(entries: &str, answer_all: Py<PyAny>) -> PyResult<Self> {
        let entries = serde_json::from_str(entries).map_err(anyhow::Error::from).map_err(exception)?;
        Ok(Self(Arc::new(Callbacks { entries, answer_all: Arc::new(answer_all), requests: Requests::default() })))
    }
}

impl Functions {
    pub fn caller(&self, owns_mlflow_run: bool) -> Caller {
        Caller {
            data: None,
            programs: HashMap::from([(CALLER.to_owned(), self.0.clone())]),
            owns_mlflow_run,
            is_part: false,
        }
    }
}

struct Callbacks {
    entries: Vec<(Entry, Plan)>,
    answer_all: Arc<Py<PyAny>>,
    requests: Requests,
}

impl Callbacks {
    fn add_thread_if(&self, is_needed: impl FnOnce(&mut Queue) -> bool) {
        let mut queue = self.requests.queue();
        if !is_needed(&mut queue) {
            return;
        }
        queue.working += 1;
        if let Some(wake) = queue.idle.pop() {
            let _ = wake.send(());
            return;
        }
        drop(queue);
        let answer_all = self.answer_all.clone();
        let requests = self.requests.clone();
        tokio::task::spawn_blocking(move || Python::try_attach(|py| start_thread(answer_all.bind(py), requests)));
    }
}

impl Drop for Callbacks {
    fn drop(&mut self) {
        let mut queue = self.requests.queue();
        queue.is_closed = true;
        queue.idle.clear();
    }
}

/// The thread is Python's own. After Ctrl-C or a timeout, a function may still be running when Python exits. Before 3.14,
/// Python then ends its thread by unwinding it, which aborts the process if Rust called the function.
fn start_thread(answer_all: &Bound<'_, PyAny>, requests: Requests) {
    let py = answer_all.py();
    let arguments = (answer_all, (requests.clone(),));
    if let Err(error) = py.import("_thread").and_then(|module| module.call_method1("start_new_thread", arguments)) {
        requests.queue().working -= 1;
        error.write_unraisable(py, None);
    }
}

/// Gives each request with the position of its entry, until the evaluation is over.
#[pyclass(frozen, module = "scorebox._scorebox")]
#[derive(Clone, Default)]
pub struct Requests(Arc<Mutex<Queue>>);

#[derive(Default)]
struct Queue {
    requests: VecDeque<(usize, String, oneshot::Sender<Exchanged>)>,
    /// The threads that will look here again unasked.
    working: usize,
    /// Wakes each of the others.
    idle: Vec<mpsc::Sender<()>>,
    is_closed: bool,
}

impl Requests {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().expect("no thread panicked")
    }
}

#[pymethods]
impl Requests {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> Option<(usize, String, Reply)> {
        loop {
            let mut queue = self.queue();
            if queue.is_closed {
                return None;
            }
            if let Some((entry, request, sender)) = queue.requests.pop_front() {
                // Nobody waits for the requests of a run that was stopped.
                if sender.is_closed() {
                    continue;
                }
                return Some((entry, request, Reply { sender: Some(sender), started: Instant::now() }));
            }
            let (wake, woken) = mpsc::channel();
            queue.working -= 1;
            queue.idle.push(wake);
            drop(queue);
            py.detach(move || woken.recv()).ok()?;
        }
    }
}

#[pyclass(module = "scorebox._scorebox")]
pub struct Reply {
    sender: Option<oneshot::Sender<Exchanged>>,
    started: Instant,
}

#[pymethods]
impl Reply {
    fn send(&mut self, text: String) {
        self.settle(Ok(text));
    }

    fn fail(&mut self, cause: String) {
        self.settle(Err(Failure::new(code::SCORER_ERROR, cause)));
    }
}

impl Reply {
    fn settle(&mut self, reply: Result<String, Failure>) {
        if let Some(sender) = self.sender.take() {
            let _ = sender.send(Exchanged { reply, elapsed: self.started.elapsed() });
        }
    }
}

#[async_trait]
impl Program for Callbacks {
    async fn entries(&self, _kind: Kind, _timeout: Duration) -> Result<Vec<(Entry, Plan)>, Failure> {
        Ok(self.entries.clone())
    }

    async fn exchange(&self, entry: &str, call: ProgramCall) -> Exchanged {
        let ProgramCall { request, timeout: limit, .. } = call;
        let Some(position) = self.entries.iter().position(|(known, _)| known.name == entry) else {
            return Failure::new(code::SCORER_ERROR, format!("there is no callback `{entry}`")).into();
        };
        let (reply, mut replied) = oneshot::channel();
        self.add_thread_if(|queue| {
            queue.requests.push_back((position, request, reply));
            queue.working == 0
        });
        let mut outcome = timeout(PATIENCE, &mut replied).await;
        if outcome.is_err() {
            self.add_thread_if(|queue| !queue.requests.is_empty());
            outcome = timeout(limit, replied).await;
        }
        match outcome {
            Ok(Ok(exchanged)) => exchanged,
            Ok(Err(cause)) => Failure::new(code::SCORER_ERROR, cause.to_string()).into(),
            Err(_) => {
                let late = Failure::new(code::TIMEOUT, format!("no result within {limit:?}; raise its `timeout`"));
                Exchanged { reply: Err(late), elapsed: limit }
            }
        }
    }
}
