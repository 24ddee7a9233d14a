//! The host side of `run-code`: the children of one call of a plugin, which share one budget.

mod child;
mod database;
mod tests_child;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use child::{Child, Outcome};
use indexmap::IndexMap;
use scorebox_model::{CodeLanguage, Failure, Json, Limits, code};
use scorebox_sandbox::{CodeRunner, Entropy, Options, thread_time};
use serde::{Deserialize, Serialize};

pub use self::tests_child::SpareTests;
use super::services::Services;
use crate::monitor::lock;

/// Each may hold as much memory as its caller.
const MAX_KEPT: usize = 2;
/// What a child's clock starts at, so that its results are the same on any day: 2026-01-01.
const START_MS: i64 = 1_767_225_600_000;

/// What the host reads of a request. The child gets all of it.
#[derive(Deserialize)]
struct Request {
    /// The child to call. Without it, one is started.
    child: Option<u32>,
    language: Option<CodeLanguage>,
    stdin: Option<String>,
    /// The child that the new one's source is the tests of.
    tests: Option<u32>,
    database: Option<String>,
    #[serde(default)]
    limits: LowerLimits,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct LowerLimits {
    fuel: Option<u64>,
    memory: Option<u64>,
    output: Option<u64>,
}

#[derive(Serialize)]
struct Reply {
    child: u32,
    #[serde(flatten)]
    outcome: Outcome,
    fuel_used: u64,
    fuel_left: u64,
}

pub struct Children {
    services: Arc<Services>,
    limits: Limits,
    /// The folders that the caller may read.
    folders: IndexMap<String, PathBuf>,
    spare_tests: Arc<SpareTests>,
    fuel_left: u64,
    time_left: Duration,
    started: u32,
    /// The newest of those that can be called.
    kept: VecDeque<(u32, Arc<Mutex<Child>>)>,
}

impl Children {
    pub fn new(
        services: Arc<Services>,
        limits: Limits,
        folders: IndexMap<String, PathBuf>,
        spare_tests: Arc<SpareTests>,
        fuel: u64,
    ) -> Self {
        let time_left = limits.timeout();
        Self { services, limits, folders, spare_tests, fuel_left: fuel, time_left, started: 0, kept: VecDeque::new() }
    }

    fn find(&self, id: u32) -> Result<Arc<Mutex<Child>>, Failure> {
        let (_, child) = self.kept.iter().find(|(kept, _)| *kept == id).ok_or_else(|| {
            malformed(format!("child {id} is gone; a row keeps its last {MAX_KEPT} that had no `stdin` or `tests`"))
        })?;
        lock(child).limit_to(self.fuel_left, self.time_left);
        Ok(child.clone())
    }

    /// Its id, what came of the request, and the fuel that it took.
    fn start(&mut self, request: Request, text: &str) -> Result<(u32, Outcome, u64), Failure> {
        let tested = request.tests.map(|id| self.find(id)).transpose()?;
        let language = tested.as_ref().map(|tested| lock(tested).language).or(request.language);
        let language = language.ok_or_else(|| malformed("it names neither a `language` nor a `child`"))?;
        let is_kept = request.stdin.is_none();

        // Making a runtime or a copy happens once, and must not count against the row that comes first.
        let before = thread_time();
        let runtime = self.services.runtime(language).map_err(|cause| malformed(format!("{cause:#}")))?;
        let copy = request.database.map(|path| database::copy(&self.services, &self.folders, &path)).transpose()?;
        self.time_left += thread_time().saturating_sub(before);

        let id = self.started;
        self.started += 1;
        let lower = |asked: Option<u64>, most: u64| asked.map_or(most, |asked| asked.min(most));
        let options = Options {
            limits: Limits {
                fuel: Some(lower(request.limits.fuel, self.fuel_left)),
                memory_bytes: lower(request.limits.memory, self.limits.memory_bytes),
                output_bytes: lower(request.limits.output, self.limits.output_bytes),
                ..self.limits
            },
            entropy: Entropy::Seeded { seed: id.into(), start_ms: START_MS },
            read: Vec::from_iter(copy),
            child_stdin: Some(request.stdin.unwrap_or_default()),
            ..Options::default()
        };
        if let Some(tested) = tested {
            let (outcome, fuel) = self.spare_tests.run(tested, &runtime, options, self.time_left, text);
            return Ok((id, outcome, fuel));
        }
        let mut child = Child::start(language, &runtime, &options, self.time_left);
        let outcome = child.run(text);
        let fuel = child.take_fuel_used();
        if is_kept {
            self.kept.push_front((id, Arc::new(Mutex::new(child))));
            self.kept.truncate(MAX_KEPT);
        }
        Ok((id, outcome, fuel))
    }

    fn reply(&mut self, text: &str) -> Result<String, Failure> {
        let request: Request = serde_json::from_str(text).map_err(malformed)?;
        let (child, outcome, fuel_used) = match request.child {
            Some(id) => {
                let child = self.find(id)?;
                let mut child = lock(&child);
                (id, child.run(text), child.take_fuel_used())
            }
            None => self.start(request, text)?,
        };
        self.fuel_left = self.fuel_left.saturating_sub(fuel_used);
        Ok(Json::of(&Reply { child, outcome, fuel_used, fuel_left: self.fuel_left }).get().to_owned())
    }
}

impl CodeRunner for Children {
    fn answer(&mut self, request: &str) -> Result<String, Failure> {
        let before = thread_time();
        let reply = self.reply(request);
        self.time_left = self.time_left.saturating_sub(thread_time().saturating_sub(before));
        reply
    }

    fn has_time(&self) -> bool {
        !self.time_left.is_zero()
    }
}

fn malformed(cause: impl std::fmt::Display) -> Failure {
    Failure::new(code::SCORER_ERROR, format!("cannot run the code: {cause}"))
}
