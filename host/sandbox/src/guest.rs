//! One running plugin. Each call is written once, as a future; a blocking instance finishes it on the spot.

use std::borrow::Cow;
use std::sync::Arc;

use scorebox_model::{Arguments, Description, Failure, Feedback, Json, Limits, Plan, code};
use serde::de::DeserializeOwned;
use wasmtime::Store;
use wasmtime::component::{ComponentNamedList, Instance, Lift, Lower, TypedFunc};

use crate::budget::CallBudget;
use crate::error::one_line;
use crate::exports::{Export, Exports, Reducer, Score};
use crate::linked::Linked;
use crate::mode::Mode;
use crate::packed::{self, PackedRows};
use crate::state::State;
use crate::wire::{self, FieldBuffer, Reply, Row};
use crate::{Options, failure};

/// How many failed feedbacks of one call get a copy of its prints. A few bytes each must not become megabytes.
const MAX_CONSOLE_COPIES: usize = 16;

pub(crate) struct Guest {
    linked: Arc<Linked>,
    store: Store<State>,
    instance: Instance,
    limits: Limits,
    /// Whether calls run on the caller's stack.
    is_direct: bool,
    /// Looked up once, as it is called for every row.
    score: Option<Score>,
    /// Kept from row to row for its capacity.
    packed_row: Vec<u8>,
    /// Whether its last call drew random numbers or ran code.
    pub needs_own_calls: bool,
    pub is_spent: bool,
}

impl Guest {
    pub async fn start(
        linked: &Arc<Linked>,
        options: &Options,
        mode: Mode,
        carried_bytes: u64,
    ) -> Result<Self, Failure> {
        let direct = linked.direct.as_ref().filter(|_| mode == Mode::Blocking);
        let mut store = State::new_store(linked.suspending.engine(), options, mode, carried_bytes)?;
        begin(&mut store, CallBudget::for_setup(&options.limits, 0));
        let instance = match direct {
            Some(direct) => direct.instantiate(&mut store),
            None => store.data().clock.clone().supervise(linked.suspending.instantiate_async(&mut store)).await,
        };
        let instance = instance.map_err(|error| failure::stopped(&error, store.data()))?;
        Ok(Self {
            linked: linked.clone(),
            score: linked.exports.score_of(instance, &mut store),
            packed_row: Vec::new(),
            store,
            instance,
            limits: options.limits,
            is_direct: direct.is_some(),
            needs_own_calls: false,
            is_spent: false,
        })
    }

    pub async fn load(&mut self, payload: &[u8]) -> Result<(), Failure> {
        let load = self.export("loading", |exports| &exports.load)?;
        let reply = self.call(load, (payload,), CallBudget::for_load(&self.limits, payload.len())).await?;
        self.unwrap(reply)
    }

    pub async fn describe(&mut self) -> Result<Description, Failure> {
        let describe = self.export("setup", |exports| &exports.describe)?;
        // An interpreter may import modules to see what they need.
        let budget = if self.linked.exports.is_interpreter() { CallBudget::for_load } else { CallBudget::for_setup };
        let budget = budget(&self.limits, 0);
        let (json,) = self.call(describe, (), budget).await?;
        let mut description: Description = self.parse("describe", &json)?;
        match description.error.take() {
            Some(failure) => Err(self.with_console(failure::reported(failure))),
            None => Ok(description),
        }
    }

    pub async fn configure(&mut self, name: &str, config: &str) -> Result<Plan, Failure> {
        let configure = self.export("setup", |exports| &exports.configure)?;
        let reply = self.call(configure, (name, config), CallBudget::for_setup(&self.limits, config.len())).await?;
        self.parse("configure", &self.unwrap(reply)?)
    }

    pub async fn score(&mut self, arguments: &Arguments<'_>) -> Result<Vec<Feedback>, Failure> {
        let budget = CallBudget::for_row(&self.limits, arguments.size());
        let reply = match self.score.ok_or_else(|| not_exported("scoring"))? {
            Score::Typed(score) => self.call(score, (Row::new(arguments, &mut FieldBuffer::new()),), budget).await?,
            Score::Packed(score) => {
                let mut row = std::mem::take(&mut self.packed_row);
                row.clear();
                packed::pack(arguments, &mut row);
                let reply = self.call(score, (&row,), budget).await?;
                self.packed_row = row;
                reply
            }
        };

        let mut failures = 0;
        let mut on_failure = |failure: wire::Failure| {
            failures += 1;
            let failure = failure::reported(failure.into());
            if failures <= MAX_CONSOLE_COPIES { self.with_console(failure) } else { failure }
        };
        Ok(self.unwrap(reply)?.into_iter().map(|feedback| feedback.into_model(&mut on_failure)).collect())
    }

