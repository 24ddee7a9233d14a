//! The caller's own scorers and `predict_fn`, as a program of the engine.
//!
//! Passing the interpreter between threads costs more than a quick scorer does. So one thread answers all the requests
//! that are waiting, and another joins it only when they have waited for a while.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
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
    /// `entries` is a JSON list with the entry and the plan of each of `functions`.
    #[new]
    fn new(entries: &str, functions: Vec<Py<PyAny>>) -> PyResult<Self> {
        let entries = serde_json::from_str(entries).map_err(anyhow::Error::from).map_err(exception)?;
        let shared = Arc::new(Shared { functions, queue: Mutex::default() });
        Ok(Self(Arc::new(Callbacks { entries, shared })))
    }
}

impl Functions {
    pub fn caller(&self, owns_mlflow_run: bool) -> Caller {
        Caller { data: None, programs: HashMap::from([(CALLER.to_owned(), self.0.clone())]), owns_mlflow_run }
    }
}

struct Callbacks {
    entries: Vec<(Entry, Plan)>,
    shared: Arc<Shared>,
}

struct Shared {
    /// For each entry, the function from a request to its reply.
    functions: Vec<Py<PyAny>>,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    requests: VecDeque<(usize, String, oneshot::Sender<Exchanged>)>,
    /// The threads that will look here again.
    threads: usize,
}

impl Callbacks {
    fn add_thread_if(&self, is_needed: impl FnOnce(&mut Queue) -> bool) {
        let mut queue = self.shared.queue();
        if is_needed(&mut queue) {
            queue.threads += 1;
            drop(queue);
            let shared = self.shared.clone();
            tokio::task::spawn_blocking(move || Python::try_attach(|py| shared.answer_all(py)));
        }
    }
}

impl Shared {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect("no thread panicked")
    }

    fn answer_all(&self, py: Python<'_>) {
        let next = || {
            let mut queue = self.queue();
            let next = queue.requests.pop_front();
            queue.threads -= usize::from(next.is_none());
            next
        };
        // Nobody waits for the requests of a run that was stopped.
        for (entry, request, reply) in std::iter::from_fn(next).filter(|(_, _, reply)| !reply.is_closed()) {
            let started = Instant::now();
            let text = call_function(self.functions[entry].bind(py), &request);
            let text = text.map_err(|cause| Failure::new(code::SCORER_ERROR, cause.to_string()));
            let _ = reply.send(Exchanged { reply: text, elapsed: started.elapsed() });
        }
    }
}

fn call_function(function: &Bound<'_, PyAny>, request: &str) -> PyResult<String> {
    // Made here, as a tuple that `call1` made for itself would be dropped before the guard.
    let arguments = PyTuple::new(function.py(), [request])?;
    let guard = ParkIfEnded;
    let reply = function.call1(&arguments);
    std::mem::forget(guard);
    reply?.extract()
}

/// After Ctrl-C or a timeout, a function may still be running when Python exits. Before 3.14, Python then ends its thread
/// by unwinding it, and what we hold of the interpreter would crash the process as it is dropped. So the thread stops here.
struct ParkIfEnded;

impl Drop for ParkIfEnded {
    fn drop(&mut self) {
        while !std::thread::panicking() {
            std::thread::park();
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
            queue.threads == 0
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
