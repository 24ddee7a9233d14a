//! Requests, retries and paging.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use reqwest::Method;
use scorebox_http::{AttemptError, Backoff, RetryClass, RetryPolicy, block_on_unless, retry_after, root_cause};
use scorebox_model::Environment;
use scorebox_model::text::excerpt;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::settings::{ServerSettings, TRACKING_URI};

const LONGEST_BACKOFF: Duration = Duration::from_secs(120);
const SIGN_IN: &str = "set MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD";
const PREFLIGHT_TIMEOUT: Duration = Duration::from_secs(10);

/// A tracking server. Every method blocks, and may be called from any thread. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    stop: Arc<AtomicBool>,
    /// Whether requests get one short try.
    is_preflight: bool,
    tries_once: bool,
}

struct Shared {
    settings: ServerSettings,
    /// A server that has answered is waited for when it goes away. One that never has is most likely not there.
    has_answered: AtomicBool,
}

/// One call of the REST API.
pub(crate) struct ApiRequest {
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    body: Option<Vec<u8>>,
    headers: Vec<(String, String)>,
    /// A signed address in cloud storage, which is then called in place of the server and gets no credential.
    storage: Option<String>,
}

impl ApiRequest {
    /// `path` is `2.0/runs/get` for `/api/2.0/mlflow/runs/get`, or starts at the root with a slash.
    pub fn new(method: Method, path: &str) -> Self {
        let path = match path.split_once('/') {
            Some((version, rest)) if !version.is_empty() => format!("/api/{version}/mlflow/{rest}"),
            _ => path.to_owned(),
        };
        Self { method, path, query: Vec::new(), body: None, headers: Vec::new(), storage: None }
    }

    pub fn get(path: &str) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn post(path: &str, body: &impl Serialize) -> Self {
        let body = serde_json::to_vec(body).expect("a request has a JSON form");
        Self { body: Some(body), ..Self::new(Method::POST, path) }.with_header("content-type", "application/json")
    }

    /// A request to the signed `url`, which messages leave out.
    pub fn to_storage(method: Method, url: String, body: Option<Vec<u8>>) -> Self {
        Self { body, storage: Some(url), ..Self::new(method, "(a trace's file in cloud storage)") }
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.push((name, value.to_string()));
        self
    }

    /// Names the experiment in a header, as OTLP has no field for it.
    pub fn in_experiment(self, id: &str) -> Self {
        self.with_header("x-mlflow-experiment-id", id)
    }

    fn label(&self) -> String {
        format!("{} {}", self.method, self.path)
    }
}

/// `id` as one segment of a path.
pub(crate) fn segment(id: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'-');
    percent_encoding::utf8_percent_encode(id, RESERVED).to_string()
}

struct Reply {
    status: u16,
    retry_after: Option<Duration>,
    body: Vec<u8>,
}

impl Client {
    /// The server that `MLFLOW_TRACKING_URI` names, if it is set. Nothing is contacted yet.
    pub fn from_environment(environment: &Environment) -> Result<Option<Self>> {
        let Some(address) = environment.get(TRACKING_URI) else { return Ok(None) };
        let settings = ServerSettings::read(environment, address)?;
        let shared = Shared { settings, has_answered: AtomicBool::new(false) };
        Ok(Some(Self { shared: Arc::new(shared), stop: Arc::default(), is_preflight: false, tries_once: false }))
    }

    /// The same, for work that cannot do without a server.
    pub fn required(environment: &Environment) -> Result<Self> {
        Self::from_environment(environment)?.ok_or_else(|| {
            Error::Usage(format!("this needs an MLflow server; set {TRACKING_URI}, as in http://127.0.0.1:5000"))
        })
    }

    /// A client whose calls end with [`Error::Stopped`] soon after `stop` is set.
    pub fn stopped_by(&self, stop: Arc<AtomicBool>) -> Self {
        Self { stop, ..self.clone() }
    }

    /// A client that checks the server before a run, which must not be kept waiting.
    pub(crate) fn for_preflight(&self) -> Self {
        Self { is_preflight: true, ..self.without_retries() }
    }

    /// A client for a caller that tries again by itself.
    pub(crate) fn without_retries(&self) -> Self {
        Self { tries_once: true, ..self.clone() }
    }

