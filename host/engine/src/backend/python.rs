//! `python(call=…)`: the user's own Python code in one subprocess, which answers many calls at once.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use scorebox_assets::{PYTHON_SDK, PYTHON_WORKER};
use scorebox_model::{Entry, Failure, Json, Kind, Object, Plan, code};
use scorebox_suite::{Timeout, from_object};
use serde::Deserialize;
use tempfile::TempDir;

use super::process::{Launch, Pool};
use super::program::{Exchanged, Program, ProgramCall};

const START: &str = "import sys; sys.version_info >= (3, 10) or sys.exit('Python must be 3.10 or later'); \
                     sys.path.append(sys.argv.pop()); from scorebox_worker.server import main; main()";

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
    /// How long your code may take to load; by default as long as a call, and at least 5 seconds.
    startup_timeout: Option<Timeout>,
    /// Other keys, such as `prompt`, are keyword arguments of the factory, or else of each call.
    #[serde(flatten)]
    arguments: Object,
}

pub struct Python {
    pool: Pool,
    /// The worker's code, for as long as a process may be started.
    _sources: TempDir,
}

impl Python {
    pub const NAME: &str = super::program_config::PYTHON;

    pub fn new(config: Object) -> Result<Self> {
        let config: Config = from_object(config)?;
        ensure!(
            config.call.is_some() != config.factory.is_some(),
            "give either `call` or `factory`, as in python(call=\"app:answer_question\")"
        );
        let sources = tempfile::Builder::new().prefix("scorebox-").tempdir()?;
        PYTHON_WORKER.write_to(&sources.path().join("scorebox_worker"))?;
        // For an environment that lacks the `scorebox` package.
        for file in PYTHON_SDK.files_in("scorebox") {
            file.write_below(&sources.path().join("scorebox"))?;
        }
        let Config { call, factory, python, cwd, startup_timeout, arguments } = config;
        let target = serde_json::json!({ "load": { "call": call, "factory": factory, "arguments": arguments } });
        let pool = Pool::new(Launch {
            names: python.map_or_else(|| vec!["python".into(), "python3".into()], |python| vec![python]),
            arguments: vec!["-c".into(), START.into(), sources.path().to_string_lossy().into()],
            cwd,
            processes: 1,
            concurrency: Some(usize::MAX),
            greeting: Some(target.to_string()),
            startup_timeout: startup_timeout.map(|timeout| timeout.0),
        });
        Ok(Self { pool, _sources: sources })
    }

    pub fn entry(kind: Kind) -> Entry {
        let schema = schemars::schema_for!(Config).to_value();
        let description = schema["description"].as_str().map(str::to_owned);
        Entry { name: Self::NAME.into(), kind, description, config: Some(schema), ..Entry::default() }
    }
}

#[async_trait]
impl Program for Python {
    async fn entries(&self, kind: Kind, timeout: Duration) -> Result<Vec<(Entry, Plan)>, Failure> {
        #[derive(Deserialize)]
        struct Loaded {
            value: Vec<(Entry, Plan)>,
        }
        let reply = self.pool.start(timeout).await?.unwrap_or_default();
        let unreadable = |cause| Failure::new(code::SCORER_ERROR, format!("its description cannot be read: {cause}"));
        let entries = serde_json::from_str::<Loaded>(&reply).map_err(unreadable)?.value;
        if kind == Kind::Scorer && entries.iter().any(|(entry, _)| entry.kind == Kind::Adapter) {
            return Err(Failure::new(code::SCORER_ERROR, "that is no scorer; decorate it with @scorer"));
        }
        Ok(entries)
    }

    async fn exchange(&self, entry: &str, call: ProgramCall) -> Exchanged {
        let request = format!("{{\"entry\":{},{}", Json::of(entry).get(), &call.request[1..]);
        self.pool.exchange(ProgramCall { request, ..call }).await
    }
}