    pub async fn score_batch(&mut self, rows: &PackedRows) -> Option<Vec<Result<Vec<Feedback>, Failure>>> {
        let score = self.export("batch-scoring", |exports| &exports.batch_score).ok()?;
        let (replies,) = self.call(score, (rows.as_bytes(),), CallBudget::for_row(&self.limits, 0)).await.ok()?;
        let mut has_failure = false;
        let mut on_failure = |failure: wire::Failure| {
            has_failure = true;
            failure::reported(failure.into())
        };
        let results: Vec<_> = replies.into_iter().map(|reply| reply.into_model(&mut on_failure)).collect();
        let has_lost_prints = has_failure && !self.store.data().console.text().is_empty();
        self.is_spent = results.len() != rows.count() || self.needs_own_calls || has_lost_prints;
        (!self.is_spent).then_some(results)
    }

    pub async fn predict(&mut self, arguments: &Arguments<'_>) -> Result<Prediction, Failure> {
        let predict = self.export("predicting", |exports| &exports.predict)?;
        let mut fields = FieldBuffer::new();
        let Row { inputs, context, .. } = Row::new(arguments, &mut fields);
        let reply = self.call(predict, (inputs, context), CallBudget::for_row(&self.limits, arguments.size())).await?;

        let wire::Prediction { outputs, extra } = self.unwrap(reply)?;
        let outputs = match outputs {
            wire::Value::Text(text) => Json::of(&text),
            wire::Value::Json(text) => Json::parse(&text).map(Json::into_owned).map_err(|error| {
                let message = format!("the adapter's outputs are not valid JSON: {error}");
                self.with_console(Failure::new(code::PREDICT_ERROR, message))
            })?,
        };
        Ok(Prediction { outputs, extra })
    }

    /// All of `requests` together get the budget of one row with arguments of `row_bytes`.
    pub async fn answer(&mut self, requests: &Requests<'_>, row_bytes: usize) -> Result<Answered, Failure> {
        let budget = CallBudget::for_row(&self.limits, row_bytes);
        let (replies,) = match requests {
            Requests::Shaped(strings) => {
                let answer = self.export("answering", |exports| &exports.answer)?;
                let strings: Vec<&str> = strings.iter().map(AsRef::as_ref).collect();
                self.call(answer, (&strings[..],), budget).await?
            }
            Requests::Marshalled(bytes) => {
                let answer = self.export("unmarshalling", |exports| &exports.answer_marshalled)?;
                self.call(answer, (bytes,), budget).await?
            }
        };
        Ok(Answered { replies, printed: self.store.data().console.text(), needs_own_calls: self.needs_own_calls })
    }

    pub async fn run(&mut self, request: &str, fuel: u64, timeout_ms: u64) -> Result<String, Failure> {
        let run = self.export("running", |exports| &exports.run)?;
        let budget = CallBudget { fuel, timeout_ms, ..CallBudget::for_row(&self.limits, 0) };
        Ok(self.call(run, (request,), budget).await?.0)
    }

    pub fn take_stdout(&self) -> Option<String> {
        self.store.data().stdout.take_whole()
    }

    /// Has an interpreter import its packages. False if it could not, or now holds something that is not in its memory.
    pub async fn warm(&mut self) -> Result<bool, Failure> {
        let warm = self.export("warming", |exports| &exports.warm)?;
        let (is_warm,) = self.call(warm, (), CallBudget::for_load(&self.limits, 0)).await?;
        Ok(is_warm && self.store.data().table.is_empty())
    }

    /// A copy of its linear memory.
    pub async fn memory(&mut self) -> Result<Vec<u8>, Failure> {
        let memory = self.export("imaging", |exports| &exports.memory)?;
        let budget = CallBudget { output_bytes: 2 * self.peak_memory(), ..CallBudget::for_setup(&self.limits, 0) };
        Ok(self.call(memory, (), budget).await?.0)
    }