    pub(crate) fn settings(&self) -> &ServerSettings {
        &self.shared.settings
    }

    /// Sends a request that does no harm when it arrives twice.
    pub(crate) fn call<T: DeserializeOwned>(&self, request: &ApiRequest) -> Result<T> {
        self.create(request, || Ok(None))
    }

    /// The same, when the reply says nothing of use.
    pub(crate) fn send(&self, request: &ApiRequest) -> Result<()> {
        self.call(request).map(|_: IgnoredAny| ())
    }

    /// The same, for a reply that is no JSON.
    pub(crate) fn bytes(&self, request: &ApiRequest) -> Result<Vec<u8>> {
        self.persevere(|_| self.attempt(request))
    }

    /// Sends a request that must take effect only once. Before each retry, `find` looks for what an earlier try
    /// may have made before its reply was lost.
    pub(crate) fn create<T: DeserializeOwned>(
        &self,
        request: &ApiRequest,
        find: impl Fn() -> Result<Option<T>>,
    ) -> Result<T> {
        let find = &find;
        self.persevere(|is_retry| async move {
            if is_retry && let Some(found) = find()? {
                return Ok(found);
            }
            Ok(self.parse(request, &self.attempt(request).await?)?)
        })
    }

    /// Runs `attempt` while its failure is transient, and tells it whether it has run before.
    fn persevere<T, F>(&self, attempt: impl Fn(bool) -> F) -> Result<T>
    where
        F: Future<Output = Result<T, AttemptError<Error>>>,
    {
        let mut is_retry = false;
        let attempt = || attempt(std::mem::replace(&mut is_retry, true));
        let outcome = block_on_unless(&self.stop, self.retry_policy().retry(attempt, |_, _| {}))?;
        outcome.ok_or(Error::Stopped)?.map_err(|failed| {
            if failed.class.is_transient() {
                self.shared.has_answered.store(false, Relaxed);
            }
            failed.error
        })
    }

    fn retry_policy(&self) -> RetryPolicy {
        let settings = self.settings();
        RetryPolicy {
            max_failures: if self.tries_once { 1 } else { settings.retries.saturating_add(1) },
            // A 429 is waited out by each request alone, like any other transient failure.
            max_throttled: 0,
            backoff: Backoff { first: settings.first_backoff, longest: LONGEST_BACKOFF },
            max_wait: LONGEST_BACKOFF,
        }
    }

    async fn attempt(&self, request: &ApiRequest) -> Result<Vec<u8>, AttemptError<Error>> {
        let settings = self.settings();
        let mut built = self.build(request).map_err(|error| self.transport_failure(&error))?;
        if request.storage.is_none() {
            let signed = settings.credential.sign(&mut built, &settings.sent_secrets).await;
            signed.map_err(|AttemptError { class, error }| AttemptError {
                class,
                error: if class.is_transient() {
                    self.unavailable(error)
                } else {
                    Error::Usage(format!("MLflow {error}"))
                },
            })?;
        }
        let reply = self.exchange(built).await.map_err(|error| self.transport_failure(&error))?;
        self.shared.has_answered.store(true, Relaxed);
        match reply.status {
            200..300 => Ok(reply.body),
            408 | 429 | 500 | 502 | 503 | 504 => {
                let error = self.unavailable(format!("{} gave {}", request.label(), self.reason(&reply).1));
                Err(AttemptError { class: RetryClass::Unavailable(reply.retry_after), error })
            }
            _ => Err(self.refusal(request, &reply).into()),
        }
    }

    fn build(&self, request: &ApiRequest) -> reqwest::Result<reqwest::Request> {
        let settings = self.settings();
        let timeout = if self.is_preflight { settings.timeout.min(PREFLIGHT_TIMEOUT) } else { settings.timeout };
        let url = request.storage.clone().unwrap_or_else(|| format!("{}{}", settings.server, request.path));
        let mut builder = settings.http.request(request.method.clone(), url).query(&request.query).timeout(timeout);
        for (name, value) in &request.headers {
            builder = builder.header(name, value);
        }
        if let Some(body) = &request.body {
            builder = builder.header("content-length", body.len()).body(body.clone());
        }
        builder.build()
    }

