//! `command(run=[…])`: long-lived subprocesses that answer one line of JSON with another.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use futures::FutureExt;
use schemars::JsonSchema;
use scorebox_model::text::excerpt;
use scorebox_model::{Entry, Failure, Kind, Need, Object, Plan, Scope, code};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::sync::Semaphore;

use super::Program;
use crate::monitor::lock;
use crate::settings::from_object;

const MAX_REPLY_BYTES: u64 = 64 << 20;
const KEPT_STDERR_BYTES: usize = 8 << 10;

/// Runs a program of yours, unsandboxed, and exchanges one line of JSON with it for each row.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Config {
    /// The program and its arguments. No shell reads them.
    run: Vec<String>,
    /// The folder that it runs in; by default the suite's.
    cwd: PathBuf,
    /// How many copies of it may run at once; by default one.
    processes: Option<u16>,
    /// The fields that it is sent; by default the whole row. `session` or `turns` make it a multi-turn scorer.
    needs: Option<Vec<String>>,
}

/// A line that looked like a reply was not one, so each later reply went to the row after its own.
#[derive(Debug, thiserror::Error)]
#[error(
    "`{name}` wrote more lines than it was sent rows (the last is `{line}`), so its replies cannot be matched to \
     them; write exactly one line of JSON for each row, and send the rest to standard error"
)]
pub struct OutOfStep {
    pub name: String,
    pub line: String,
}

pub struct Command {
    config: Config,
    turns: Semaphore,
    idle: Mutex<Vec<Process>>,
    slowest: Mutex<Duration>,
}

impl Command {
    pub const NAME: &str = "command";

    pub fn new(config: Object) -> Result<Self> {
        let config: Config = from_object(config)?;
        ensure!(!config.run.is_empty(), "`run` is missing; write it as in command(run=[\"python\", \"score.py\"])");
        let turns = Semaphore::new(config.processes.unwrap_or(1).max(1).into());
        Ok(Self { turns, config, idle: Mutex::default(), slowest: Mutex::default() })
    }

    pub fn entry(kind: Kind) -> Entry {
        let schema = schemars::schema_for!(Config).to_value();
        let description = schema["description"].as_str().map(str::to_owned);
        Entry { name: Self::NAME.into(), kind, description, config: Some(schema), ..Entry::default() }
    }
}

#[async_trait]
impl Program for Command {
    async fn entries(&self, kind: Kind) -> Result<Vec<(Entry, Plan)>, Failure> {
        // Starting it now refuses a misspelt program before the run.
        lock(&self.idle).push(Process::start(&self.config.run, &self.config.cwd)?);
        let whole_row = ["inputs", "tags", "outputs", "expectations", "answer", "trace"];
        let whole_row = if kind == Kind::Adapter { &whole_row[..2] } else { &whole_row };
        let needs: Vec<Need> = match &self.config.needs {
            Some(fields) => fields.iter().map(|field| Need { field: field.clone(), required: true }).collect(),
            None => whole_row.iter().map(|field| Need { field: (*field).into(), required: false }).collect(),
        };
        let is_multi_turn = needs.iter().any(|need| need.field == "session" || need.field == "turns");
        let scope = if is_multi_turn { Scope::Session } else { Scope::Row };
        Ok(vec![(Self::entry(kind), Plan { needs, scope, dynamic: true, ..Plan::default() })])
    }

    async fn exchange(&self, _entry: &str, request: String, timeout: Duration) -> Result<String, Failure> {
        let _turn = self.turns.acquire().await;
        let idle = lock(&self.idle).pop().and_then(Process::still_running);
        let mut process = idle.map_or_else(|| Process::start(&self.config.run, &self.config.cwd), Ok)?;
        let started = Instant::now();
        let failure = match tokio::time::timeout(timeout, process.exchange(request)).await {
            Ok(Ok(reply)) => {
                lock(&self.idle).push(process);
                let mut slowest = lock(&self.slowest);
                *slowest = started.elapsed().max(*slowest);
                return Ok(reply);
            }
            Ok(Err(message)) => Failure::new(code::SCORER_ERROR, message),
            Err(_) => Failure::new(
                code::TIMEOUT,
                format!(
                    "no reply within {}; flush after each line, or raise `--timeout`",
                    humantime::format_duration(timeout)
                ),
            ),
        };
        Err(Failure { details: process.stderr_tail().await, ..failure })
    }

    async fn leftover(&self) -> Option<String> {
        let patience = *lock(&self.slowest) * 2 + Duration::from_millis(500);
        let processes = std::mem::take(&mut *lock(&self.idle));
        let last_words = processes.into_iter().map(|process| tokio::time::timeout(patience, process.last_reply()));
        futures::future::join_all(last_words).await.into_iter().find_map(|reply| reply.ok()?)
    }
}

