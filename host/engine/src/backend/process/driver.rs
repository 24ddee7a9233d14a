//! The task that keeps one process of a pool running: it sends requests, matches replies to them and times both.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use scorebox_model::{Failure, code};
use tokio::sync::{mpsc, watch};

use super::input::READ_POLL;
use super::lines::{self, FIRST_ID, Line};
use super::output::Output;
use super::overlap::{Overlap, Pace, Timing};
use super::queue::{Job, Seat, Shared, deliver};
use super::running::Process;
use super::session::{STALL_POLL, Session, Waiting, kind_of};
use crate::monitor::lock;

/// How often the clocks are looked at. A program that answers sooner gains nothing from a batch, and is sent none.
const TICK: Duration = Duration::from_millis(20);

pub struct Driver {
    pub(super) shared: Arc<Shared>,
    pub(super) session: Option<Session>,
    pub(super) overlap: Overlap<(Job, String)>,
    /// Requests that were lost with a process. Each is sent again alone, so that only the one at fault fails.
    pub(super) retries: VecDeque<Job>,
    pub(super) next_id: u64,
    pub(super) check_at: Instant,
    /// The later turns of the conversations that its process has begun.
    own_jobs: (mpsc::UnboundedSender<Job>, mpsc::UnboundedReceiver<Job>),
    processes_started: u64,
}

enum Event {
    Job(Job),
    Output(Option<Output>),
    Tick,
}

impl Driver {
    pub fn new(shared: Arc<Shared>) -> Self {
        let overlap = Overlap::new(shared.launch.concurrency);
        Self {
            shared,
            session: None,
            overlap,
            retries: VecDeque::new(),
            next_id: FIRST_ID,
            check_at: Instant::now(),
            own_jobs: mpsc::unbounded_channel(),
            processes_started: 0,
        }
    }

    pub async fn run(mut self, mut closing: watch::Receiver<bool>) {
        tokio::select! {
            () = self.serve() => {}
            _ = closing.changed() => {}
        }
        if let Some(Session { mut process, waiting, .. }) = self.session.take() {
            if waiting.is_empty() {
                process.dismiss().await;
            }
            process.end().await;
        }
    }

    async fn serve(&mut self) {
        loop {
            match self.next_event().await {
                Event::Job(job) => self.send(job).await,
                Event::Output(Some(Output::Line { text, at })) => self.receive(text, at),
                Event::Output(Some(Output::TooLong)) => self.lose_process(super::running::too_long()).await,
                Event::Output(None) => self.handle_exit().await,
                Event::Tick => self.tick().await,
            }
            if let Some(retired) = self.session.take_if(|session| session.is_retiring && session.waiting.is_empty()) {
                retired.process.end().await;
            }
        }
    }

