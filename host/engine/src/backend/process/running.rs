//! One process, from its start to its end.

use std::io;
use std::process::Stdio;
use std::time::{Duration, Instant};

use scorebox_model::{Failure, Kind, code, spelled};
use tokio::process::{Child, Command};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{timeout, timeout_at};

use super::family::Family;
use super::input::Input;
use super::launch::{EXIT_GRACE, Launch};
use super::lines::{self, Line};
use super::output::{Log, MAX_LINE_BYTES, Output, read_lines};
use super::stall;
use crate::backend::reported::error_in;

const GREETING_ID: u64 = 0;
/// How long to wait for the pipes of a process that has ended. They close at once, unless something escaped its family.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Process {
    pub input: Input,
    pub log: Log,
    family: Family,
    child: Child,
    lines: mpsc::Receiver<Output>,
    log_reader: JoinHandle<()>,
    exited_at: Option<Instant>,
}

impl Process {
    /// Starts a process, and returns it with its reply to the greeting.
    pub async fn start(launch: &Launch, call_timeout: Duration) -> Result<(Self, Option<String>), Failure> {
        let mut process = Self::spawn_any(launch)?;
        let Some(greeting) = &launch.greeting else { return Ok((process, None)) };
        let limit = launch.startup_timeout(call_timeout);
        process.input.send(lines::request(GREETING_ID, greeting));
        let failure = match timeout(limit, process.reply_to(|id| (id == GREETING_ID).then_some(Kind::Scorer))).await {
            Ok(Some(reply)) => match error_in(&reply) {
                None => return Ok((process, Some(reply))),
                Some(failure) => return Err(failure),
            },
            Ok(None) => {
                let ending = process.ending().await;
                Failure::new(code::SCORER_ERROR, format!("the process ended while it loaded your code ({ending})"))
            }
            Err(_) => slow_start("loading your code", limit),
        };
        Err(Failure { details: process.end().await, ..failure })
    }

    fn spawn_any(launch: &Launch) -> Result<Self, Failure> {
        let mut problem = String::new();
        for name in &launch.names {
            match Self::spawn(name, launch) {
                Ok(process) => return Ok(process),
                Err(_) if !launch.cwd.is_dir() => {
                    problem = format!("`cwd` is {}, which is no folder", launch.cwd.display())
                }
                Err(cause) => problem = format!("cannot start `{name}`: {cause}"),
            }
        }
        Err(Failure::new(code::SCORER_ERROR, problem))
    }

    fn spawn(name: &str, launch: &Launch) -> io::Result<Self> {
        let mut command = Command::new(name);
        command.args(&launch.arguments).current_dir(&launch.cwd).kill_on_drop(true);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut family = Family::found(&mut command)?;
        let (mut child, input) = Input::spawn(&mut command)?;
        family.adopt(&child);
        let lines = read_lines(child.stdout.take().expect("it is piped"));
        let log = Log::default();
        let log_reader = tokio::spawn(log.clone().follow(child.stderr.take().expect("it is piped")));
        Ok(Self { input, log, family, child, lines, log_reader, exited_at: None })
    }

    /// Its next line, or nothing once it can write no more. It is safe to cancel.
    pub async fn next(&mut self) -> Option<Output> {
        tokio::select! {
            biased;
            output = self.lines.recv() => return output,
            _ = self.child.wait() => {}
        }
        // A helper that outlives it would hold the pipe open.
        self.family.end().await;
        let deadline = *self.exited_at.get_or_insert_with(Instant::now) + DRAIN_TIMEOUT;
        timeout_at(deadline.into(), self.lines.recv()).await.ok()?
    }

    /// Its next reply to a request that `kind_of` knows.
    pub async fn reply_to(&mut self, kind_of: impl Fn(u64) -> Option<Kind>) -> Option<String> {
        while let Output::Line { text, .. } = self.next().await? {
            if let Line::Reply(_) = lines::classify(&text, &kind_of) {
                return Some(text);
            }
            self.log_line(&text);
        }
        None
    }

    pub fn log_line(&self, text: &str) {
        self.log.append(text.as_bytes());
        self.log.append(b"\n");
    }

    pub fn has_lines(&self) -> bool {
        !self.lines.is_empty()
    }

    /// Whether it is known to do nothing but wait for a request.
    pub fn is_stalled(&self) -> bool {
        match (&self.input.pipe, self.child.id()) {
            (Some(pipe), Some(id)) => !self.has_lines() && stall::waits_only_for(pipe, id),
            _ => false,
        }
    }

    /// Why it writes no more, such as its exit status.
    pub async fn ending(&mut self) -> String {
        match timeout(DRAIN_TIMEOUT, self.child.wait()).await {
            Ok(Ok(status)) => status.to_string(),
            _ => "it closed its standard output".to_owned(),
        }
    }

    pub fn has_succeeded(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(Some(status)) if status.success())
    }

    /// Ends its input, and gives it a moment to leave by itself.
    pub async fn dismiss(&mut self) {
        self.input.close();
        let _ = timeout(EXIT_GRACE, async { while self.next().await.is_some() {} }).await;
        let _ = timeout(EXIT_GRACE / 10, self.child.wait()).await;
    }

    /// Kills it with all that it started, and returns the end of its log.
    pub async fn end(mut self) -> Option<String> {
        let _ = self.child.start_kill();
        self.family.end().await;
        let _ = timeout(DRAIN_TIMEOUT, futures::future::join(self.child.wait(), &mut self.log_reader)).await;
        self.log.text()
    }
}

/// A process has not come to the end of `activity` within `limit`.
pub fn slow_start(activity: &str, limit: Duration) -> Failure {
    let limit = humantime::format_duration(limit);
    let option = spelled!("--timeout", "limits={{\"timeout\": …}}");
    let fix = format!("see what it waits for, or raise `{option}` or its `startup_timeout`");
    Failure::new(code::TIMEOUT, format!("the process was still {activity} after {limit}; {fix}"))
}

pub fn too_long() -> Failure {
    Failure::new(code::SCORER_ERROR, format!("its reply is longer than {} MiB", MAX_LINE_BYTES >> 20))
}
