//! The worker process itself. It confines itself before it reads a plugin, and ends when its input does.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures::FutureExt;
use futures::channel::oneshot;
use scorebox_model::{BuiltinUse, Environment, Failure, Json, code};
use scorebox_sandbox::{Sandbox, SandboxSettings};
use scorebox_store::Call;

use super::messages::{Briefing, Order, Question, Report, ScorerBriefing, frame};
use super::threads::Threads;
use crate::backend::{Outcall, Outlet, Outside, Plugins, Runner, Sandboxed, Services};
use crate::monitor::lock;

/// The `main` of the worker process, which must exit with the code returned.
pub fn work_main() -> u8 {
    let mut input = BufReader::with_capacity(256 << 10, io::stdin().lock());
    let parent = Arc::new(Parent::default());
    let runners = set_up(&mut input, &parent);
    // The parent's first order has this number, and only waits for the start.
    let has_started = runners.as_ref().map(|_| Vec::new());
    parent.send(0, &Report::Done(has_started.map_err(|cause| Failure::new(code::TRAP, format!("{cause:#}")))));
    match runners.and_then(|runners| take_orders(&mut input, &parent, runners.into())) {
        Ok(()) => 0,
        Err(_) => 1,
    }
}

fn set_up(input: &mut impl Read, parent: &Arc<Parent>) -> Result<Vec<Option<Runner>>> {
    let Briefing { cache_dir, readable, scratch, plugins: count, scorers } =
        serde_json::from_slice(&read_frame(input)?)?;
    scorebox_confine::confine_self(readable, &scratch).context("it cannot be confined")?;

    let sandbox = Sandbox::new(SandboxSettings {
        cache_dir: cache_dir.clone(),
        compiler: Vec::new(),
        carried_code: scorebox_toolchain::carried_code,
    })?;
    let plugins = Arc::new(Plugins::new(sandbox));
    let mut files = Vec::new();
    for place in 0..count {
        let first_user =
            scorers.iter().flatten().find(|scorer| scorer.plugin == place).context("a plugin is unused")?;
        files.push(plugins.load(read_frame(input)?, &first_user.step.limits, || ())?);
    }
    let mut runners = Vec::new();
    for (scorer, briefing) in scorers.into_iter().enumerate() {
        let Some(ScorerBriefing { step, plugin, variables, folder }) = briefing else {
            runners.push(None);
            continue;
        };
        let parent = parent.clone();
        let relay = move |lookup: &str| {
            pollster::block_on(parent.ask(Question::Lookup { scorer, lookup: lookup.to_owned() })).map(drop)
        };
        let environment = Environment::new(variables.into_iter().collect(), HashMap::new());
        let outside = Outside { environment, folder, relay: Some(Box::new(relay)), ..Outside::default() };
        let toolchain = scorebox_toolchain::Options {
            cache_dir: cache_dir.clone(),
            include: Vec::new(),
            offline: true,
            notify: Box::new(|_| ()),
        };
        let services = Arc::new(Services::new(plugins.clone(), toolchain));
        let backend = Sandboxed { file: files[plugin].clone(), services, outside: Arc::new(outside) };
        runners.push(Some(Runner::new(step, Arc::new(backend))?));
    }
    Ok(runners)
}

fn take_orders(input: &mut impl Read, parent: &Arc<Parent>, runners: Arc<[Option<Runner>]>) -> Result<()> {
    let runtime = scorebox_http::runtime()?;
    let flusher = parent.clone();
    let threads = Threads::start(move || flusher.flush())?;
    while let Ok(bytes) = read_frame(input) {
        let (number, order) = postcard::from_bytes(&bytes)?;
        let parent = parent.clone();
        let runners = runners.clone();
        match order {
            Order::Answer(answer) => parent.hear(number, answer),
            Order::Pure(lanes) => {
                let is_long = lanes.iter().any(|lane| lane.arguments.len() > 1);
                let job = move || {
                    let score =
                        || lanes.iter().flat_map(|lane| lane.score(runner(&runners, lane.scorer), &|| true)).collect();
                    parent.hold(number, &done(catch_unwind(AssertUnwindSafe(score))));
                };
                threads.add(Box::new(job), is_long);
            }
            Order::Connected { scorer, entropy, arguments } => drop(runtime.spawn(async move {
                let score = async {
                    let runner = runner(&runners, scorer);
                    let outlet = Arc::new(Relay { parent: parent.clone(), order: number });
                    vec![
                        runner
                            .backend
                            .score(&runner.invocation(entropy, Some(outlet)), &arguments.borrow())
                            .await
                            .into(),
                    ]
                };
                parent.send(number, &done(AssertUnwindSafe(score).catch_unwind().await));
            })),
        }
    }
    Ok(())
}

fn done(calls: std::thread::Result<Vec<Call>>) -> Report {
    let crashed = |_| Failure::new(code::TRAP, "the call crashed, which is a fault in scorebox; please report it");
    Report::Done(calls.map_err(crashed))
}

fn runner(runners: &[Option<Runner>], scorer: usize) -> &Runner {
    runners[scorer].as_ref().expect("only the sandbox's scorers are ordered")
}

fn read_frame(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// The way back.
#[derive(Default)]
struct Parent {
    unsent: Mutex<Vec<u8>>,
    questions: AtomicU64,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Result<String, Failure>>>>,
}

impl Parent {
    fn send(&self, number: u64, report: &Report) {
        self.hold(number, report);
        self.flush();
    }

    /// Keeps `report` for the next flush, so that one write serves many.
    fn hold(&self, number: u64, report: &Report) {
        let frame = frame(number, report);
        lock(&self.unsent).extend_from_slice(&frame);
    }

    fn flush(&self) {
        let frames = std::mem::take(&mut *lock(&self.unsent));
        if !frames.is_empty() {
            let mut output = io::stdout().lock();
            // If the parent has gone, the input ends too.
            let _ = output.write_all(&frames).and_then(|()| output.flush());
        }
    }

    async fn ask(&self, question: Question) -> Result<String, Failure> {
        let number = self.questions.fetch_add(1, Relaxed);
        let (answer, answered) = oneshot::channel();
        lock(&self.waiting).insert(number, answer);
        self.send(number, &Report::Asks(question));
        answered.await.map_err(|_| Failure::new(code::TRAP, "scorebox has ended"))?
    }

    fn hear(&self, number: u64, answer: Result<String, Failure>) {
        if let Some(asker) = lock(&self.waiting).remove(&number) {
            let _ = asker.send(answer);
        }
    }
}

struct Relay {
    parent: Arc<Parent>,
    order: u64,
}

#[async_trait]
impl Outlet for Relay {
    async fn send(&self, outcall: Outcall, delegated: Option<&BuiltinUse>) -> Result<String, Failure> {
        let delegated = delegated.map(|builtin| Json::of(builtin).get().to_owned());
        self.parent.ask(Question::Outcall { order: self.order, outcall, delegated }).await
    }
}
