//! A plugin in the sandbox.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use scorebox_model::{
    Access, Arguments, Description, Failure, Feedback, Field, Json, Kind, Limits, Plan, Redactor, Secret, Step, code,
};
use scorebox_sandbox::{AsyncInstance, Instance, Options, PackedRows, Plugin, Requests};
use serde_json::Value;

use super::batching::Batching;
use super::host::{GrantedHost, block_on};
use super::interface::{Backend, Invocation, PureInstance, Scored};
use super::outlet::Outlet;
use super::outside::Outside;
use super::partner::Partner;
use super::plugins::PluginFile;
use super::prediction::AppReply;
use super::services::Services;
use super::{interpreter, marshal, shaped};

pub struct Sandboxed {
    pub file: Arc<PluginFile>,
    pub services: Arc<Services>,
    pub outside: Arc<Outside>,
}

impl Sandboxed {
    pub fn describe(&self, limits: Limits, access: &Access) -> Result<Description, Failure> {
        self.file.plugin.describe(&self.hostless_options(limits, access))
    }

    fn hostless_options(&self, limits: Limits, access: &Access) -> Options {
        let surroundings = Some(self.outside.seen_with(access));
        Options { limits, read: self.outside.mounts(access), surroundings, ..Options::default() }
    }

    fn host(&self, call: &Invocation<'_>) -> Arc<GrantedHost> {
        Arc::new(GrantedHost::new(self.services.clone(), call.step, call.outlet.clone()))
    }

    fn options(&self, call: &Invocation<'_>, host: Arc<GrantedHost>) -> Options {
        Options {
            entropy: call.entropy,
            host: Some(host),
            ..self.hostless_options(call.step.limits, &call.step.access)
        }
    }

    fn start(&self, call: &Invocation<'_>) -> Result<(Instance, Plan), Failure> {
        let mut instance = self.file.plugin.instantiate(&self.options(call, self.host(call)))?;
        let plan = instance.configure(&call.step.entry, call.config)?;
        Ok((instance, plan))
    }

    async fn start_async(&self, call: &Invocation<'_>) -> Result<Connected, Failure> {
        let host = self.host(call);
        let mut instance = self.file.plugin.instantiate_async(&self.options(call, host.clone())).await?;
        instance.configure(&call.step.entry, call.config).await?;
        Ok(Connected { instance, host, encoding: Encoding::of(&self.file.plugin) })
    }
}

#[async_trait]
impl Backend for Sandboxed {
    async fn score(&self, call: &Invocation<'_>, arguments: &Arguments<'_>) -> Scored {
        self.start_async(call).await?.score_async(arguments).await
    }

    async fn predict(&self, call: &Invocation<'_>, arguments: &Arguments<'_>) -> (AppReply, Duration) {
        let connected = match call.partner.as_ref().and_then(Partner::take::<Connected>) {
            Some(connected) => {
                connected.host.connect(call.outlet.clone());
                Ok(connected)
            }
            None => self.start_async(call).await,
        };
        let started = Instant::now();
        let reply = match connected {
            Ok(mut connected) => {
                let reply = connected.predict(arguments).await;
                if let Some(partner) = &call.partner {
                    partner.keep(connected);
                }
                reply
            }
            Err(failure) => Err(failure).into(),
        };
        let outputs = reply.outputs.map_err(|failure| without_echoes(call.step, failure));
        (AppReply { outputs, ..reply }, started.elapsed())
    }

    async fn aggregate(&self, call: &Invocation<'_>, name: &str, values: &[f64]) -> Result<f64, Failure> {
        let (mut instance, _) = self.start(call)?;
        if let Some(encoding) = Encoding::of(&self.file.plugin) {
            return reduce(&mut instance, encoding, "aggregate", name, values);
        }
        instance.aggregate(name, values)
    }

    fn configure(&self, call: &Invocation<'_>, kind: Kind) -> Result<Plan, Failure> {
        let can_run = if kind == Kind::Scorer { self.file.plugin.can_score() } else { self.file.plugin.can_predict() };
        if !can_run {
            let message = "the plugin describes it but does not export its interface; build it for the `plugin` world";
            return Err(Failure::new(code::SCORER_ERROR, message));
        }
        Ok(self.start(call)?.1)
    }

    fn open(&self, call: &Invocation<'_>) -> Result<Box<dyn PureInstance>, Failure> {
        if call.outlet.is_some() {
            return Ok(Box::new(block_on(self.start_async(call))?));
        }
        let (instance, _) = self.start(call)?;
        if let Some(encoding) = Encoding::of(&self.file.plugin) {
            return Ok(Box::new(Interpreter {
                instance,
                encoding,
                limits: call.step.limits,
                batch_rows: 1,
                is_spoilt: false,
            }));
        }
        if self.file.plugin.scores_batches() {
            return Ok(Box::new(Batching::new(instance, call.step.limits.fuel_for(0))));
        }
        Ok(Box::new(instance))
    }

    fn plugin(&self) -> Option<&PluginFile> {
        Some(&self.file)
    }

    fn outside(&self) -> Option<&Arc<Outside>> {
        Some(&self.outside)
    }
}

/// How an interpreter takes its requests.
#[derive(Clone, Copy)]
enum Encoding {
    Shaped,
    Marshal,
}

impl Encoding {
    /// Nothing, for a plugin with typed exports.
    fn of(plugin: &Plugin) -> Option<Self> {
        plugin.is_interpreter().then(|| if plugin.unmarshals() { Self::Marshal } else { Self::Shaped })
    }

