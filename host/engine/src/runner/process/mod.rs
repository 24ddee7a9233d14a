//! Subprocesses that are sent a line of JSON for each request, and reply with a line that repeats its `id`.
//!
//! A [`Pool`] queues requests for its drivers. Each driver keeps one process running, decides how many requests it is
//! given at once, times them, and works out whose fault it is when the process ends or falls silent.
//! `docs/guides/command.md` describes the lines.

mod driver;
mod family;
mod input;
mod lines;
mod output;
mod overlap;
mod running;
mod stall;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use driver::{Driver, Job};
use running::Process;
use scorebox_model::{Failure, code};
use tokio::sync::{mpsc, oneshot, watch};

use super::program::{Exchanged, ProgramCall};
use crate::monitor::lock;

/// A short timeout for rows must still leave an interpreter the time to start.
const MIN_STARTUP_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a program may tidy up once its input has ended.
const EXIT_GRACE: Duration = Duration::from_secs(1);
/// After this many starts in a row that came to nothing, the remaining rows are not tried.
const MAX_FAILED_STARTS: u32 = 3;

/// How to start a program, and how much to give it.
pub struct Launch {
    /// The program's names, of which the first that starts is used.
    pub names: Vec<String>,
    pub arguments: Vec<String>,
    pub cwd: PathBuf,
    pub processes: usize,
    /// The requests that one process takes at once, if that is known.
    pub concurrency: Option<usize>,
    /// A request that each process must answer before it is sent any other.
    pub greeting: Option<String>,
    pub startup_timeout: Option<Duration>,
}

impl Launch {
    fn startup_timeout(&self, call_timeout: Duration) -> Duration {
        self.startup_timeout.unwrap_or(call_timeout.max(MIN_STARTUP_TIMEOUT))
    }
}

/// The processes of one program. They end when this is dropped.
pub struct Pool {
    shared: Arc<Shared>,
    jobs: mpsc::UnboundedSender<Job>,
    drivers: OnceLock<Drivers>,
}

/// What a pool's drivers have in common.
struct Shared {
    launch: Launch,
    jobs: tokio::sync::Mutex<mpsc::UnboundedReceiver<Job>>,
    /// The process that [`Pool::start`] left for the first driver that needs one.
    spare: Mutex<Option<Process>>,
    health: Mutex<Health>,
}

#[derive(Default)]
struct Health {
    has_replied: bool,
    failed_starts: u32,
    /// The result of every later request, once the program has shown that it cannot answer any.
    refusal: Option<Failure>,
}

impl Health {
    fn note_reply(&mut self) {
        self.has_replied = true;
        self.failed_starts = 0;
    }

    fn note_failed_start(&mut self, failure: &Failure) {
        self.failed_starts += 1;
        // Another try would take as long again.
        if self.failed_starts >= MAX_FAILED_STARTS || failure.code == code::TIMEOUT {
            self.refusal = Some(failure.clone());
        }
    }
}

impl Pool {
    pub fn new(launch: Launch) -> Self {
        let (jobs, queue) = mpsc::unbounded_channel();
        let shared = Shared { launch, jobs: queue.into(), spare: Mutex::default(), health: Mutex::default() };
        Self { shared: Arc::new(shared), jobs, drivers: OnceLock::new() }
    }

    /// Starts a process ahead of the first request, and returns its reply to the greeting.
    pub async fn start(&self, timeout: Duration) -> Result<Option<String>, Failure> {
        let (process, reply) = Process::start(&self.shared.launch, timeout).await?;
        *lock(&self.shared.spare) = Some(process);
        Ok(reply)
    }

    pub async fn exchange(&self, call: ProgramCall) -> Exchanged {
        self.drivers.get_or_init(|| Drivers::spawn(&self.shared));
        let (caller, outcome) = oneshot::channel();
        // The queue is open for as long as `shared` lives.
        let _ = self.jobs.send(Job::new(call, caller));
        outcome.await.unwrap_or_else(|_| Failure::new(code::SCORER_ERROR, "the program was stopped").into())
    }
}

struct Drivers {
    closing: watch::Sender<bool>,
    /// Disconnects when the last driver has ended.
    ended: Mutex<std::sync::mpsc::Receiver<()>>,
}

impl Drivers {
    fn spawn(shared: &Arc<Shared>) -> Self {
        let closing = watch::Sender::new(false);
        let (alive, ended) = std::sync::mpsc::channel();
        for _ in 0..shared.launch.processes {
            let work = Driver::new(shared.clone()).run(closing.subscribe());
            let alive = alive.clone();
            tokio::spawn(async move {
                work.await;
                drop(alive);
            });
        }
        Self { closing, ended: Mutex::new(ended) }
    }
}

impl Drop for Drivers {
    fn drop(&mut self) {
        self.closing.send_replace(true);
        let _ = lock(&self.ended).recv_timeout(EXIT_GRACE * 2);
    }
}
