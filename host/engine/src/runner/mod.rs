//! A step that is ready to be called: in the sandbox, or as an unsandboxed [`Program`].

mod command;
mod host;
mod prediction;
mod process;
mod program;
mod python;
mod reported;
mod reuse;
mod select;
mod validate;

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
pub use command::Command;
use host::GrantedHost;
pub use host::{check_delegated, reply, select};
use prediction::Timed;
pub use program::{Exchanged, Program, ProgramCall, Stored};
pub use python::Python;
pub use reuse::ReusedInstance;
use scorebox_broker::{CallContext, CallLog, Client};
use scorebox_data::{Condition, OwnedArguments, Selector};
use scorebox_model::{Arguments, Failure, Feedback, Json, Object, Source, Step, Usage, code};
use scorebox_sandbox::{AsyncInstance, Entropy, Instance, Options};
use scorebox_store::{Call, Prediction, Shard, Slot};
use tokio::sync::Semaphore;
pub use validate::check_name;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::plugins::{PluginFile, Plugins};

/// What runs a step's code.
#[derive(Clone)]
pub enum Backend {
    Sandbox(Arc<PluginFile>),
    Program(Arc<dyn Program>),
}

pub struct Runner {
    pub step: Step,
    pub selector: Selector,
    pub condition: Condition,
    pub backend: Backend,
    /// Its line to the broker, once it is connected.
    pub client: Option<Client>,
    config: String,
    plugins: Arc<Plugins>,
}

/// What a call's clock, randomness and cache derive from.
#[derive(Clone, Copy, Default)]
pub struct Attempt {
    pub seed: u64,
    pub start_ms: i64,
    /// The part of the dataset that the slots are of.
    pub shard: Option<Shard>,
    /// The call retries an error, so no cached reply will do.
    pub is_retry: bool,
}

impl Runner {
    pub fn new(step: Step, backend: Backend, plugins: Arc<Plugins>) -> Result<Self> {
        let config = serde_json::to_string(&step.config)?;
        let selector = Selector::new(&step.plan.needs)?;
        let condition = Condition::new(&step.when)?;
        Ok(Self { selector, condition, config, step, backend, client: None, plugins })
    }

    fn options(&self, entropy: Entropy, call: Option<Arc<scorebox_broker::Call>>) -> Options {
        Options {
            limits: self.step.limits,
            entropy,
            read: self.step.access.read.clone().into_iter().collect(),
            host: Some(Arc::new(GrantedHost::new(self.plugins.clone(), self.step.limits, call))),
        }
    }

    /// Follows from the row's place in the whole dataset, so that shards draw what an unsharded run would.
    #[inline]
    fn seed(&self, attempt: Attempt, slot: Slot) -> u64 {
        let row = u64::from(slot.row);
        let row = attempt.shard.map_or(row, |shard| row * u64::from(shard.count) + u64::from(shard.index) - 1);
        let place = u64::from(slot.repeat) << 32 | row;
        xxh3_64_with_seed(&place.to_le_bytes(), xxh3_64_with_seed(self.step.name.as_bytes(), attempt.seed))
    }

    fn seeded(&self, attempt: Attempt, slot: Slot) -> Entropy {
        Entropy::Seeded { seed: self.seed(attempt, slot), start_ms: attempt.start_ms }
    }

    fn file(&self) -> Result<&PluginFile, Failure> {
        match &self.backend {
            Backend::Sandbox(file) => Ok(file),
            Backend::Program(_) => Err(Failure::new(code::SCORER_ERROR, "it is not a WebAssembly plugin")),
        }
    }

    /// Starts an instance that blocks its thread and cannot call out, for the rows from `slot` on.
    pub fn open(&self, attempt: Attempt, slot: Slot) -> Result<Instance, Failure> {
        let mut instance = self.file()?.plugin.instantiate(&self.options(self.seeded(attempt, slot), None))?;
        instance.configure(&self.step.entry, &self.config)?;
        Ok(instance)
    }

    async fn open_async(&self, options: &Options) -> Result<AsyncInstance, Failure> {
        let mut instance = self.file()?.plugin.instantiate_async(options).await?;
        instance.configure(&self.step.entry, &self.config).await?;
        Ok(instance)
    }

    /// Checks what the scorer's code returned, and works out what passed.
    #[inline]
    pub fn settle(&self, result: Result<Vec<Feedback>, Failure>) -> Call {
        result.and_then(|feedback| validate::settle(&self.step, feedback)).into()
    }

