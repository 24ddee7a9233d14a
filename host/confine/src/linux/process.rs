//! A confined process, and the exchange of messages with it.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::scratch::Scratch;
use super::spawn::spawn;
use super::watch::{self, Watch};
use crate::{Message, Patience, Policy, Stop};

/// The end is what is kept, because a traceback comes last.
const KEPT_PRINTS_BYTES: usize = 16 << 10;
const MAX_HEAD_BYTES: usize = 64;
const BLOCK_BYTES: usize = 64 << 10;

/// It is killed, and its folder removed, when this is dropped. It cannot have children.
pub struct Process {
    child: Child,
    input: ChildStdin,
    output: ChildStdout,
    prints: ChildStderr,
    received: Vec<u8>,
    printed: VecDeque<u8>,
    watch: Watch,
    has_ended: bool,
    scratch: Scratch,
}

impl Process {
    /// Starts the program of `policy`. If it cannot be confined, it does not start.
    pub fn start(policy: &Policy) -> io::Result<Self> {
        let scratch = Scratch::new(policy.shown.as_deref())?;
        let first_files = walkdir::WalkDir::new(scratch.path()).into_iter().count();
        let mut child = spawn(policy, &scratch)?;
        let process = Self {
            input: child.stdin.take().expect("it is piped"),
            output: child.stdout.take().expect("it is piped"),
            prints: child.stderr.take().expect("it is piped"),
            received: Vec::new(),
            printed: VecDeque::new(),
            watch: Watch::new(child.id(), policy.memory_bytes, first_files),
            has_ended: false,
            child,
            scratch,
        };
        process.signal(libc::SIGSTOP);
        for pipe in process.pipes() {
            // SAFETY: this call takes no pointer.
            if unsafe { libc::fcntl(pipe, libc::F_SETFL, libc::O_NONBLOCK) } < 0 {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(process)
    }

    /// Sends a message, and lets the process run until it has sent one.
    pub fn exchange(&mut self, kind: &str, text: &str, patience: &mut Patience<'_>) -> Result<Message, Stop> {
        let started = Instant::now();
        self.signal(libc::SIGCONT);
        let reply = self.converse(format!("{kind} {}\n{text}", text.len()).as_bytes(), patience, started);
        // Otherwise a thread of it could work on, unwatched.
        self.signal(libc::SIGSTOP);
        patience.time = patience.time.saturating_sub(started.elapsed());
        if reply.is_err() {
            self.kill();
        }
        self.read_prints();
        reply
    }

    /// The end of what it has printed since this was last called.
    pub fn take_printed(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.printed).into()
    }

    /// The most memory that it was seen to hold, in bytes.
    pub fn peak_memory(&self) -> u64 {
        self.watch.peak_memory
    }

    fn converse(&mut self, mut unsent: &[u8], patience: &Patience<'_>, started: Instant) -> Result<Message, Stop> {
        loop {
            if !unsent.is_empty() {
                match self.input.write(unsent) {
                    Ok(count) => unsent = &unsent[count..],
                    Err(error) if is_passing(&error) => {}
                    // It has gone, which reading will show.
                    Err(_) => unsent = &[],
                }
            }
            let [_, has_output, has_prints] = self.wait_for_pipes(!unsent.is_empty());
            if has_prints {
                self.read_prints();
            }
            self.watch.check(self.scratch.path())?;
            if has_output && !self.read_output() {
                return Err(Stop::Ended(self.manner_of_ending()));
            }
            if let Some(message) = self.take_message(patience.output_bytes)? {
                return if unsent.is_empty() { Ok(message) } else { Err(broken()) };
            }
            if started.elapsed() > patience.time || patience.stop.is_some_and(|stop| stop.load(Relaxed)) {
                return Err(Stop::Time);
            }
        }
    }

    fn pipes(&self) -> [RawFd; 3] {
        [self.input.as_raw_fd(), self.output.as_raw_fd(), self.prints.as_raw_fd()]
    }

    /// Which of the pipes are ready, after a short wait at most.
    fn wait_for_pipes(&self, is_sending: bool) -> [bool; 3] {
        let mut pipes = self.pipes().map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
        pipes[0].events = libc::POLLOUT;
        if !is_sending {
            pipes[0].fd = -1;
        }
        // SAFETY: the pointer is to three live `pollfd`s.
        unsafe { libc::poll(pipes.as_mut_ptr(), 3, watch::INTERVAL.as_millis() as libc::c_int) };
        pipes.map(|pipe| pipe.revents != 0)
    }

    /// False at the end of the output.
    fn read_output(&mut self) -> bool {
        match (&mut self.output).take(BLOCK_BYTES as u64).read_to_end(&mut self.received) {
            Ok(count) => count > 0,
            Err(error) => is_passing(&error),
        }
    }

    fn read_prints(&mut self) {
        let mut block = Vec::new();
        let _ = (&mut self.prints).take(BLOCK_BYTES as u64).read_to_end(&mut block);
        self.printed.extend(block);
        self.printed.drain(..self.printed.len().saturating_sub(KEPT_PRINTS_BYTES));
    }

    fn take_message(&mut self, most_bytes: u64) -> Result<Option<Message>, Stop> {
        let Some(head_end) = self.received.iter().take(MAX_HEAD_BYTES).position(|byte| *byte == b'\n') else {
            return if self.received.len() < MAX_HEAD_BYTES { Ok(None) } else { Err(broken()) };
        };
        let head = str::from_utf8(&self.received[..head_end]).map_err(|_| broken())?;
        let (kind, length) = head.split_once(' ').ok_or_else(broken)?;
        let length: u64 = length.parse().map_err(|_| broken())?;
        if length > most_bytes {
            return Err(Stop::Output);
        }
        let text = &self.received[head_end + 1..];
        if (text.len() as u64) < length {
            return Ok(None);
        }
        // What followed would be taken for the reply to the next message.
        if text.len() as u64 > length {
            return Err(broken());
        }
        let message = Message { kind: kind.to_owned(), text: String::from_utf8_lossy(text).into_owned() };
        self.received.clear();
        Ok(Some(message))
    }

    fn manner_of_ending(&mut self) -> String {
        self.kill();
        match self.child.wait() {
            Ok(status) if let Some(code) = status.code() => format!("exited with status {code}"),
            Ok(status) => format!("crashed ({status})"),
            Err(cause) => format!("ended: {cause}"),
        }
    }

    fn signal(&self, signal: libc::c_int) {
        if !self.has_ended {
            // SAFETY: this call takes no pointer, and the id stays the child's until it is waited for.
            unsafe { libc::kill(self.child.id() as libc::pid_t, signal) };
        }
    }

    fn kill(&mut self) {
        self.signal(libc::SIGKILL);
        self.has_ended = true;
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

fn is_passing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}

fn broken() -> Stop {
    Stop::Ended("wrote something that is no reply".into())
}
