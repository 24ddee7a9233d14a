//! Requests, retries and paging.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use scorebox_model::Environment;
use scorebox_model::text::excerpt;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::error::{Error, Result};
use crate::settings::{Settings, TRACKING_URI, root_cause};

const LONGEST_BACKOFF: Duration = Duration::from_secs(120);
const PREFLIGHT_TIMEOUT: Duration = Duration::from_secs(10);
const STOP_POLL: Duration = Duration::from_millis(50);

/// A tracking server. Every method blocks, and may be called from any thread. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    stop: Arc<AtomicBool>,
    /// Whether requests get one short try.
    hasty: bool,
}

struct Shared {
    settings: Settings,
    runtime: Option<Runtime>,
    /// A server that has answered is waited for when it goes away. One that never has is most likely not there.
    has_answered: AtomicBool,
}

impl Drop for Shared {
    fn drop(&mut self) {
        // A plain drop waits for name look-ups, and panics inside the caller's own runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// One call of the REST API.
pub(crate) struct Request {
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    body: Option<Vec<u8>>,
    experiment: Option<String>,
}

impl Request {
    /// `path` is `2.0/runs/get` for `/api/2.0/mlflow/runs/get`, or starts at the root with a slash.
    pub fn new(method: Method, path: &str) -> Self {
        let path = match path.split_once('/') {
            Some((version, rest)) if !version.is_empty() => format!("/api/{version}/mlflow/{rest}"),
            _ => path.to_owned(),
        };
        Self { method, path, query: Vec::new(), body: None, experiment: None }
    }

    pub fn get(path: &str) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn post(path: &str, body: &impl Serialize) -> Self {
        let body = serde_json::to_vec(body).expect("a request has a JSON form");
        Self { body: Some(body), ..Self::new(Method::POST, path) }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.push((name, value.to_string()));
        self
    }

    /// Names the experiment in a header, as OTLP has no field for it.
    pub fn in_experiment(self, id: &str) -> Self {
        Self { experiment: Some(id.to_owned()), ..self }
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
        let settings = Settings::read(environment, address)?;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let shared = Shared { settings, runtime: Some(runtime), has_answered: AtomicBool::new(false) };
        Ok(Some(Self { shared: Arc::new(shared), stop: Arc::default(), hasty: false }))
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

    pub(crate) fn hasty(&self) -> Self {
        Self { hasty: true, ..self.clone() }
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    /// Sends a request that does no harm when it arrives twice.
    pub(crate) fn call<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.create(request, || Ok(None))
    }

    /// The same, when the reply says nothing of use.
    pub(crate) fn send(&self, request: &Request) -> Result<()> {
        self.call(request).map(|_: IgnoredAny| ())
    }

    /// Sends a request that must take effect only once. Before each retry, `find` looks for what an earlier try
    /// may have made before its reply was lost.
    pub(crate) fn create<T: DeserializeOwned>(
        &self,
        request: &Request,
        find: impl Fn() -> Result<Option<T>>,
    ) -> Result<T> {
        let settings = self.settings();
        let mut tries = 0;
        loop {
            let (cause, asked_wait) = match self.exchange(request)? {
                Ok(reply) if matches!(reply.status, 408 | 429 | 500 | 502 | 503 | 504) => {
                    (format!("{} gave {}", request.label(), self.reason(&reply).1), reply.retry_after)
                }
                Ok(reply) => return self.read(request, &reply),
                Err(error) => (self.transport_failure(&error)?, None),
            };
            if self.hasty || tries >= settings.retries {
                return Err(self.unavailable(cause));
            }
            let backoff = settings.first_backoff.min(LONGEST_BACKOFF) * (1 << tries.min(16));
            let jittered = backoff.mul_f64(0.75 + fastrand::f64() / 2.0);
            self.sleep(asked_wait.unwrap_or(jittered).min(LONGEST_BACKOFF))?;
            tries += 1;
            if let Some(found) = find()? {
                return Ok(found);
            }
        }
    }

    pub(crate) fn sleep(&self, duration: Duration) -> Result<()> {
        self.wait(async move { tokio::time::sleep(duration).await })
    }

    fn exchange(&self, request: &Request) -> Result<reqwest::Result<Reply>> {
        let settings = self.settings();
        let timeout = if self.hasty { settings.timeout.min(PREFLIGHT_TIMEOUT) } else { settings.timeout };
        let url = format!("{}{}", settings.server, request.path);
        let mut builder = settings.http.request(request.method.clone(), url).query(&request.query).timeout(timeout);
        if let Some(body) = &request.body {
            builder = builder.header(CONTENT_TYPE, "application/json").body(body.clone());
        }
        if let Some(id) = &request.experiment {
            builder = builder.header("x-mlflow-experiment-id", id);
        }
        let reply = self.wait(async move {
            let response = builder.send().await?;
            let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            let status = response.status().as_u16();
            Ok(Reply { status, retry_after: seconds.map(Duration::from_secs), body: response.bytes().await?.into() })
        })?;
        self.shared.has_answered.fetch_or(reply.is_ok(), Relaxed);
        Ok(reply)
    }

    /// Runs `work` on our runtime, until it is done or the caller asks to stop.
    fn wait<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Result<T> {
        let runtime = self.shared.runtime.as_ref().filter(|_| !self.stop.load(Relaxed)).ok_or(Error::Stopped)?;
        let (sender, receiver) = mpsc::channel();
        let task = runtime.spawn(async move { sender.send(work.await).is_ok() });
        loop {
            match receiver.recv_timeout(STOP_POLL) {
                Ok(done) => return Ok(done),
                Err(mpsc::RecvTimeoutError::Timeout) if !self.stop.load(Relaxed) => {}
                Err(_) => {
                    task.abort();
                    return Err(Error::Stopped);
                }
            }
        }
    }

    /// What went wrong, or an error if another try cannot help.
    fn transport_failure(&self, error: &reqwest::Error) -> Result<String> {
        let cause = root_cause(error);
        if is_tls_failure(cause) {
            return Err(Error::Usage(format!(
                "TLS with MLflow at {} failed: {cause}; for a private certificate authority, \
                 set MLFLOW_TRACKING_SERVER_CERT_PATH",
                self.settings().server
            )));
        }
        if error.is_connect() && !self.shared.has_answered.load(Relaxed) {
            return Err(self.unavailable(cause.to_string()));
        }
        Ok(cause.to_string())
    }

    fn unavailable(&self, cause: String) -> Error {
        self.shared.has_answered.store(false, Relaxed);
        Error::Unavailable { server: self.settings().server.clone(), cause }
    }

    fn read<T: DeserializeOwned>(&self, request: &Request, reply: &Reply) -> Result<T> {
        if reply.status / 100 == 2 {
            let body: &[u8] = if reply.body.is_empty() { b"{}" } else { &reply.body };
            return serde_json::from_slice(body).map_err(|error| {
                let cause = format!("{}; is {TRACKING_URI} an MLflow 3 server?", self.quote(&error.to_string()));
                Error::Reply { request: request.label(), cause }
            });
        }
        let (code, reason) = self.reason(reply);
        let hint = match reply.status {
            401 | 403 => "; check MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD",
            300..=399 => "; scorebox follows no redirect, so set MLFLOW_TRACKING_URI to the final address",
            404 | 405 if code.is_empty() => "; is MLFLOW_TRACKING_URI an MLflow 3 server?",
            _ => "",
        };
        Err(Error::Refused { request: request.label(), status: reply.status, code, message: reason + hint })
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
