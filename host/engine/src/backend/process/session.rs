//! One running process, with the requests that it has been sent.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use scorebox_model::Kind;
use scorebox_model::text::excerpt;

use super::lines::Flaw;
use super::queue::Job;
use super::running::Process;

/// How long a program that has never replied has to show that a flawed reply was only a line of its log.
pub const FLAWED_REPLY_GRACE: Duration = Duration::from_secs(5);
pub const STALL_POLL: Duration = Duration::from_millis(300);

/// A request that has been sent and not answered.
pub struct Waiting {
    pub job: Job,
    /// Where it begins in the process's input.
    pub position: u64,
    pub sent_at: Instant,
    /// When it was last seen unread.
    pub read_at: Instant,
    pub is_read: bool,
    /// It was sent while another was waiting.
    pub is_ahead: bool,
    pub flawed_reply: Option<FlawedReply>,
}

pub struct FlawedReply {
    pub flaw: Flaw,
    pub text: String,
    /// When to look whether the program takes itself to have replied.
    pub review_at: Option<Instant>,
}

/// What is known of the process that is running.
pub struct Session {
    pub process: Process,
    pub waiting: BTreeMap<u64, Waiting>,
    pub last_reply_at: Option<Instant>,
    /// It has read a request, and so has started up.
    pub is_ready: bool,
    /// It holds a request that timed out, and is replaced when it has answered the others.
    pub is_retiring: bool,
    pub stall_check_at: Instant,
    pub was_stalled: bool,
}

impl Session {
    pub fn new(process: Process) -> Self {
        Self {
            process,
            waiting: BTreeMap::new(),
            last_reply_at: None,
            is_ready: false,
            is_retiring: false,
            stall_check_at: Instant::now(),
            was_stalled: false,
        }
    }

    /// Requests are read in order, so the newest tells.
    pub fn has_unread(&self) -> bool {
        self.waiting.values().next_back().is_some_and(|newest| !newest.is_read)
    }

    pub fn note_reads(&mut self) {
        if !self.has_unread() {
            return;
        }
        let now = Instant::now();
        let bytes_read = self.process.input.bytes_read();
        for waiting in self.waiting.values_mut().rev().take_while(|waiting| !waiting.is_read) {
            waiting.is_read = bytes_read > waiting.position;
            if waiting.is_read {
                self.is_ready = true;
            } else {
                waiting.read_at = now;
            }
        }
    }

    /// `since`, or the last reply if that came later.
    pub fn turn_from(&self, since: Instant) -> Instant {
        self.last_reply_at.map_or(since, |replied| replied.max(since))
    }

    pub fn note_flawed(&mut self, flaw: Flaw, text: &str) {
        self.note_reads();
        let waiting = match flaw {
            Flaw::NoResult(id) => self.waiting.get_mut(&id),
            // What it prints before it has read a request is no reply.
            Flaw::NoId | Flaw::NotJson => self.waiting.values_mut().next().filter(|oldest| oldest.is_read),
        };
        if let Some(waiting) = waiting {
            let review_at = Some(Instant::now() + FLAWED_REPLY_GRACE);
            waiting.flawed_reply = Some(FlawedReply { flaw, text: excerpt(text, 200), review_at });
        }
    }
}

pub fn kind_of(waiting: &BTreeMap<u64, Waiting>, id: u64) -> Option<Kind> {
    waiting.get(&id).map(|waiting| waiting.job.call.kind)
}
