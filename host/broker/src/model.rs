//! One model as one step calls it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder};
use scorebox_http::RetryClass;
use scorebox_model::secret::REDACTED;
use scorebox_model::text::{excerpt, grouped};
use scorebox_model::{Failure, code};
use serde_json::Value;
use url::Url;

use crate::SetupError;
use crate::address::Connections;
use crate::cache::{self, CacheEntry, Key};
use crate::credential::Credential;
use crate::endpoint::{Endpoint, FailedAttempt, Response};
use crate::lock::lock;
use crate::prompt::{DEFAULT_REPLY_TOKENS, Finish, Prompt};
use crate::provider::ModelRoute;
use crate::shared::Shared;
use crate::wire::{self, Wire};

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// The `details` of a failure by which a plugin knows to ask about less.
const PROMPT_TOO_LONG: &str = "prompt too long";

pub(crate) struct Model {
    pub uri: String,
    pub endpoint: Arc<Endpoint>,
    /// Covers what changes its replies: its name, address and headers, but not its key.
    pub identity: Key,
    name: String,
    url: Url,
    headers: HeaderMap,
    credential: Credential,
    connections: Connections,
    /// What its refusals have taught: the name of its length setting, the schemas that it cannot enforce, and whether
    /// it takes tools only with reasoning off.
    wire: Mutex<Wire>,
    refused_schemas: Mutex<HashSet<Value>>,
    tools_exclude_reasoning: Mutex<bool>,
}

impl Model {
    pub fn new(shared: &Shared, uri: &str, route: ModelRoute, mut headers: HeaderMap) -> Result<Self, SetupError> {
        let ModelRoute { name, wire, url, credential, .. } = route;
        if wire == Wire::Anthropic {
            headers.entry("anthropic-version").or_insert(HeaderValue::from_static("2023-06-01"));
        }
        let header_parts = headers.iter().flat_map(|(name, value)| [name.as_ref(), value.as_bytes()]);
        let identity = cache::key([uri.as_bytes(), url.as_str().as_bytes()].into_iter().chain(header_parts));
        Ok(Self {
            uri: uri.to_owned(),
            endpoint: shared.endpoint(uri, identity)?,
            identity,
            name: name.to_owned(),
            connections: Connections::trusted(&url),
            url,
            headers,
            credential,
            wire: Mutex::new(wire),
            refused_schemas: Mutex::default(),
            tools_exclude_reasoning: Mutex::default(),
        })
    }

    /// Asks once, or again at once in other words if the server does not know a feature.
    pub async fn ask(&self, shared: &Shared, prompt: &Prompt, prompt_bytes: u64) -> Result<CacheEntry, FailedAttempt> {
        let mut wire = *lock(&self.wire);
        let mut in_words = prompt.schema.as_ref().is_some_and(|schema| lock(&self.refused_schemas).contains(schema));
        let mut renamed = false;
        let may_stop_reasoning = !prompt.tools.is_empty() && !prompt.params.contains_key("reasoning_effort");
        let mut without_reasoning = may_stop_reasoning && *lock(&self.tools_exclude_reasoning);
        loop {
            let mut reworded = in_words.then(|| prompt.with_schema_in_words());
            if without_reasoning {
                reworded.get_or_insert_with(|| prompt.clone()).params.insert("reasoning_effort".into(), "none".into());
            }
            let failed = match self.ask_as(shared, wire, reworded.as_ref().unwrap_or(prompt), prompt_bytes).await {
                Ok(entry) => {
                    *lock(&self.wire) = wire;
                    *lock(&self.tools_exclude_reasoning) |= without_reasoning;
                    if in_words {
                        lock(&self.refused_schemas).extend(prompt.schema.clone());
                    }
                    return Ok(entry);
                }
                Err(failed) if failed.class == RetryClass::Refused && failed.error.code == code::PROVIDER_ERROR => {
                    failed
                }
                Err(failed) => return Err(failed),
            };
            let said = failed.error.message.to_lowercase();
            let blames_schema = ["schema", "response_format", "output_config", "structured output"]
                .iter()
                .any(|word| said.contains(word));
            match &mut wire {
                Wire::OpenAi { max_completion_tokens } if !renamed && said.contains("max_completion_tokens") => {
                    *max_completion_tokens = !*max_completion_tokens;
                    renamed = true;
                }
                Wire::OpenAi { .. }
                    if may_stop_reasoning && !without_reasoning && said.contains("reasoning_effort") =>
                {
                    without_reasoning = true;
                }
                _ if !in_words && prompt.schema.is_some() && blames_schema => in_words = true,
                _ => return Err(failed),
            }
        }
    }