pub struct Process {
    child: Group,
    pub stdin: ChildStdin,
    pub stdout: BufReader<ChildStdout>,
    stderr: Arc<Mutex<Vec<u8>>>,
    stderr_reader: tokio::task::JoinHandle<()>,
}

impl Process {
    pub fn start(run: &[String], cwd: &Path) -> Result<Self, Failure> {
        let program = &run[0];
        let mut command = tokio::process::Command::new(program);
        command.args(&run[1..]).current_dir(cwd).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // In a group of its own, it does not get the terminal's Ctrl-C, which would turn rows into errors.
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command
            .spawn()
            .map_err(|cause| Failure::new(code::SCORER_ERROR, format!("cannot start `{program}`: {cause}")))?;
        let (Some(stdin), Some(stdout), Some(mut pipe)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three streams are piped");
        };
        let stderr: Arc<Mutex<Vec<u8>>> = Arc::default();
        let tail = stderr.clone();
        let stderr_reader = tokio::spawn(async move {
            let mut block = [0; 4096];
            while let Ok(length @ 1..) = pipe.read(&mut block).await {
                let mut tail = lock(&tail);
                tail.extend_from_slice(&block[..length]);
                let excess = tail.len().saturating_sub(KEPT_STDERR_BYTES);
                tail.drain(..excess);
            }
        });
        Ok(Self { child: Group(child), stdin, stdout: BufReader::new(stdout), stderr, stderr_reader })
    }

    fn still_running(mut self) -> Option<Self> {
        matches!(self.child.0.try_wait(), Ok(None)).then_some(self)
    }

    async fn exchange(&mut self, mut request: String) -> Result<String, String> {
        self.refuse_stray_output()?;
        request.push('\n');
        // If it has gone, the read below says how.
        let _ = self.stdin.write_all(request.as_bytes()).await;
        let mut reply = String::new();
        let read = (&mut self.stdout).take(MAX_REPLY_BYTES + 1).read_line(&mut reply).await;
        if read.map_err(|cause| format!("cannot read its reply: {cause}"))? == 0 {
            let status = self.child.0.wait().await.map_err(|cause| cause.to_string())?;
            return Err(format!("the command ended without a reply ({status})"));
        }
        if reply.trim_end_matches('\n').len() as u64 > MAX_REPLY_BYTES {
            return Err(format!("its reply is longer than {} MiB", MAX_REPLY_BYTES >> 20));
        }
        self.refuse_stray_output()?;
        // Python writes NaN bare. That is a bad value, not a sign of a stray line.
        if !reply.contains("NaN")
            && !reply.contains("Infinity")
            && serde_json::from_str::<serde::de::IgnoredAny>(&reply).is_err()
        {
            return Err(stray(&reply));
        }
        lock(&self.stderr).clear();
        Ok(reply)
    }

    /// Ends its input, and returns any JSON that it still writes.
    async fn last_reply(self) -> Option<String> {
        let Self { child: _running, stdin, stdout, .. } = self;
        drop(stdin);
        let mut line = String::new();
        stdout.take(MAX_REPLY_BYTES).read_line(&mut line).await.ok()?;
        serde_json::from_str::<serde::de::IgnoredAny>(&line).is_ok().then(|| excerpt(&line, 100))
    }

    /// A second line would be taken for the next row's reply.
    fn refuse_stray_output(&mut self) -> Result<(), String> {
        match self.stdout.fill_buf().now_or_never() {
            Some(Ok(bytes)) if !bytes.is_empty() => Err(stray(&String::from_utf8_lossy(bytes))),
            _ => Ok(()),
        }
    }

    pub async fn stderr_tail(&mut self) -> Option<String> {
        self.child.kill();
        let _ = tokio::time::timeout(Duration::from_millis(200), &mut self.stderr_reader).await;
        Some(String::from_utf8_lossy(&lock(&self.stderr)).into_owned()).filter(|text| !text.is_empty())
    }
}

/// A child and what it started, such as the program behind a wrapper script. They end together.
struct Group(Child);

impl Group {
    fn kill(&self) {
        #[cfg(unix)]
        if let Some(group) = self.0.id().and_then(|id| rustix::process::Pid::from_raw(id as i32)) {
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

fn stray(output: &str) -> String {
    format!(
        "it printed `{}`; write exactly one line of JSON for each row, and send the rest to standard error",
        excerpt(output, 100)
    )
}