    fn row<'a>(self, arguments: &Arguments<'a>) -> Requests<'a> {
        self.rows(std::iter::once(arguments.clone()))
    }

    fn rows<'a>(self, rows: impl ExactSizeIterator<Item = Arguments<'a>>) -> Requests<'a> {
        match self {
            Self::Shaped => Requests::Shaped(shaped::requests(rows)),
            Self::Marshal => Requests::Marshalled(marshal::requests(rows)),
        }
    }
}

/// An instance that can wait for a model or a server.
struct Connected {
    instance: AsyncInstance,
    host: Arc<GrantedHost>,
    encoding: Option<Encoding>,
}

impl Connected {
    async fn score_async(&mut self, arguments: &Arguments<'_>) -> Scored {
        if let Some(encoding) = self.encoding {
            return interpreter::scored(&self.instance.answer(&encoding.row(arguments), arguments.size()).await?);
        }
        self.instance.score(arguments).await
    }

    async fn predict(&mut self, arguments: &Arguments<'_>) -> AppReply {
        if let Some(encoding) = self.encoding {
            return interpreter::predicted(self.instance.answer(&encoding.row(arguments), arguments.size()).await);
        }
        self.instance.predict(arguments).await.into()
    }
}

impl PureInstance for Connected {
    fn score(&mut self, seed: u64, arguments: &Arguments<'_>) -> Scored {
        self.instance.reseed(seed);
        block_on(self.score_async(arguments))
    }

    fn connect(&mut self, outlet: Option<Arc<dyn Outlet>>) {
        self.host.connect(outlet);
    }

    fn total(&mut self, _name: &str, _sums: &[f64]) -> Result<f64, Failure> {
        Err(Failure::new(code::SCORER_ERROR, "a total is computed without grants"))
    }

    fn is_spent(&self) -> bool {
        self.instance.is_spent()
    }

    fn usage(&self) -> (u64, u64) {
        (0, 0)
    }
}

/// An instance of one of our language runtimes.
struct Interpreter {
    instance: Instance,
    encoding: Encoding,
    limits: Limits,
    batch_rows: usize,
    /// It has seen rows whose results were not used.
    is_spoilt: bool,
}

impl Interpreter {
    fn answer(
        &mut self,
        requests: &Requests<'_>,
        rows: usize,
        row_bytes: usize,
    ) -> Result<scorebox_sandbox::Answered, Failure> {
        let answered = self.instance.answer(requests, row_bytes)?;
        let fuel = self.instance.fuel_used();
        self.batch_rows = interpreter::next_batch_rows(&answered, rows, fuel, self.limits.fuel_for(0), &self.limits);
        Ok(answered)
    }
}

impl PureInstance for Interpreter {
    fn score(&mut self, seed: u64, arguments: &Arguments<'_>) -> Scored {
        self.instance.reseed(seed);
        interpreter::scored(&self.answer(&self.encoding.row(arguments), 1, arguments.size())?)
    }

    fn batch_rows(&self) -> usize {
        self.batch_rows
    }

    fn score_batch(&mut self, rows: &PackedRows) -> Option<Vec<Scored>> {
        let answered = self.answer(&self.encoding.rows(rows.iter()), rows.count(), 0).ok()?;
        let results = interpreter::scored_batch(&answered, rows.count());
        self.is_spoilt = results.is_none();
        results
    }

    fn total(&mut self, name: &str, sums: &[f64]) -> Result<f64, Failure> {
        reduce(&mut self.instance, self.encoding, "total", name, sums)
    }

    fn is_spent(&self) -> bool {
        self.is_spoilt || self.instance.is_spent()
    }

    fn usage(&self) -> (u64, u64) {
        self.instance.usage()
    }
}

fn reduce(instance: &mut Instance, encoding: Encoding, kind: &str, name: &str, values: &[f64]) -> Result<f64, Failure> {
    let values = Json::of(values);
    let context = vec![
        Field { name: kind, value: scorebox_model::Value::Text(name) },
        Field { name: "values", value: scorebox_model::Value::Json(values.get()) },
    ];
    let request = Arguments { context, ..Arguments::default() };
    interpreter::reduced(&instance.answer(&encoding.row(&request), request.size())?)
}

impl PureInstance for Instance {
    fn score(&mut self, seed: u64, arguments: &Arguments<'_>) -> Result<Vec<Feedback>, Failure> {
        self.reseed(seed);
        Instance::score(self, arguments)
    }

    fn total(&mut self, name: &str, sums: &[f64]) -> Result<f64, Failure> {
        Instance::total(self, name, sums)
    }

    fn is_spent(&self) -> bool {
        Instance::is_spent(self)
    }

    fn usage(&self) -> (u64, u64) {
        (self.fuel_used(), self.peak_memory())
    }
}

/// `failure` without the header and query values of `step`, which a server's error page may repeat.
fn without_echoes(step: &Step, mut failure: Failure) -> Failure {
    const SHORTEST_KEY: usize = 8;
    let mut values = Vec::new();
    if let Some(Value::Object(headers)) = step.config.get("headers") {
        values.extend(headers.values().filter_map(Value::as_str));
    }
    if let Some((_, query)) = step.config.get("url").and_then(Value::as_str).and_then(|url| url.split_once('?')) {
        values.extend(query.split('&').filter_map(|pair| Some(pair.split_once('=')?.1)));
    }
    let sent = Redactor::default();
    for value in values.into_iter().filter(|value| value.len() >= SHORTEST_KEY) {
        sent.learn_even_placeholder(&Secret::new(value));
    }
    sent.redact_failure(&mut failure);
    failure
}