    async fn ask_as(
        &self,
        shared: &Shared,
        wire: Wire,
        prompt: &Prompt,
        prompt_bytes: u64,
    ) -> Result<CacheEntry, FailedAttempt> {
        let request = self.request(shared, Method::POST, self.url.clone()).await?;
        let wanted = prompt.max_tokens.unwrap_or(DEFAULT_REPLY_TOKENS);
        let reservation = shared.budget.reserve(prompt_bytes, wanted).await?;
        let allowed = reservation.reply_tokens;
        let response = match self.endpoint.exchange(request.json(&wire.request(&self.name, prompt, allowed))).await {
            Ok(response) if response.status.is_success() => response,
            Ok(response) => {
                reservation.refund();
                return Err(self.rejection(shared, &response));
            }
            Err(failed) => {
                if failed.class == RetryClass::Unreachable {
                    reservation.refund();
                }
                return Err(failed);
            }
        };
        let Some(reply) = wire.reply(&response.body) else {
            let said = quote(shared, &wire::error(&response).1);
            return Err(self
                .endpoint
                .failed(RetryClass::Unavailable(None), format!("sent something other than a chat reply: {said}")));
        };
        match (reply.usage.input_tokens, reply.usage.output_tokens) {
            // The server reports no usage, which must not make its calls free.
            (0, 0) => {
                let calls = reply.tool_calls.iter().map(|call| call.arguments.to_string().len());
                let reply_bytes = reply.content.len() + calls.sum::<usize>();
                reservation.settle(prompt_bytes.div_ceil(4), (reply_bytes as u64).div_ceil(4));
            }
            (input_tokens, output_tokens) => reservation.settle(input_tokens, output_tokens),
        }
        // A reply that one of our caps cut short is no answer of the model's.
        if reply.finish_reason == Finish::Length && allowed < wanted {
            return Err(shared.budget.out_of_tokens().into());
        }
        if reply.finish_reason == Finish::Length && prompt.max_tokens.is_none() && reply.usage.output_tokens >= wanted {
            let (uri, cap) = (&self.uri, grouped(wanted));
            let message = format!("{uri} was cut off at {cap} tokens; raise `inference_params.max_tokens`");
            return Err(Failure::new(code::BUDGET_EXHAUSTED, message).into());
        }
        let mut reply = serde_json::to_string(&reply).expect("a reply has a JSON form");
        shared.redactor.redact_json(&mut reply);
        Ok(CacheEntry { reply, duration: response.duration })
    }

    async fn request(&self, shared: &Shared, method: Method, url: Url) -> Result<RequestBuilder, FailedAttempt> {
        let http = self.connections.client().map_err(|error| self.endpoint.transport_failure(error))?;
        let mut headers = self.headers.clone();
        if let Some((name, value)) = self.credential.header(http, &self.endpoint, &shared.redactor).await? {
            headers.entry(name).or_insert(value);
        }
        Ok(http.request(method, url).headers(headers))
    }

    fn rejection(&self, shared: &Shared, response: &Response) -> FailedAttempt {
        let (class, said) = wire::error(response);
        let advice = match response.status.as_u16() {
            300..400 => "; redirects are not followed, so give the final address".to_owned(),
            401 | 403 => format!("; {}", self.credential.advice()),
            400 if class == RetryClass::Fatal => format!("; {}", self.credential.advice()),
            404 => format!("; check the model's name and the path {}", self.url.path()),
            _ => String::new(),
        };
        let what = format!("answered {}: {}{advice}", response.status.as_u16(), quote(shared, &said));
        let mut failed = self.endpoint.failed(class, what);
        failed.error.details = wire::is_about_length(response).then(|| PROMPT_TOO_LONG.to_owned());
        failed
    }

    pub async fn sign_in(&self, shared: &Shared) -> Result<(), SetupError> {
        if matches!(self.credential, Credential::Token { .. }) {
            let request = self.request(shared, Method::POST, self.url.clone()).await;
            drop(request.map_err(|failed| SetupError::Unreachable(failed.error.message))?);
        }
        Ok(())
    }

    /// Whether anything serves the model, found without a paid call. A rejected key is left to fail the run.
    pub async fn probe(&self, shared: &Shared) -> Result<(), SetupError> {
        let mut url = self.url.clone();
        let root =
            ["/chat/completions", "/messages", "/models/"].iter().find_map(|tail| self.url.path().rsplit_once(tail));
        url.set_path(&format!("{}/models", root.map_or("", |(root, _)| root)));
        let ask = async {
            let request = self.request(shared, Method::GET, url).await?;
            let silent = || {
                self.endpoint.failed(RetryClass::NoReply, format!("did not answer in {} s", PROBE_TIMEOUT.as_secs()))
            };
            let response =
                tokio::time::timeout(PROBE_TIMEOUT, self.endpoint.exchange(request)).await.map_err(|_| silent())??;
            if (502..=504).contains(&response.status.as_u16()) {
                return Err(self.rejection(shared, &response));
            }
            if self.uri.starts_with("ollama:") && self.is_absent_from(&response.body) {
                return Err(self
                    .endpoint
                    .failed(RetryClass::Fatal, format!("is not installed; run `ollama pull {}`", self.name)));
            }
            Ok(())
        };
        ask.await.map_err(|failed| SetupError::Unreachable(failed.error.message))
    }

    fn is_absent_from(&self, listing: &str) -> bool {
        let listing: Value = serde_json::from_str(listing).unwrap_or_default();
        let ids = listing["data"].as_array().into_iter().flatten().filter_map(|model| model["id"].as_str());
        let name = self.name.trim_end_matches(":latest");
        listing.get("data").is_some()
            && !ids.into_iter().any(|id| id.trim_end_matches(":latest").eq_ignore_ascii_case(name))
    }
}

/// A provider's words, short and without keys. OpenAI echoes both ends of a wrong key around a row of stars.
fn quote(shared: &Shared, said: &str) -> String {
    let said = shared.redactor.redact(said);
    let words: Vec<&str> =
        said.split_whitespace().map(|word| if word.contains("***") { REDACTED } else { word }).collect();
    excerpt(&words.join(" "), 400).trim_end_matches('.').to_owned()
}
