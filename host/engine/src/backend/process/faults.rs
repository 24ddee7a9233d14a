//! A process has ended, or does not reply: what the cause is, and which requests pay for it.

use std::time::{Duration, Instant};

use scorebox_model::{Failure, code, spelled};

use super::driver::Driver;
use super::lines::{Flaw, example};
use super::overlap::Pace;
use super::queue::deliver;
use super::running::slow_start;
use super::session::{FlawedReply, STALL_POLL, Session, Waiting, kind_of};
use crate::monitor::lock;

/// How long a process that is not busy may take to read its input, or to write what it held back.
const RESPONSE_TIME: Duration = Duration::from_millis(300);
/// A request that processes keep ending on without reading it is given up after this many.
const MAX_TRIES: u32 = 3;

/// Who pays when a process is ended. The other requests that it had are sent again.
#[derive(Clone, Copy)]
enum Blame {
    Request(u64),
    Nobody,
    /// It never came to read a request.
    Start,
    /// No process of this program would do better.
    Program,
}

impl Driver {
    pub(super) async fn handle_exit(&mut self) {
        let Some(session) = &mut self.session else { return };
        let ending = session.process.ending().await;
        let has_flawed_reply = session.waiting.values().any(|waiting| waiting.flawed_reply.is_some());
        if has_flawed_reply && session.process.has_succeeded() {
            return self.handle_missing_reply().await;
        }
        self.lose_process(Failure::new(code::SCORER_ERROR, format!("the process ended without a reply ({ending})")))
            .await;
    }

    /// Ends the process. A request is at fault only if the process was working on no other.
    pub(super) async fn lose_process(&mut self, failure: Failure) {
        let Some(session) = &mut self.session else { return };
        session.note_reads();
        let read: Vec<u64> = session.waiting.iter().filter(|(_, waiting)| waiting.is_read).map(|(id, _)| *id).collect();
        let blame = match read[..] {
            [only] => Blame::Request(only),
            _ if session.is_ready => Blame::Nobody,
            _ => Blame::Start,
        };
        self.end_process(failure, blame).await;
    }

    pub(super) async fn check_for_faults(&mut self) {
        let Some(session) = &mut self.session else { return };
        let Some(oldest) = session.waiting.values().next() else { return };
        if !session.is_ready {
            let limit = self.shared.launch.startup_timeout(oldest.job.call.timeout);
            if oldest.sent_at.elapsed() >= limit {
                self.end_process(slow_start("not reading its standard input", limit), Blame::Start).await;
            }
            return;
        }
        let is_overdue = session.turn_from(oldest.clock_start()).elapsed() >= oldest.job.call.timeout;
        let is_shared = matches!(self.overlap.pace, Pace::AtOnce(_));
        // The threads of a program that is known to reply may be waiting for each other, or for more requests.
        let is_proven = self.shared.launch.greeting.is_some() || lock(&self.shared.health).has_replied;
        let could_stall = !is_shared || !is_proven;
        if could_stall && session.has_stalled() {
            self.handle_stall().await;
        } else if is_shared {
            self.check_shared_process().await;
        } else if is_overdue {
            self.handle_timeout_in_turn().await;
        } else {
            self.review_flawed_reply().await;
        }
    }

    async fn handle_stall(&mut self) {
        let Some(session) = &mut self.session else { return };
        if session.held_back_reply().await {
            self.end_process(unflushed(), Blame::Program).await;
        } else {
            self.handle_missing_reply().await;
        }
    }

    /// Every request of a process that works on several has its own clock.
    async fn check_shared_process(&mut self) {
        let Some(session) = &mut self.session else { return };
        let is_late = |waiting: &Waiting| waiting.clock_start().elapsed() >= waiting.job.call.timeout;
        let Some((&id, late)) = session.waiting.iter().find(|(_, waiting)| is_late(waiting)) else {
            return self.review_flawed_reply().await;
        };
        let failure = late.timed_out();
        // One request can freeze them all, as by holding Python's lock or Node's loop.
        if session.waiting.len() == 1 || !session.process.input.is_being_read(RESPONSE_TIME * 3).await {
            return self.lose_process(failure).await;
        }
        session.is_retiring = true;
        if let Some(late) = session.waiting.remove(&id) {
            late.fail(Failure { details: session.process.log.text(), ..failure });
        }
        self.check_at = Instant::now();
    }

    /// Only the oldest request of a process that takes them in turn can be late.
    async fn handle_timeout_in_turn(&mut self) {
        let has_replied = lock(&self.shared.health).has_replied;
        let Some(session) = &mut self.session else { return };
        let Some((&id, oldest)) = session.waiting.first_key_value() else { return };
        let failure = oldest.timed_out();
        let blame = if oldest.is_read { Blame::Request(id) } else { Blame::Nobody };
        let has_flawed_reply = oldest.flawed_reply.is_some();
        if !has_replied && session.process.input.is_being_read(RESPONSE_TIME).await {
            if session.held_back_reply().await {
                return self.end_process(unflushed(), Blame::Program).await;
            }
            if has_flawed_reply {
                return self.handle_missing_reply().await;
            }
        }
        self.end_process(failure, blame).await;
    }

