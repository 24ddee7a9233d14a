//! One model as one step calls it: signing its requests, paying for them, and reading its refusals.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use scorebox_auth::Credential;
use scorebox_http::RetryClass;
use scorebox_model::secret::REDACTED;
use scorebox_model::text::excerpt;
use scorebox_model::{Json, spelled};
use serde_json::Value;
use url::Url;

use crate::SetupError;
use crate::address::Connections;
use crate::adjustments::Adjustments;
use crate::budget::Reservation;
use crate::cache::{self, Key};
use crate::endpoint::{Endpoint, FailedAttempt, Patience, Response};
use crate::provider::{self, ModelRoute};
use crate::shared::Shared;
use crate::wire::{DecisionWire, EmbeddingWire, PROMPT_TOO_LONG, Refusal, Wire};

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Model {
    pub uri: String,
    pub endpoint: Arc<Endpoint>,
    /// Covers what changes its replies: its name, address and headers, but not its key.
    pub identity: Key,
    /// As its provider calls it.
    pub name: String,
    pub wire: Option<Wire>,
    pub url: Url,
    pub decisions: Option<(DecisionWire, Url)>,
    pub embeddings: Option<(EmbeddingWire, Url)>,
    /// What its refusals have taught.
    pub adjustments: Mutex<Adjustments>,
    headers: HeaderMap,
    credential: Credential,
    connections: Connections,
}

/// A successful reply, which is yet to be settled.
pub(crate) struct Paid<'a> {
    /// Null, unless it is JSON.
    pub body: Value,
    pub response: Response,
    pub reservation: Reservation<'a>,
}

impl Model {
    pub fn new(shared: &Shared, uri: &str, route: ModelRoute, own_headers: HeaderMap) -> Result<Self, SetupError> {
        let ModelRoute { wire, url, decisions, embeddings, mut headers, credential, .. } = route;
        for secret in credential.secrets() {
            shared.redactor.learn(secret);
        }
        headers.extend(own_headers);
        let header_parts = headers.iter().flat_map(|(name, value)| [name.as_ref(), value.as_bytes()]);
        let identity = cache::key([uri.as_bytes(), url.as_str().as_bytes()].into_iter().chain(header_parts));
        Ok(Self {
            uri: uri.to_owned(),
            endpoint: shared.endpoint(uri, identity, Patience::WITH_MODELS)?,
            identity,
            name: provider::split(uri)?.1.to_owned(),
            connections: Connections::trusted(&url),
            wire,
            url,
            decisions,
            embeddings,
            adjustments: Mutex::default(),
            headers,
            credential,
        })
    }

    /// Sends `body` on what the `reservation` has set aside. A request that is turned away gives that back.
    pub async fn post<'a>(
        &self,
        shared: &Shared,
        url: &Url,
        body: &Value,
        reservation: Reservation<'a>,
    ) -> Result<Paid<'a>, FailedAttempt> {
        let turned_away = match self.signed(shared, Method::POST, url, Some(body)).await {
            Ok(request) => match self.endpoint.exchange(request).await {
                Ok(response) if response.status.is_success() => {
                    let body = Json::parse(response.body.trim()).ok().and_then(|json| json.to_value());
                    return Ok(Paid { body: body.unwrap_or_default(), response, reservation });
                }
                Ok(response) => self.rejection(shared, url, &response),
                Err(failed) if failed.class == RetryClass::Unreachable => failed,
                Err(failed) => return Err(failed),
            },
            Err(failed) => failed,
        };
        reservation.refund();
        Err(turned_away)
    }

    /// The failure for a successful `response` that is not `what` was asked for.
    pub fn garbled(&self, shared: &Shared, what: &str, response: &Response) -> FailedAttempt {
        let said = quote(shared, &Refusal::of(response).message);
        self.endpoint.failed(RetryClass::Garbled, format!("sent something other than {what}: {said}"))
    }

    async fn signed(
        &self,
        shared: &Shared,
        method: Method,
        url: &Url,
        body: Option<&Value>,
    ) -> Result<RequestBuilder, FailedAttempt> {
        let http = self.connections.client().map_err(|error| self.endpoint.transport_failure(error))?;
        let mut request = http.request(method, url.clone()).headers(self.headers.clone());
        if let Some(body) = body {
            request = request.json(body);
        }
        let mut request = request.build().map_err(|error| self.endpoint.transport_failure(&error))?;
        let signing = self.credential.sign(&mut request, &shared.redactor);
        signing.await.map_err(|failed| self.endpoint.failed(failed.class, failed.error))?;
        Ok(RequestBuilder::from_parts(http.clone(), request))
    }

    fn rejection(&self, shared: &Shared, url: &Url, response: &Response) -> FailedAttempt {
        let refusal = Refusal::of(response);
        let advice = if response.status.is_redirection() {
            "; redirects are not followed, so give the final address".to_owned()
        } else if refusal.is_about_key {
            format!("; {}", self.credential.advice().as_deref().unwrap_or("it was sent no key"))
        } else if refusal.is_about_model {
            let option = spelled!("--model PROVIDER:/NAME or its own `model`", "model=\"PROVIDER:/NAME\"");
            format!("; check the model's name and the path {}, or choose another with {option}", url.path())
        } else {
            String::new()
        };
        let what = format!("answered {}: {}{advice}", response.status.as_u16(), quote(shared, &refusal.message));
        let mut failed = self.endpoint.failed(refusal.class, what);
        failed.error.details = refusal.is_about_length.then(|| PROMPT_TOO_LONG.to_owned());
        failed
    }

    pub async fn sign_in(&self, shared: &Shared) -> Result<(), SetupError> {
        if self.credential.is_fetched() {
            let request = self.signed(shared, Method::POST, &self.url, None).await;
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
            let request = self.signed(shared, Method::GET, &url, None).await?;
            let silent = || {
                self.endpoint.failed(RetryClass::NoReply, format!("did not answer in {} s", PROBE_TIMEOUT.as_secs()))
            };
            let response =
                tokio::time::timeout(PROBE_TIMEOUT, self.endpoint.exchange(request)).await.map_err(|_| silent())??;
            if (502..=504).contains(&response.status.as_u16()) {
                return Err(self.rejection(shared, &url, &response));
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
