//! The processes of one program, and the queue of requests that they share.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use scorebox_model::{Failure, code};
use tokio::sync::{mpsc, oneshot, watch};

use super::driver::Driver;
use super::launch::{EXIT_GRACE, Launch};
use super::queue::{Job, Seat, Shared};
use super::running::Process;
use crate::backend::partner::Partner;
use crate::backend::program::{Exchanged, ProgramCall};
use crate::monitor::lock;

/// The processes of one program. They end when this is dropped.
pub struct Pool {
    shared: Arc<Shared>,
    jobs: mpsc::UnboundedSender<Job>,
    drivers: OnceLock<Drivers>,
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
        let seat = call.partner.as_ref().and_then(Partner::take::<Seat>);
        let job = Job { only_for: seat.as_ref().map(|seat| seat.process), ..Job::new(call, caller) };
        // The queues are open for as long as the pool lives.
        let _ = seat.as_ref().map_or(&self.jobs, |seat| &seat.driver).send(job);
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