    /// Calls `total` or `aggregate`.
    pub async fn reduce(
        &mut self,
        pick: fn(&Exports) -> &Option<Reducer>,
        name: &str,
        numbers: &[f64],
    ) -> Result<f64, Failure> {
        let reduce = self.export("totalling", pick)?;
        let budget = CallBudget::for_setup(&self.limits, size_of_val(numbers));
        let reply = self.call(reduce, (name, numbers), budget).await?;
        self.unwrap(reply)
    }

    #[inline]
    pub fn reseed(&self, seed: u64) {
        self.store.data().seed.set(seed);
    }

    pub fn fuel_used(&self) -> u64 {
        self.store.data().budget.fuel - self.store.get_fuel().expect("fuel is on")
    }

    pub fn peak_memory(&self) -> u64 {
        self.store.data().limiter.memory_bytes
    }

    async fn call<P, R>(&mut self, function: TypedFunc<P, R>, params: P, budget: CallBudget) -> Result<R, Failure>
    where
        P: ComponentNamedList + Lower,
        R: ComponentNamedList + Lift + 'static,
    {
        // Spent until the call returns, in case its future is dropped half way.
        if std::mem::replace(&mut self.is_spent, true) {
            return Err(Failure::new(code::TRAP, "the plugin's instance was stopped in an earlier call"));
        }
        begin(&mut self.store, budget);
        let results = if self.is_direct {
            function.call(&mut self.store, params)
        } else {
            self.store.data().clock.clone().supervise(function.call_async(&mut self.store, params)).await
        };
        self.is_spent = results.is_err();
        let has_run_code = self.store.data_mut().code_runner.take().is_some();
        self.needs_own_calls = self.store.data().seed.take_has_drawn() || has_run_code;
        results.map_err(|error| failure::stopped(&error, self.store.data()))
    }

    fn export<P: ComponentNamedList + Lower, R: ComponentNamedList + Lift>(
        &mut self,
        interface: &str,
        pick: fn(&Exports) -> &Option<Export<P, R>>,
    ) -> Result<TypedFunc<P, R>, Failure> {
        let export = pick(&self.linked.exports).as_ref().ok_or_else(|| not_exported(interface))?;
        Ok(export.of(self.instance, &mut self.store))
    }

    fn unwrap<T>(&self, (result,): Reply<T>) -> Result<T, Failure> {
        result.map_err(|failure| self.with_console(failure::reported(failure.into())))
    }

    fn parse<T: DeserializeOwned>(&self, function: &str, json: &str) -> Result<T, Failure> {
        serde_json::from_str(json).map_err(|error| {
            let message = format!("the plugin's reply to `{function}` cannot be read: {}", one_line(error));
            self.with_console(Failure::new(code::SCORER_ERROR, message))
        })
    }

    fn with_console(&self, failure: Failure) -> Failure {
        failure::with_console(failure, self.store.data())
    }
}

/// Gives the store a fresh budget.
#[inline]
fn begin(store: &mut Store<State>, budget: CallBudget) {
    store.set_fuel(budget.fuel).expect("fuel is on");
    store.set_hostcall_fuel(budget.output_bytes.try_into().unwrap_or(usize::MAX));
    store.set_epoch_deadline(1);
    let state = store.data_mut();
    state.console.clear();
    state.clock.start_call(budget.timeout_ms);
    state.fuel_at_last_tick = budget.fuel;
    state.budget = budget;
}

fn not_exported(interface: &str) -> Failure {
    Failure::new(code::SCORER_ERROR, format!("the plugin does not export `{interface}`"))
}

/// What an adapter got from the app.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// The row's outputs.
    pub outputs: Json<'static>,
    /// Unchecked JSON: `spans` or `trace`.
    pub extra: Option<String>,
}

/// Requests in the form that an interpreter takes.
pub enum Requests<'a> {
    /// The shape and the values of each.
    Shaped(Vec<Cow<'a, str>>),
    /// A list in Python's `marshal` format.
    Marshalled(Vec<u8>),
}

/// What came of an interpreter's requests.
pub struct Answered {
    /// Unchecked: a line of JSON for each.
    pub replies: String,
    /// The end of what it printed meanwhile.
    pub printed: String,
    /// Whether it drew random numbers or ran code, for which each row has a seed and a budget of its own.
    pub needs_own_calls: bool,
}