    async fn exchange(&self, request: reqwest::Request) -> reqwest::Result<Reply> {
        let response = self.settings().http.execute(request).await?;
        let status = response.status().as_u16();
        Ok(Reply { status, retry_after: retry_after(response.headers()), body: response.bytes().await?.into() })
    }

    fn transport_failure(&self, error: &reqwest::Error) -> AttemptError<Error> {
        let cause = root_cause(error);
        if is_tls_failure(cause) {
            let message = format!(
                "TLS with MLflow at {} failed: {cause}; for a private certificate authority, \
                 set MLFLOW_TRACKING_SERVER_CERT_PATH",
                self.settings().server
            );
            return AttemptError { class: RetryClass::Fatal, error: Error::Usage(message) };
        }
        let class = if !error.is_connect() {
            RetryClass::NoReply
        } else if self.shared.has_answered.load(Relaxed) {
            RetryClass::Unreachable
        } else {
            RetryClass::Permanent
        };
        AttemptError { class, error: self.unavailable(cause.to_string()) }
    }

    fn unavailable(&self, cause: String) -> Error {
        Error::Unavailable { server: self.settings().server.clone(), cause }
    }

    fn parse<T: DeserializeOwned>(&self, request: &ApiRequest, body: &[u8]) -> Result<T> {
        serde_json::from_slice(if body.is_empty() { b"{}" } else { body }).map_err(|error| {
            let cause = format!("{}; is {TRACKING_URI} an MLflow 3 server?", self.quote(&error.to_string()));
            Error::Reply { request: request.label(), cause }
        })
    }

    fn refusal(&self, request: &ApiRequest, reply: &Reply) -> Error {
        let (code, reason) = self.reason(reply);
        let hint = match reply.status {
            _ if request.storage.is_some() => String::new(),
            401 | 403 => format!("; {}", self.settings().credential.advice().as_deref().unwrap_or(SIGN_IN)),
            300..=399 => format!("; scorebox follows no redirect, so set {TRACKING_URI} to the final address"),
            404 | 405 if code.is_empty() => format!("; is {TRACKING_URI} an MLflow 3 server?"),
            _ => String::new(),
        };
        Error::Refused { request: request.label(), status: reply.status, code, message: reason + &hint }
    }

    /// The error code and the message of a failed reply.
    fn reason(&self, reply: &Reply) -> (String, String) {
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let message = match body.get("message").or(body.get("detail")) {
            Some(Value::String(message)) => format!(", {}", self.quote(message.trim_end_matches('.'))),
            Some(other) => format!(", {}", self.quote(&other.to_string())),
            None => String::new(),
        };
        (body["error_code"].as_str().unwrap_or_default().to_owned(), format!("status {}{message}", reply.status))
    }

    /// The server's words, which may echo the request's headers, made fit to print.
    fn quote(&self, text: &str) -> String {
        excerpt(&self.settings().sent_secrets.redact(text), 500)
    }
}

/// rustls reports through I/O errors of the kind `InvalidData`, which hyper wraps in another.
fn is_tls_failure(error: &(dyn std::error::Error + 'static)) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| {
        error.kind() == std::io::ErrorKind::InvalidData || error.get_ref().is_some_and(|inner| is_tls_failure(inner))
    })
}

/// One reply of a search.
#[derive(serde::Deserialize)]
pub(crate) struct Page<T> {
    /// MLflow leaves an empty list out.
    #[serde(default = "Vec::new")]
    #[serde(alias = "runs", alias = "traces", alias = "trace_infos", alias = "datasets")]
    #[serde(alias = "registered_models")]
    pub items: Vec<T>,
    pub next_page_token: Option<String>,
}

/// The items of a search, whose pages are fetched as they are needed.
pub(crate) fn paged<T>(mut fetch: impl FnMut(Option<String>) -> Result<Page<T>>) -> impl Iterator<Item = Result<T>> {
    let mut next = Some(None);
    let pages = std::iter::from_fn(move || {
        Some(match fetch(next.take()?) {
            Ok(page) => {
                next = page.next_page_token.filter(|token| !token.is_empty()).map(Some);
                page.items.into_iter().map(Ok).collect()
            }
            Err(error) => vec![Err(error)],
        })
    });
    pages.flatten()
}
