//! The requests that wait for a process, and what all the processes of a program have shown so far.

use std::sync::Mutex;
use std::time::Duration;

use scorebox_model::{Failure, code};
use tokio::sync::{mpsc, oneshot};

use super::launch::Launch;
use super::running::Process;
use crate::backend::program::{Exchanged, ProgramCall};

/// After this many starts in a row that came to nothing, the remaining rows are not tried.
const MAX_FAILED_STARTS: u32 = 3;

/// What a pool's drivers have in common.
pub struct Shared {
    pub launch: Launch,
    pub jobs: tokio::sync::Mutex<mpsc::UnboundedReceiver<Job>>,
    /// The process that the pool left for the first driver that needs one.
    pub spare: Mutex<Option<Process>>,
    pub health: Mutex<Health>,
}

#[derive(Default)]
pub struct Health {
    pub has_replied: bool,
    pub failed_starts: u32,
    /// The result of every later request, once the program has shown that it cannot answer any.
    pub refusal: Option<Failure>,
}

impl Health {
    pub fn note_reply(&mut self) {
        self.has_replied = true;
        self.failed_starts = 0;
    }

    pub fn note_failed_start(&mut self, failure: &Failure) {
        self.failed_starts += 1;
        // Another try would take as long again.
        if self.failed_starts >= MAX_FAILED_STARTS || failure.code == code::TIMEOUT {
            self.refusal = Some(failure.clone());
        }
    }
}

pub struct Job {
    pub call: ProgramCall,
    pub caller: oneshot::Sender<Exchanged>,
    /// How often it has been sent to a process.
    pub tries: u32,
    /// The process that answered the earlier turns of its conversation, by its number with its driver.
    pub only_for: Option<u64>,
}

/// Where the next turn of a conversation must go.
pub struct Seat {
    pub driver: mpsc::UnboundedSender<Job>,
    pub process: u64,
}

impl Job {
    pub fn new(call: ProgramCall, caller: oneshot::Sender<Exchanged>) -> Self {
        Self { call, caller, tries: 0, only_for: None }
    }

    pub fn finish(self, reply: Result<String, Failure>, elapsed: Duration) {
        // Nobody waits for the requests of a run that was stopped.
        let _ = self.caller.send(Exchanged { reply, elapsed });
    }
}

pub fn deliver(replies: Vec<((Job, String), Duration)>) {
    for ((job, reply), elapsed) in replies {
        job.finish(Ok(reply), elapsed);
    }
}