    /// Scores one slot with a program, or on an instance of its own that may call out.
    /// `turns` bounds the calls of this step that run at once.
    pub async fn score(
        self: Arc<Self>,
        arguments: OwnedArguments,
        attempt: Attempt,
        slot: Slot,
        turns: &Semaphore,
    ) -> Call {
        let _turn = turns.acquire().await;
        if let Backend::Program(program) = &self.backend {
            return self.settle(program::score(program.as_ref(), &self.step, &arguments.borrow()).await);
        }
        let broker_call = self.begin(attempt, slot);
        let entropy = if self.step.access.http.is_empty() { self.seeded(attempt, slot) } else { Entropy::Real };
        let options = self.options(entropy, broker_call.clone());
        let mut call = self.settle(async { self.open_async(&options).await?.score(&arguments.borrow()).await }.await);
        let log = finish(broker_call, call.failure().is_none()).await;
        credit_model(&mut call, &log);
        call.usage = boxed(log.usage);
        call
    }

    /// Gets one slot's outputs from the app, with a trace.
    pub async fn predict(
        &self,
        arguments: &Arguments<'_>,
        inputs: Json<'static>,
        attempt: Attempt,
        slot: Slot,
        turns: &Semaphore,
    ) -> Prediction {
        let _turn = turns.acquire().await;
        let broker_call = self.begin(attempt, slot);
        let mut started = Instant::now();
        let reply = match &self.backend {
            Backend::Program(program) => {
                let (reply, elapsed) = program::predict(program.as_ref(), &self.step, arguments).await;
                started = Instant::now() - elapsed;
                reply
            }
            Backend::Sandbox(_) => {
                let predict = async {
                    let mut instance = self.open_async(&self.options(Entropy::Real, broker_call.clone())).await?;
                    started = Instant::now();
                    instance.predict(arguments).await
                };
                predict.await.map_err(|failure| crate::trust::without_echoes(&self.step, failure)).into()
            }
        };
        let timed = Timed { started, elapsed: started.elapsed() };
        let log = finish(broker_call, reply.outputs.is_ok()).await;
        Prediction { usage: boxed(log.usage), ..prediction::traced(&self.step, inputs, reply, timed, &log) }
    }

    /// Applies one of the step's `custom_aggregations`.
    pub async fn aggregate(&self, name: &str, values: &[f64], attempt: Attempt) -> Result<f64, Failure> {
        match &self.backend {
            Backend::Program(program) => program::aggregate(program.as_ref(), &self.step, name, values).await,
            Backend::Sandbox(_) => self.open(attempt, Slot::at(0, 1))?.aggregate(name, values),
        }
    }

    fn begin(&self, attempt: Attempt, slot: Slot) -> Option<Arc<scorebox_broker::Call>> {
        let context = CallContext {
            scope: self.step.digest.clone().unwrap_or_default(),
            repeat: slot.repeat,
            max_calls: self.step.limits.calls.unwrap_or(host::DEFAULT_CALLS),
            fresh: attempt.is_retry,
        };
        Some(Arc::new(self.client.as_ref()?.begin(context)))
    }
}

async fn finish(call: Option<Arc<scorebox_broker::Call>>, keep_replies: bool) -> CallLog {
    match call {
        Some(call) => call.finish(keep_replies).await,
        None => CallLog::default(),
    }
}

fn boxed(usage: Usage) -> Option<Box<Usage>> {
    (usage != Usage::default()).then(|| Box::new(usage))
}

/// Marks feedback that came from a model as MLflow marks a judge's. The call's tokens go on its first feedback.
fn credit_model(call: &mut Call, log: &CallLog) {
    let (scorebox_store::CallResult::Feedback(feedback), Some(exchange)) = (&mut call.result, log.exchanges.first())
    else {
        return;
    };
    for (position, feedback) in feedback.iter_mut().enumerate() {
        let mut extra = feedback.parse_extra().unwrap_or_default();
        extra.source.get_or_insert_with(|| Source { kind: "LLM_JUDGE".into(), id: exchange.model.clone() });
        if position == 0 {
            let metadata = extra.metadata.get_or_insert_with(Object::new);
            metadata.insert("mlflow.assessment.judgeInputTokens".into(), log.usage.input_tokens.into());
            metadata.insert("mlflow.assessment.judgeOutputTokens".into(), log.usage.output_tokens.into());
            metadata.extend(log.usage.cost.map(|cost| ("mlflow.assessment.judgeCost".into(), cost.into())));
        }
        feedback.extra = serde_json::to_string(&extra).ok();
    }
}
