//! A plugin in the sandbox.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use scorebox_model::{Arguments, Failure, Feedback, Redactor, Secret, Step};
use scorebox_sandbox::{AsyncInstance, Instance, Options};
use serde_json::Value;

use super::host::GrantedHost;
use super::interface::{Backend, Invocation, PureInstance};
use super::plugins::{PluginFile, Plugins};
use super::prediction::AppReply;

pub struct Sandboxed {
    pub file: Arc<PluginFile>,
    /// Where the built-ins that it delegates to come from.
    pub plugins: Arc<Plugins>,
}

impl Sandboxed {
    fn options(&self, call: &Invocation<'_>) -> Options {
        let Step { limits, access, .. } = call.step;
        Options {
            limits: *limits,
            entropy: call.entropy,
            read: access.read.clone().into_iter().collect(),
            host: Some(Arc::new(GrantedHost::new(self.plugins.clone(), *limits, call.broker_call.clone()))),
        }
    }

    fn start(&self, call: &Invocation<'_>) -> Result<Instance, Failure> {
        let mut instance = self.file.plugin.instantiate(&self.options(call))?;
        instance.configure(&call.step.entry, call.config)?;
        Ok(instance)
    }

    async fn start_async(&self, call: &Invocation<'_>) -> Result<AsyncInstance, Failure> {
        let mut instance = self.file.plugin.instantiate_async(&self.options(call)).await?;
        instance.configure(&call.step.entry, call.config).await?;
        Ok(instance)
    }
}

#[async_trait]
impl Backend for Sandboxed {
    async fn score(&self, call: &Invocation<'_>, arguments: &Arguments<'_>) -> Result<Vec<Feedback>, Failure> {
        self.start_async(call).await?.score(arguments).await
    }

    async fn predict(&self, call: &Invocation<'_>, arguments: &Arguments<'_>) -> (AppReply, Duration) {
        let instance = self.start_async(call).await;
        let started = Instant::now();
        let predicted = match instance {
            Ok(mut instance) => instance.predict(arguments).await,
            Err(failure) => Err(failure),
        };
        (predicted.map_err(|failure| without_echoes(call.step, failure)).into(), started.elapsed())
    }

    async fn aggregate(&self, call: &Invocation<'_>, name: &str, values: &[f64]) -> Result<f64, Failure> {
        self.start(call)?.aggregate(name, values)
    }

    fn open(&self, call: &Invocation<'_>) -> Result<Box<dyn PureInstance>, Failure> {
        Ok(Box::new(self.start(call)?))
    }

    fn plugin(&self) -> Option<&PluginFile> {
        Some(&self.file)
    }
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
