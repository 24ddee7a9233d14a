//! The processes of one script. An import may take seconds, so they outlast a chunk and serve all its scorers.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;

use scorebox_model::{Access, Failure};

use super::launch::Launch;
use super::session::Session;
use crate::monitor::lock;

pub struct Pool {
    shared: Arc<Shared>,
    starters: Mutex<Vec<JoinHandle<()>>>,
}

struct Shared {
    launch: Launch,
    state: Mutex<State>,
    changed: Condvar,
    is_closed: AtomicBool,
}

#[derive(Default)]
struct State {
    idle: Vec<Session>,
    /// Why a process did not start, for one of those who wait.
    failure: Option<Failure>,
    starting: usize,
    waiting: usize,
}

impl Pool {
    pub fn new(launch: Launch) -> Self {
        let shared = Shared { launch, state: Mutex::default(), changed: Condvar::new(), is_closed: false.into() };
        Self { shared: Arc::new(shared), starters: Mutex::default() }
    }

    pub fn launch(&self) -> &Launch {
        &self.shared.launch
    }

    /// A process that has seen no rows but those of steps with `access`. Where none is idle, one is started, and
    /// whichever is free first is taken: a short run is often over before a second process is ready.
    pub fn take(&self, access: &Access) -> Result<Session, Failure> {
        let cores = std::thread::available_parallelism;
        let mut state = lock(&self.shared.state);
        state.waiting += 1;
        let taken = loop {
            let fits = |session: &Session| session.served.as_ref().is_none_or(|served| served == access);
            if let Some(place) = state.idle.iter().rposition(fits) {
                break Ok(state.idle.remove(place));
            }
            if let Some(failure) = state.failure.take() {
                break Err(failure);
            }
            if state.starting < state.waiting.min(cores().map_or(1, usize::from)) {
                state.starting += 1;
                self.start_one();
            }
            state = self.shared.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        };
        state.waiting -= 1;
        taken
    }

    /// A process that has seen no rows.
    pub fn take_fresh(&self) -> Result<Session, Failure> {
        let mut state = lock(&self.shared.state);
        if let Some(place) = state.idle.iter().position(|session| session.served.is_none()) {
            return Ok(state.idle.remove(place));
        }
        drop(state);
        self.launch().start(&self.shared.is_closed)
    }

    pub fn give_back(&self, session: Session) {
        if !session.has_ended {
            lock(&self.shared.state).idle.push(session);
            self.shared.changed.notify_all();
        }
    }

    fn start_one(&self) {
        let shared = self.shared.clone();
        let starter = std::thread::spawn(move || {
            let started = shared.launch.start(&shared.is_closed);
            let mut state = lock(&shared.state);
            state.starting -= 1;
            match started {
                Ok(session) => state.idle.push(session),
                Err(failure) if state.waiting > 0 => state.failure = Some(failure),
                Err(_) => {}
            }
            shared.changed.notify_all();
        });
        let mut starters = lock(&self.starters);
        starters.retain(|starter| !starter.is_finished());
        starters.push(starter);
    }
}

impl Drop for Pool {
    /// So that every process is killed, and its folder removed, before the program exits.
    fn drop(&mut self) {
        self.shared.is_closed.store(true, Relaxed);
        for starter in lock(&self.starters).drain(..) {
            let _ = starter.join();
        }
    }
}
