//! `python(call=…)`: the user's own Python code in one subprocess, which answers many calls at once.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use scorebox_model::{Entry, Failure, Json, Kind, Object, Plan, code};
use serde::Deserialize;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};

use super::Program;
use super::command::Process;
use crate::monitor::lock;
use crate::settings::from_object;

macro_rules! sources {
    ($($package:literal: $($module:literal)*;)*) => {
        [$($(($package, $module, include_str!(concat!("../../python/", $package, "/", $module, ".py"))),)*)*]
    };
}

/// The worker, and the SDK for an environment that lacks the `scorebox` package.
const SOURCES: &[(&str, &str, &str)] = &sources! {
    "scorebox": "__init__" "assessment" "entry" "host" "recording" "spans" "trace" "values";
    "scorebox_worker": "__init__" "adapters" "builtins" "prompts" "replies" "scorers" "server" "tracing";
};
const START: &str = "import sys; sys.path.append(sys.argv.pop()); from scorebox_worker.server import main; main()";

/// Calls a function or scorers of yours in your own Python environment, unsandboxed.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// The function, scorer or list of scorers, as `MODULE:NAME`.
    call: Option<String>,
    /// In place of `call`, a function that returns one. It is called once.
    factory: Option<String>,
    /// The interpreter; by default `python` or `python3` on PATH.
    python: Option<String>,
    /// The folder that it runs in and imports from; by default the suite's.
    cwd: PathBuf,
    /// Other keys, such as `prompt`, are keyword arguments of the factory, or else of each call.
    #[serde(flatten)]
    arguments: Object,
}

struct Request {
    entry: String,
    body: String,
    reply: oneshot::Sender<Result<String, Failure>>,
}

#[derive(Clone)]
struct Worker {
    entries: Vec<(Entry, Plan)>,
    requests: mpsc::UnboundedSender<Request>,
}

pub struct Python {
    config: Config,
    sources: TempDir,
    worker: tokio::sync::Mutex<Option<Worker>>,
}

impl Python {
    pub const NAME: &str = "python";

    pub fn new(config: Object) -> Result<Self> {
        let config: Config = from_object(config)?;
        ensure!(
            config.call.is_some() != config.factory.is_some(),
            "give either `call` or `factory`, as in python(call=\"app:answer_question\")"
        );
        let sources = tempfile::Builder::new().prefix("scorebox-").tempdir()?;
        for (package, module, text) in SOURCES {
            let folder = sources.path().join(package);
            fs_err::create_dir_all(&folder)?;
            fs_err::write(folder.join(module).with_extension("py"), text)?;
        }
        Ok(Self { config, sources, worker: tokio::sync::Mutex::default() })
    }

    pub fn entry(kind: Kind) -> Entry {
        let schema = schemars::schema_for!(Config).to_value();
        let description = schema["description"].as_str().map(str::to_owned);
        Entry { name: Self::NAME.into(), kind, description, config: Some(schema), ..Entry::default() }
    }

    /// Looks at the worker, which is started again if it has ended.
    async fn with_worker<T>(&self, look: impl FnOnce(&Worker) -> T) -> Result<T, Failure> {
        let mut worker = self.worker.lock().await;
        worker.take_if(|worker| worker.requests.is_closed());
        Ok(match &*worker {
            Some(running) => look(running),
            None => look(worker.insert(self.start().await?)),
        })
    }

    async fn start(&self) -> Result<Worker, Failure> {
        let Config { call, factory, python, cwd, arguments } = &self.config;
        let sources = self.sources.path().to_string_lossy();
        let start = |python: &str| Process::start(&[python, "-c", START, &sources].map(str::to_owned), cwd);
        let mut process = match python {
            Some(python) => start(python)?,
            None => start("python").or_else(|_| start("python3"))?,
        };
        let target = serde_json::json!({ "call": call, "factory": factory, "arguments": arguments });
        let mut greeting = String::new();
        // If it has gone, the greeting is empty.
        let _ = process.stdin.write_all(format!("{target}\n").as_bytes()).await;
        let _ = process.stdout.read_line(&mut greeting).await;
        let Ok(loaded) = serde_json::from_str::<Result<Vec<(Entry, Plan)>, Failure>>(&greeting) else {
            return Err(ended(&mut process, "Python ended while it loaded your code; it must be 3.10 or later").await);
        };
        let (requests, queue) = mpsc::unbounded_channel();
        let worker = Worker { entries: loaded?, requests };
        tokio::spawn(relay(process, queue));
        Ok(worker)
    }
}

#[async_trait]
impl Program for Python {
    async fn entries(&self, kind: Kind) -> Result<Vec<(Entry, Plan)>, Failure> {
        let entries = self.with_worker(|worker| worker.entries.clone()).await?;
        if kind == Kind::Scorer && entries.iter().any(|(entry, _)| entry.kind == Kind::Adapter) {
            return Err(Failure::new(code::SCORER_ERROR, "that is no scorer; decorate it with @scorer"));
        }
        Ok(entries)
    }

    async fn exchange(&self, entry: &str, body: String, timeout: Duration) -> Result<String, Failure> {
        let (reply, replied) = oneshot::channel();
        let request = Request { entry: entry.to_owned(), body, reply };
        self.with_worker(|worker| drop(worker.requests.send(request))).await?;
        match tokio::time::timeout(timeout, replied).await {
            Ok(reply) => reply.unwrap_or_else(|_| Err(Failure::new(code::SCORER_ERROR, ENDED))),
            Err(_) => {
                let message = format!("no result within {}; raise `--timeout`", humantime::format_duration(timeout));
                Err(Failure::new(code::TIMEOUT, message))
            }
        }
    }
}

const ENDED: &str = "the Python process ended during this call";

/// Sends lines of `ID ENTRY REQUEST`, parted by tabs, and hands each `ID REPLY` to its caller, until either side ends.
async fn relay(mut process: Process, mut queue: mpsc::UnboundedReceiver<Request>) {
    let waiting = Mutex::new(HashMap::new());
    let (stdin, stdout) = (&mut process.stdin, &mut process.stdout);
    let send = async {
        for id in 0u64.. {
            let Some(Request { entry, body, reply }) = queue.recv().await else { break };
            lock(&waiting).insert(id, reply);
            // Within JSON, a line break can only be white space.
            let line = format!("{id}\t{}\t{}\n", Json::of(&entry).get(), body.replace('\n', " "));
            if stdin.write_all(line.as_bytes()).await.is_err() {
                break;
            }
        }
    };
    let receive = async {
        let mut lines = stdout.lines();
        while let Ok(Some(line)) = lines.next_line().await {
            let Some((id, reply)) = line.split_once('\t') else { break };
            let Some(caller) = id.parse().ok().and_then(|id: u64| lock(&waiting).remove(&id)) else { break };
            let _ = caller.send(Ok(reply.to_owned()));
        }
    };
    tokio::select! { () = send => {}, () = receive => {} }
    queue.close();
    let failure = ended(&mut process, ENDED).await;
    for (_, caller) in lock(&waiting).drain() {
        let _ = caller.send(Err(failure.clone()));
    }
}

async fn ended(process: &mut Process, message: &str) -> Failure {
    Failure { details: process.stderr_tail().await, ..Failure::new(code::SCORER_ERROR, message) }
}
