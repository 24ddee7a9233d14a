//! A step that is ready to be called, and what is done around each call whatever its backend.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::Result;
use indexmap::IndexMap;
use scorebox_broker::{CallContext, CallLog, Client};
use scorebox_data::{Condition, OwnedArguments, Selector};
use scorebox_model::{Arguments, Failure, Feedback, Json, Kind, Object, Plan, Price, Shard, Source, Step, Usage};
use scorebox_sandbox::Entropy;
use scorebox_store::{Call, Prediction, Slot};
use tokio::sync::Semaphore;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::host::{DEFAULT_CALLS, block_on};
use super::interface::{Backend, Invocation, PureInstance};
use super::outlet::Outlet;
use super::partner::Partner;
use super::prediction::{self, Asked, Timed};
use super::validate;

pub struct Runner {
    pub step: Step,
    pub selector: Selector,
    pub condition: Condition,
    pub backend: Arc<dyn Backend>,
    /// Its access to the broker, once it is connected.
    pub client: Option<Client>,
    config: String,
    /// Instances that have served a chunk, and may serve another.
    pub(super) spare_instances: Mutex<Vec<Box<dyn PureInstance>>>,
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

/// One call of an adapter.
pub struct Question<'a> {
    pub arguments: OwnedArguments,
    /// What its trace shows as the inputs.
    pub inputs: Json<'static>,
    pub partner: Option<Partner>,
    pub prices: &'a IndexMap<String, Price>,
}

impl Runner {
    pub fn new(step: Step, backend: Arc<dyn Backend>) -> Result<Self> {
        let config = serde_json::to_string(&step.config)?;
        let selector = Selector::new(&step.plan.needs);
        let condition = Condition::new(&step.when)?;
        Ok(Self { selector, condition, config, step, backend, client: None, spare_instances: Mutex::default() })
    }

    /// Follows from the row's place in the whole dataset, so that shards draw what an unsharded run would.
    #[inline]
    pub(super) fn seed(&self, attempt: Attempt, slot: Slot) -> u64 {
        let row = u64::from(slot.row);
        let row = attempt.shard.map_or(row, |shard| row * u64::from(shard.count) + u64::from(shard.index) - 1);
        let place = u64::from(slot.repeat) << 32 | row;
        xxh3_64_with_seed(&place.to_le_bytes(), xxh3_64_with_seed(self.step.name.as_bytes(), attempt.seed))
    }

    fn seeded(&self, attempt: Attempt, slot: Slot) -> Entropy {
        Entropy::Seeded { seed: self.seed(attempt, slot), start_ms: attempt.start_ms }
    }