    /// Spares a program whose first reply is flawed the whole timeout, where no stall can be seen.
    async fn review_flawed_reply(&mut self) {
        let Some(session) = &mut self.session else { return };
        let Some(flawed) = session.waiting.values_mut().next().and_then(|oldest| oldest.flawed_reply.as_mut()) else {
            return;
        };
        let is_due = flawed.review_at.take_if(|due| Instant::now() >= *due).is_some();
        if !is_due || lock(&self.shared.health).has_replied {
            return;
        }
        if session.process.input.is_being_read(RESPONSE_TIME).await && !session.process.has_lines() {
            self.handle_missing_reply().await;
        }
    }

    /// The process is done with its oldest request, and has not replied to it.
    async fn handle_missing_reply(&mut self) {
        let Some((&id, oldest)) = self.session.as_ref().and_then(|session| session.waiting.first_key_value()) else {
            return;
        };
        let has_replied = lock(&self.shared.health).has_replied;
        let kind = oldest.job.call.kind;
        let failure = match &oldest.flawed_reply {
            Some(FlawedReply { flaw, text, .. }) => flaw.explain(text, kind),
            None => Failure::new(
                code::SCORER_ERROR,
                format!("it went on without a reply; print {} on a line of its own for each request", example(kind)),
            ),
        };
        let blame = match &oldest.flawed_reply {
            Some(FlawedReply { flaw: Flaw::NoId, .. }) if !has_replied => Blame::Program,
            // Something that the program ran for the request before, such as `ssh`, may have swallowed this one.
            None if oldest.is_ahead => Blame::Nobody,
            _ => Blame::Request(id),
        };
        if !has_replied {
            lock(&self.shared.health).note_failed_start(&failure);
        }
        self.end_process(failure, blame).await;
    }

    async fn end_process(&mut self, failure: Failure, blame: Blame) {
        deliver(self.overlap.end_batch());
        let Some(Session { process, waiting, .. }) = self.session.take() else { return };
        let failure = Failure { details: process.end().await, ..failure };
        match blame {
            Blame::Start => lock(&self.shared.health).note_failed_start(&failure),
            Blame::Program => lock(&self.shared.health).refusal = Some(failure.clone()),
            Blame::Request(_) | Blame::Nobody => {}
        }
        for (id, waiting) in waiting {
            let is_at_fault = match blame {
                Blame::Request(blamed) => id == blamed,
                Blame::Nobody => false,
                Blame::Start | Blame::Program => true,
            };
            if is_at_fault || waiting.job.tries >= MAX_TRIES {
                waiting.fail(failure.clone());
            } else {
                self.retries.push_back(waiting.job);
            }
        }
    }
}

impl Session {
    /// Its threads are not all looked at in the same instant, so it takes two looks in a row.
    fn has_stalled(&mut self) -> bool {
        if Instant::now() < self.stall_check_at {
            return false;
        }
        self.stall_check_at = Instant::now() + STALL_POLL;
        let is_stalled = self.process.is_stalled();
        std::mem::replace(&mut self.was_stalled, is_stalled) && is_stalled
    }

    /// Ends its input, and tells whether a reply then comes out of its buffer.
    async fn held_back_reply(&mut self) -> bool {
        self.process.input.close();
        // A stalled process has no work left that could be taken for a flush, so it can be given longer.
        let patience = if self.was_stalled { RESPONSE_TIME * 10 } else { RESPONSE_TIME };
        let reply = self.process.reply_to(|id| kind_of(&self.waiting, id));
        matches!(tokio::time::timeout(patience, reply).await, Ok(Some(_)))
    }
}

impl Waiting {
    fn clock_start(&self) -> Instant {
        if self.is_read { self.read_at } else { self.sent_at }
    }

    fn timed_out(&self) -> Failure {
        let limit = humantime::format_duration(self.job.call.timeout);
        Failure::new(
            code::TIMEOUT,
            format!(
                "no reply within {limit}; if it is only slow, raise `{option}`",
                option = spelled!("--timeout", "limits={{\"timeout\": …}}")
            ),
        )
    }

    fn fail(self, failure: Failure) {
        self.job.finish(Err(failure), self.read_at.elapsed());
    }
}

fn unflushed() -> Failure {
    let fix = "flush standard output after each line, as in print(…, flush=True)";
    Failure::new(code::SCORER_ERROR, format!("it does not flush: its reply came only when its input ended; {fix}"))
}