    async fn next_event(&mut self) -> Event {
        let is_busy = self.session.as_ref().is_some_and(|session| !session.waiting.is_empty());
        if !is_busy && let Some(job) = self.retries.pop_front() {
            return Event::Job(job);
        }
        // Before the lines, so that a program that never stops printing still times out.
        if is_busy && Instant::now() >= self.check_at + TICK {
            return Event::Tick;
        }
        let has_room = self.has_room();
        let (jobs, own_jobs, session) = (&self.shared.jobs, &mut self.own_jobs.1, &mut self.session);
        let output = async {
            match session {
                Some(session) => session.process.next().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            output = output => Event::Output(output),
            Some(job) = own_jobs.recv(), if has_room => Event::Job(job),
            Some(job) = async { jobs.lock().await.recv().await }, if has_room => Event::Job(job),
            () = tokio::time::sleep_until(self.check_at.into()), if is_busy => Event::Tick,
        }
    }

    fn has_room(&self) -> bool {
        let Some(session) = &self.session else { return true };
        let Some(oldest) = session.waiting.values().next() else { return true };
        let is_retrying = oldest.job.tries > 1 || !self.retries.is_empty();
        if is_retrying || session.is_retiring {
            return false;
        }
        match self.overlap.pace {
            Pace::OneAtATime => false,
            Pace::AtOnce(limit) => session.waiting.len() < limit,
            Pace::Unknown => self.overlap.is_batch_open() && !session.has_unread() && oldest.read_at.elapsed() >= TICK,
        }
    }

    async fn send(&mut self, mut job: Job) {
        if job.caller.is_closed() {
            return;
        }
        let refusal = lock(&self.shared.health).refusal.clone();
        if let Some(refusal) = refusal {
            return job.finish(Err(refusal), Duration::ZERO);
        }
        if job.only_for.is_some_and(|process| self.session.is_none() || process != self.processes_started) {
            let lost = Failure::new(code::PREDICT_ERROR, "the process that had the conversation so far has ended");
            return job.finish(Err(lost), Duration::ZERO);
        }
        self.processes_started += u64::from(self.session.is_none());
        let session = match &mut self.session {
            Some(session) => session,
            None => match start(&self.shared, job.call.timeout).await {
                Ok(process) => self.session.insert(Session::new(process)),
                Err(failure) => return job.finish(Err(failure), Duration::ZERO),
            },
        };
        let is_ahead = !session.waiting.is_empty();
        if !is_ahead && session.is_ready {
            session.process.log.clear();
        }
        let now = Instant::now();
        let position = session.process.input.send(lines::request(self.next_id, &job.call.request));
        job.tries += 1;
        let waiting =
            Waiting { job, position, sent_at: now, read_at: now, is_read: false, is_ahead, flawed_reply: None };
        session.waiting.insert(self.next_id, waiting);
        session.stall_check_at = now + STALL_POLL;
        session.was_stalled = false;
        self.next_id += 1;
        self.check_at = if is_ahead { self.check_at.min(now + READ_POLL) } else { now + READ_POLL };
    }

    fn receive(&mut self, text: String, at: Instant) {
        let Some(session) = &mut self.session else { return };
        match lines::classify(&text, |id| kind_of(&session.waiting, id)) {
            Line::Reply(id) => self.accept(id, text, at),
            Line::Flawed(flaw) => {
                session.note_flawed(flaw, &text);
                session.process.log_line(&text);
            }
            Line::Log => session.process.log_line(&text),
        }
    }

    fn accept(&mut self, id: u64, reply: String, at: Instant) {
        let Some(session) = &mut self.session else { return };
        let Some(answered) = session.waiting.remove(&id) else { return };
        let timing = Timing {
            id,
            since_read: at.saturating_duration_since(answered.read_at),
            since_turn: at.saturating_duration_since(session.turn_from(answered.read_at)),
            is_early: session.waiting.keys().next().is_some_and(|oldest| *oldest < id),
            is_last: session.waiting.is_empty(),
        };
        session.last_reply_at = Some(at);
        session.is_ready = true;
        session.was_stalled = false;
        lock(&self.shared.health).note_reply();
        // It left the next request alone while it worked, as a plain loop does.
        let was_left_alone = |next: &Waiting| !next.is_read && next.read_at >= next.sent_at + TICK;
        if self.overlap.pace == Pace::Unknown && session.waiting.get(&(id + 1)).is_some_and(was_left_alone) {
            self.overlap.pace = Pace::OneAtATime;
        }
        if let Some(partner) = &answered.job.call.partner {
            partner.keep(Seat { driver: self.own_jobs.0.clone(), process: self.processes_started });
        }
        deliver(self.overlap.note((answered.job, reply), timing));
    }

    async fn tick(&mut self) {
        let Some(session) = &mut self.session else { return };
        session.note_reads();
        self.check_at = Instant::now() + if session.has_unread() { READ_POLL } else { TICK };
        self.check_for_faults().await;
    }
}

async fn start(shared: &Shared, call_timeout: Duration) -> Result<Process, Failure> {
    let spare = lock(&shared.spare).take();
    if let Some(process) = spare {
        return Ok(process);
    }
    let started = Process::start(&shared.launch, call_timeout).await;
    if let Err(failure) = &started {
        lock(&shared.health).note_failed_start(failure);
    }
    started.map(|(process, _)| process)
}