    pub fn invocation(&self, entropy: Entropy, outlet: Option<Arc<dyn Outlet>>) -> Invocation<'_> {
        Invocation { step: &self.step, config: &self.config, entropy, outlet, partner: None }
    }

    /// Starts an instance of a pure scorer, for the rows from `slot` on.
    pub fn open(&self, attempt: Attempt, slot: Slot) -> Result<Box<dyn PureInstance>, Failure> {
        self.backend.open(&self.invocation(self.seeded(attempt, slot), None))
    }

    /// The plan of its entry with its config.
    pub fn configure(&self, kind: Kind) -> Result<Plan, Failure> {
        self.backend.configure(&self.invocation(Entropy::default(), None), kind)
    }

    /// Scores one slot of a step that calls out on `instance`, which is started if there is none.
    pub(super) fn score_connected(
        &self,
        instance: &mut Option<Box<dyn PureInstance>>,
        arguments: &Arguments<'_>,
        attempt: Attempt,
        slot: Slot,
    ) -> Call {
        let invocation = self.connected_invocation(attempt, slot);
        let mut score = || {
            let instance = match &mut *instance {
                Some(instance) => instance,
                empty => empty.insert(self.backend.open(&invocation)?),
            };
            instance.connect(invocation.outlet.clone());
            instance.score(self.seed(attempt, slot).rotate_left(32), arguments)
        };
        let call = self.settle(score());
        block_on(async { Ok(with_usage(call, invocation.outlet).await) }).unwrap_or_else(|failure| Err(failure).into())
    }

    fn connected_invocation(&self, attempt: Attempt, slot: Slot) -> Invocation<'_> {
        let entropy = if self.step.access.http.is_empty() { self.seeded(attempt, slot) } else { Entropy::Real };
        self.invocation(entropy, self.begin(attempt, slot))
    }

    /// Checks what the scorer's code returned, and works out what passed.
    #[inline]
    pub fn settle(&self, result: Result<Vec<Feedback>, Failure>) -> Call {
        result.and_then(|feedback| validate::settle(&self.step, feedback)).into()
    }

    /// Scores one slot with a program, or on an instance of its own that may call out.
    /// `turns` bounds the calls of this step that run at once.
    pub async fn score(&self, arguments: OwnedArguments, attempt: Attempt, slot: Slot, turns: &Semaphore) -> Call {
        let _turn = turns.acquire().await;
        let invocation = self.connected_invocation(attempt, slot);
        let call = self.settle(self.backend.score(&invocation, &arguments.borrow()).await);
        with_usage(call, invocation.outlet).await
    }

    /// Gets outputs from the app, with a trace.
    pub async fn predict(&self, question: Question<'_>, attempt: Attempt, slot: Slot) -> Prediction {
        let Question { arguments, inputs, partner, prices } = question;
        let invocation = Invocation { partner, ..self.invocation(Entropy::Real, self.begin(attempt, slot)) };
        let (reply, elapsed) = self.backend.predict(&invocation, &arguments.borrow()).await;
        let timed = Timed { started: Instant::now() - elapsed, elapsed };
        let log = finish(invocation.outlet, reply.outputs.is_ok()).await;
        prediction::traced(Asked { step: &self.step, inputs, prices }, reply, timed, &log)
    }

    /// Applies one of the step's `custom_aggregations`.
    pub async fn aggregate(&self, name: &str, values: &[f64], attempt: Attempt) -> Result<f64, Failure> {
        self.backend.aggregate(&self.invocation(self.seeded(attempt, Slot::at(0, 1)), None), name, values).await
    }

    fn begin(&self, attempt: Attempt, slot: Slot) -> Option<Arc<dyn Outlet>> {
        let context = CallContext {
            scope: self.step.digest.clone().unwrap_or_default(),
            repeat: slot.repeat,
            max_calls: self.step.limits.calls.unwrap_or(DEFAULT_CALLS),
            fresh: attempt.is_retry,
        };
        Some(Arc::new(self.client.as_ref()?.begin(context)))
    }
}

async fn with_usage(mut call: Call, outlet: Option<Arc<dyn Outlet>>) -> Call {
    let log = finish(outlet, call.failure().is_none()).await;
    credit_model(&mut call, &log);
    call.usage = boxed(log.usage);
    call
}

async fn finish(call: Option<Arc<dyn Outlet>>, keep_replies: bool) -> CallLog {
    match call {
        Some(call) => call.close(keep_replies).await,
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
        let mut extra = feedback.decode_extra().unwrap_or_default();
        extra.source.get_or_insert_with(|| Source { kind: "LLM_JUDGE".into(), id: exchange.model.clone() });
        if position == 0 {
            let metadata = extra.metadata.get_or_insert_with(Object::new);
            metadata.insert("mlflow.assessment.judgeInputTokens".into(), log.usage.input_tokens.into());
            metadata.insert("mlflow.assessment.judgeOutputTokens".into(), log.usage.output_tokens.into());
            metadata.extend(log.usage.cost.map(|cost| ("mlflow.assessment.judgeCost".into(), cost.into())));
        }
        feedback.extra = Some(extra.encode());
    }
}
