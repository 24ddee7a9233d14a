//! An engine, an app and scorers for the tests of the plan and the stages, with no wasm and no process.

use std::collections::HashMap;
use std::io::Cursor;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use scorebox_data::Origin;
use scorebox_model::{Entry, Environment, Failure, Kind, Need, Plan, Scope};
use scorebox_suite::{Overrides, RunRequest, SuiteKeys};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::backend::{Exchanged, Program, ProgramCall};
use crate::engine::Engine;
use crate::monitor::Monitor;
use crate::plan::Caller;
use crate::setup::Setup;

pub struct Workbench {
    pub engine: Engine,
    pub program: Arc<Echo>,
    folder: TempDir,
}

impl Workbench {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let setup = Setup {
            store_dir: folder.path().join("store"),
            cache_dir: folder.path().join("cache"),
            max_cache_bytes: u64::MAX,
            environment: Environment::default(),
            compiler: Vec::new(),
            python: None,
        };
        Self { engine: Engine::new(setup, Monitor::new(|_| ())), program: Arc::default(), folder }
    }

    /// SPECs name the entries of [`Echo`], as in `echo#app`.
    pub fn request(&self, predict: Option<&str>, scorers: &[&str], keys: SuiteKeys) -> RunRequest {
        let keys = SuiteKeys {
            data: keys.data.clone().or(Some("rows".into())),
            predict: predict.map(|spec| spec.parse().unwrap()),
            scorers: scorers.iter().map(|spec| spec.parse().unwrap()).collect(),
            ..keys
        };
        let request = RunRequest::new(None, Overrides { keys, ..Overrides::default() }).unwrap();
        // Outside any checkout, so that git is not asked for a commit.
        RunRequest { suite_file: Some(self.folder.path().join("suite.toml")), ..request }
    }

    /// Brings [`Echo`], and unless there are none `rows` rows, whose outputs are their numbers. Each four are a conversation.
    pub fn caller(&self, rows: usize) -> Caller {
        let row = |n: usize| format!("{}\n", json!({ "inputs": { "n": n }, "outputs": n, "session": n / 4 }));
        let reader = Box::new(Cursor::new((0..rows).map(row).collect::<String>()));
        let program: Arc<dyn Program> = self.program.clone();
        Caller {
            data: (rows > 0).then(|| Origin::Stream { name: "rows".into(), reader }),
            programs: HashMap::from([("echo".to_owned(), program)]),
            ..Caller::default()
        }
    }
}

/// An app that answers with its input `n`, and scorers that pass everything.
#[derive(Default)]
pub struct Echo {
    pub predictions: AtomicUsize,
}

#[async_trait]
impl Program for Echo {
    async fn entries(&self, _kind: Kind, _timeout: Duration) -> Result<Vec<(Entry, Plan)>, Failure> {
        let entry = |name: &str, kind, field: &str, scope| {
            let needs: Vec<Need> = serde_json::from_value(json!([{ "field": field }])).unwrap();
            (Entry { name: name.into(), kind, ..Entry::default() }, Plan { needs, scope, ..Plan::default() })
        };
        Ok(vec![
            entry("app", Kind::Adapter, "inputs", Scope::Row),
            entry("answers", Kind::Scorer, "outputs", Scope::Row),
            entry("references", Kind::Scorer, "expectations.expected_response", Scope::Row),
            entry("chats", Kind::Scorer, "turns", Scope::Session),
        ])
    }

    async fn exchange(&self, _entry: &str, call: ProgramCall) -> Exchanged {
        let request: Value = serde_json::from_str(&call.request).unwrap();
        let reply = match call.kind {
            Kind::Scorer => json!({ "value": true }),
            Kind::Adapter => {
                self.predictions.fetch_add(1, Relaxed);
                json!({ "outputs": request["inputs"]["n"] })
            }
        };
        Exchanged { reply: Ok(reply.to_string()), elapsed: Duration::ZERO }
    }
}
