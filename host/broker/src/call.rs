//! What one call into a plugin may ask for, and the record of what it did.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use scorebox_model::text::{counted, excerpt};
use scorebox_model::{Failure, Json, Object, ToolRequest, Usage, code};

use crate::access::StepAccess;
use crate::cache::{self, Cache, CacheEntry, Key};
use crate::endpoint::{Endpoint, FailedAttempt};
use crate::fetch;
use crate::lock::lock;
use crate::model::Model;
use crate::prompt::{Finish, Prompt, Reply, Tokens};

/// A row may send this much, which is about the longest prompt that a model takes,
const BASE_BYTES: u64 = 1 << 20;
/// and this much more for each call that it is allowed.
const BYTES_PER_CALL: u64 = 128 << 10;

/// Which call into a plugin this is.
#[derive(Clone, Debug, Default)]
pub struct CallContext {
    /// The plugin's digest. Replies are cached apart for each.
    pub scope: String,
    /// Which repeat of the row. Replies are cached apart for each.
    pub repeat: u32,
    /// The most requests that it may make, cached ones included. It bounds their bytes and reply tokens too.
    pub max_calls: u32,
    /// Whether to ask again even for replies that are cached.
    pub fresh: bool,
}

/// What one call into a plugin asked for.
#[derive(Clone, Debug, Default)]
pub struct CallLog {
    /// The sum over its model calls.
    pub usage: Usage,
    /// Its model calls, in order.
    pub exchanges: Vec<Exchange>,
    /// The real time that it spent in `chat` and `fetch`.
    pub waited: Duration,
    /// The time that servers took over those requests: without queueing and retries, and for a cached reply what it
    /// first took. A prediction's latency is its real time, less `waited`, plus this.
    pub served: Duration,
}

/// One model call.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// The model's URI.
    pub model: String,
    /// The messages and settings that were sent.
    pub request: Json<'static>,
    /// The text of the reply.
    pub reply: Result<String, Failure>,
    /// The calls that the reply asks for.
    pub tool_calls: Vec<ToolRequest>,
    /// Whether the reply ended at the `max_tokens` that was asked for.
    pub is_cut_off: bool,
    /// What it used.
    pub usage: Usage,
    /// When the plugin asked.
    pub started: Instant,
    /// How long the model took, without queueing and retries. For a cached reply, how long it first took.
    pub duration: Duration,
    /// How long the plugin waited.
    pub waited: Duration,
}

/// Serves `chat`, `embed` and `fetch` for one call into a plugin.
pub struct Call {
    pub(crate) access: Arc<StepAccess>,
    pub(crate) context: CallContext,
    state: Mutex<CallState>,
}

#[derive(Default)]
struct CallState {
    calls: u32,
    bytes: u64,
    /// How often each request has been made.
    occurrences: HashMap<Key, u32>,
    cached: Vec<Key>,
    log: CallLog,
}

impl Call {
    pub(crate) fn new(access: Arc<StepAccess>, context: CallContext) -> Self {
        Self { access, context, state: Mutex::default() }
    }

    /// Calls the step's model. `docs/reference/interface.md` gives the JSON of the request and the reply.
    pub async fn chat(&self, request: &str) -> Result<String, Failure> {
        self.chat_with(None, None, request).await
    }

    /// Whether `uri` is the step's model or an approved one.
    pub fn has_model(&self, uri: &str) -> bool {
        self.access.models.iter().any(|model| model.uri == uri)
    }

    /// Calls the step's model or an approved one, with the sampling settings of a judge that the plugin declared.
    pub async fn chat_with(
        &self,
        model: Option<&str>,
        params: Option<&Object>,
        request: &str,
    ) -> Result<String, Failure> {
        let model = self.model(model)?;
        self.count_call()?;
        let prompt = Prompt::new(request, params, &self.access.params)?;
        let request = Json::of(&prompt);
        let bytes = request.get().len() as u64;
        self.count_bytes(bytes)?;

        let shared = &*self.access.shared;
        let started = Instant::now();
        let cache = self.cache(true, || cache::key([&model.identity, request.get().as_bytes()]));
        let ask = || async { Ok((model.ask(shared, &prompt, prompt.weight(bytes)).await?, true)) };
        let answer = self.obtain(cache, &model.endpoint, ask).await.and_then(|(entry, cached)| {
            let damaged = |_| Failure::new(code::PROVIDER_ERROR, "the cached reply is damaged; run again");
            Ok((serde_json::from_str::<Reply>(&entry.reply).map_err(damaged)?, entry, cached))
        });

        let waited = started.elapsed();
        let is_cut_off = answer.as_ref().is_ok_and(|(reply, ..)| reply.finish_reason == Finish::Length);
        let (reply, tool_calls, usage, duration, result) = match answer {
            Ok((reply, entry, cached)) => {
                let usage = self.count_usage(model, reply.usage, cached);
                (Ok(reply.content), reply.tool_calls, usage, entry.duration, Ok(entry.reply))
            }
            Err(failure) => (Err(failure.clone()), Vec::new(), Usage::default(), waited, Err(failure)),
        };
        let model = model.uri.clone();
        let exchange = Exchange { model, request, reply, tool_calls, is_cut_off, usage, started, duration, waited };
        lock(&self.state).log.exchanges.push(exchange);
        result
    }

