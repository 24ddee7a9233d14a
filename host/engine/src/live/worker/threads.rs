//! The worker's threads. Waking one costs more than a quick scorer does, so one thread takes job after job, and
//! others join it only when jobs have had to wait. A job that loops therefore holds up no other for long.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use scorebox_http::STACK_BYTES;

use crate::monitor::lock;

const TICK: Duration = Duration::from_millis(2);
/// When no job was begun for this many ticks, each that waits gets a thread.
const STALL_TICKS: u32 = 10;
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

type Job = Box<dyn FnOnce() + Send>;

pub struct Threads {
    state: Mutex<State>,
    wanted: Condvar,
    cores: usize,
    /// Called when a thread runs out of jobs, and at each tick.
    flush: Box<dyn Fn() + Send + Sync>,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    /// The threads that are at work, or have been told to be.
    working: usize,
    idle: usize,
    /// How many of the idle have been told, and have yet to wake.
    summoned: usize,
    ticks_without_start: u32,
}

impl Threads {
    pub fn start(flush: impl Fn() + Send + Sync + 'static) -> io::Result<Arc<Self>> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = Arc::new(Self { state: Mutex::default(), wanted: Condvar::new(), cores, flush: Box::new(flush) });
        let watched = threads.clone();
        std::thread::Builder::new().spawn(move || {
            loop {
                std::thread::sleep(TICK);
                watched.tick();
            }
        })?;
        Ok(threads)
    }

    /// One that `is_long` gets a free core at once.
    pub fn add(self: &Arc<Self>, job: Job, is_long: bool) {
        let mut state = lock(&self.state);
        state.jobs.push_back(job);
        if state.working < if is_long { self.cores } else { 1 } {
            self.summon(&mut state);
        }
    }

    fn tick(self: &Arc<Self>) {
        (self.flush)();
        let mut state = lock(&self.state);
        let waiting = state.jobs.len();
        state.ticks_without_start = if waiting == 0 { 0 } else { state.ticks_without_start + 1 };
        let mut wanted = waiting.min(self.cores.saturating_sub(state.working));
        if state.ticks_without_start > STALL_TICKS {
            state.ticks_without_start = 0;
            wanted = waiting;
        }
        for _ in 0..wanted {
            self.summon(&mut state);
        }
    }

    fn summon(self: &Arc<Self>, state: &mut State) {
        if state.idle > state.summoned {
            state.summoned += 1;
            state.working += 1;
            self.wanted.notify_one();
            return;
        }
        let threads = self.clone();
        // If the system has no thread to give, a later tick asks again.
        if std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || threads.work()).is_ok() {
            state.working += 1;
        }
    }

    fn work(&self) {
        loop {
            while let Some(job) = self.next_job() {
                job();
            }
            (self.flush)();
            let state = lock(&self.state);
            if state.jobs.is_empty() && !self.rest(state) {
                return;
            }
        }
    }

    fn next_job(&self) -> Option<Job> {
        let mut state = lock(&self.state);
        state.ticks_without_start = 0;
        state.jobs.pop_front()
    }

    /// Waits to be summoned. False if that takes so long that the thread should end.
    fn rest(&self, mut state: MutexGuard<'_, State>) -> bool {
        state.working -= 1;
        state.idle += 1;
        let waited = self.wanted.wait_timeout_while(state, IDLE_TIMEOUT, |state| state.summoned == 0);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.idle -= 1;
        let is_summoned = state.summoned > 0;
        state.summoned -= usize::from(is_summoned);
        is_summoned
    }
}