    /// Sends one HTTP request to a granted origin.
    pub async fn fetch(&self, request: &str) -> Result<String, Failure> {
        self.count_call()?;
        let checked = fetch::FetchRequest::new(request, &self.access.origins)?;
        self.count_bytes(request.len() as u64)?;
        let cache = self.cache(false, || checked.identity());
        let send = || checked.send(&self.access.shared.redactor);
        Ok(self.obtain(cache, &checked.origin.endpoint, send).await?.0.reply)
    }

    /// Ends the call. Unless `keep`, the replies that it got leave the cache, so that another run asks afresh.
    pub async fn finish(&self, keep: bool) -> CallLog {
        let CallState { cached, log, .. } = std::mem::take(&mut *lock(&self.state));
        if !keep
            && !cached.is_empty()
            && let Some(cache) = &self.access.shared.cache
        {
            cache.remove(cached).await;
        }
        log
    }

    pub(crate) fn model(&self, uri: Option<&str>) -> Result<&Model, Failure> {
        let models = &self.access.models;
        let message = match (uri, models.first()) {
            (_, None) => "calling a model is not granted; add `allow = { llm = true }`".to_owned(),
            (None, Some(own)) => return Ok(own),
            (Some(uri), Some(own)) => match models.iter().find(|model| model.uri == uri) {
                Some(model) => return Ok(model),
                None => format!("the model {} is not approved; this step may call {}", excerpt(uri, 80), own.uri),
            },
        };
        Err(Failure::new(code::DENIED, message))
    }

    /// Counts a request against the row's cap. Cached ones count, so that results do not depend on the cache. So do
    /// refused ones, as reading them is work for the host that burns no fuel.
    pub(crate) fn count_call(&self) -> Result<(), Failure> {
        let max_calls = self.context.max_calls;
        let mut state = lock(&self.state);
        if state.calls == max_calls {
            return Err(row_spent(format!("has made its {}", counted(max_calls.into(), "call"))));
        }
        state.calls += 1;
        Ok(())
    }

    pub(crate) fn count_bytes(&self, bytes: u64) -> Result<(), Failure> {
        let max_bytes = BASE_BYTES + BYTES_PER_CALL * u64::from(self.context.max_calls);
        let mut state = lock(&self.state);
        if state.bytes + bytes > max_bytes {
            return Err(row_spent(format!("may send no more than {} KiB", max_bytes >> 10)));
        }
        state.bytes += bytes;
        Ok(())
    }

    /// Where the reply to a request is cached, if it is. The same request again is a retry or another sample, so it
    /// gets a key of its own.
    pub(crate) fn cache(&self, by_default: bool, request: impl FnOnce() -> Key) -> Option<(&Cache, Key)> {
        if !self.access.cache.unwrap_or(by_default) {
            return None;
        }
        let cache = self.access.shared.cache.as_ref()?;
        let request = request();
        let mut state = lock(&self.state);
        let occurrence = *state.occurrences.entry(request).and_modify(|count| *count += 1).or_default();
        let CallContext { scope, repeat, .. } = &self.context;
        let key = cache::key([scope.as_bytes(), &repeat.to_le_bytes(), &occurrence.to_le_bytes(), &request]);
        state.cached.push(key);
        Some((cache, key))
    }

    /// The reply, and whether it came from the cache. `attempt` gives a reply and whether it is worth caching.
    async fn obtain<F>(
        &self,
        cache: Option<(&Cache, Key)>,
        endpoint: &Endpoint,
        attempt: impl Fn() -> F,
    ) -> Result<(CacheEntry, bool), Failure>
    where
        F: Future<Output = Result<(CacheEntry, bool), FailedAttempt>>,
    {
        let started = Instant::now();
        let mut _claim = None;
        let mut found = None;
        if !self.context.fresh
            && let Some((cache, key)) = cache
        {
            _claim = cache.claim(key).await;
            found = cache.get(key).await;
        }
        // The reply is stored before its turn ends, so a kill loses no more replies than there are turns.
        let attempt_and_store = || async {
            let (entry, is_worth_caching) = attempt().await?;
            if is_worth_caching && let Some((cache, key)) = cache {
                cache.put(key, entry.clone()).await;
            }
            Ok((entry, false))
        };
        let result = match found {
            Some(entry) => Ok((entry, true)),
            None => endpoint.retry(attempt_and_store).await,
        };
        self.count_time(started.elapsed(), result.as_ref().map_or(started.elapsed(), |(entry, _)| entry.duration));
        result
    }

    pub(crate) fn count_time(&self, waited: Duration, served: Duration) {
        let log = &mut lock(&self.state).log;
        log.waited += waited;
        log.served += served;
    }

    pub(crate) fn count_usage(&self, model: &Model, tokens: Tokens, cached: bool) -> Usage {
        let Tokens { input_tokens, output_tokens, cached_input_tokens } = tokens;
        let cost = self.access.shared.settings.prices.get(&model.uri).map(|price| match cached {
            true => 0.0,
            false => price.of_input(input_tokens, cached_input_tokens) + price.of_output(output_tokens),
        });
        let usage = Usage { calls: 1, cached_calls: cached.into(), input_tokens, output_tokens, cost };
        lock(&self.state).log.usage += usage;
        usage
    }
}

fn row_spent(how: String) -> Failure {
    Failure::new(code::BUDGET_EXHAUSTED, format!("the row {how}; raise `limits.calls`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The engine runs calls as tasks on several threads.
    #[test]
    fn calls_can_move_between_threads() {
        fn sendable<F: Future + Send>(_: impl FnOnce(Arc<Call>) -> F) {}
        sendable(|call| async move {
            (call.chat("").await, call.embed(None, "").await, call.fetch("").await, call.finish(true).await)
        });
    }
}
