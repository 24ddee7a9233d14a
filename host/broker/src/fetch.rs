//! `host.fetch`: one HTTP request to a granted origin, with the secrets that the host adds.

use std::sync::Arc;

use indexmap::IndexMap;
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use scorebox_http::{RetryClass, retry_after};
use scorebox_model::text::excerpt;
use scorebox_model::{Failure, Redactor, code};
use serde::Deserialize;
use url::Url;

use crate::address::{self, Connections};
use crate::cache::{self, CacheEntry, Key};
use crate::endpoint::{Endpoint, FailedAttempt};

/// `CONNECT` opens a tunnel, and `TRACE` would hand the secrets back.
const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
/// These choose the host or the method, or frame the message.
const FORBIDDEN_HEADERS: [&str; 12] = [
    "host",
    "connection",
    "content-length",
    "expect",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-http-method-override",
];
const MAX_HEADERS: usize = 100;
const MAX_HEADER_BYTES: usize = 64 << 10;

/// One granted origin.
pub(crate) struct Origin {
    pub name: String,
    pub secrets: HeaderMap,
    pub connections: Connections,
    pub endpoint: Arc<Endpoint>,
}

#[derive(Deserialize)]
struct UncheckedFetch {
    url: String,
    method: Option<String>,
    headers: Option<IndexMap<String, String>>,
    body: Option<String>,
}

/// A request that has passed every check.
pub(crate) struct FetchRequest<'a> {
    pub origin: &'a Origin,
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Option<String>,
}

impl<'a> FetchRequest<'a> {
    pub fn new(request: &str, granted: &'a [Origin]) -> Result<Self, Failure> {
        let denied = |message: String| Failure::new(code::DENIED, message);
        let asked: UncheckedFetch = serde_json::from_str(request)
            .map_err(|error| Failure::new(code::SCORER_ERROR, format!("the fetch request is malformed: {error}")))?;
        let url = address::parse(&asked.url, "the URL").map_err(|error| denied(error.to_string()))?;
        let name = url.origin().ascii_serialization();
        let Some(origin) = granted.iter().find(|origin| origin.name == name) else {
            return Err(denied(format!("{name} is not granted; add it to `allow.http`")));
        };
        let method = asked.method.map_or("GET".to_owned(), |method| method.to_uppercase());
        let Some(method) = method.parse().ok().filter(|_| METHODS.contains(&method.as_str())) else {
            return Err(denied(format!("the method must be one of {}", METHODS.join(", "))));
        };
        let given = asked.headers.unwrap_or_default();
        let bytes = given.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>();
        if given.len() > MAX_HEADERS || bytes > MAX_HEADER_BYTES {
            return Err(denied(format!(
                "a request may have {MAX_HEADERS} headers, of {} KiB in all",
                MAX_HEADER_BYTES >> 10
            )));
        }
        let mut headers = HeaderMap::new();
        for (name, value) in &given {
            match (HeaderName::try_from(name), HeaderValue::try_from(value)) {
                (Ok(name), Ok(value)) if !FORBIDDEN_HEADERS.contains(&name.as_str()) => headers.insert(name, value),
                _ => {
                    return Err(denied(format!(
                        "the header `{}` is malformed or the host's to set",
                        excerpt(name, 60)
                    )));
                }
            };
        }
        headers.extend(origin.secrets.clone());
        Ok(Self { origin, method, url, headers, body: asked.body })
    }

    /// Covers all that is sent.
    pub fn identity(&self) -> Key {
        let start =
            [self.method.as_str(), self.url.as_str(), self.body.as_deref().unwrap_or_default()].map(str::as_bytes);
        let headers = self.headers.iter().flat_map(|(name, value)| [name.as_ref(), value.as_bytes()]);
        cache::key(start.into_iter().chain(headers))
    }

    /// Sends it once, and tells whether the reply is a success. The server may have acted on a request that it
    /// received, so only those that it turned away can be tried again.
    pub async fn send(&self, redactor: &Redactor) -> Result<(CacheEntry, bool), FailedAttempt> {
        let endpoint = &self.origin.endpoint;
        let http = self.origin.connections.client().map_err(|error| endpoint.transport_failure(error))?;
        let mut request = http.request(self.method.clone(), self.url.clone()).headers(self.headers.clone());
        if let Some(body) = &self.body {
            request = request.body(body.clone());
        }
        let response = endpoint.exchange(request).await.map_err(|failed| match failed.class {
            RetryClass::NoReply => FailedAttempt { class: RetryClass::Permanent, ..failed },
            _ => failed,
        })?;
        match response.status.as_u16() {
            429 => return Err(endpoint.failed(RetryClass::Throttled(retry_after(&response.headers)), "answered 429")),
            503 => return Err(endpoint.failed(RetryClass::Unavailable(retry_after(&response.headers)), "answered 503")),
            _ => {}
        }
        let joined = |name| {
            let values = response.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
            redactor.redact(&values.collect::<Vec<_>>().join(", ")).into_owned()
        };
        let headers: IndexMap<&str, String> =
            response.headers.keys().map(|name| (name.as_str(), joined(name))).collect();
        let body = redactor.redact(&response.body);
        let arrivals = Vec::from_iter(response.arrivals.iter().map(|(lines, at)| (lines, at.as_secs_f64() * 1e3)));
        let status = response.status.as_u16();
        let reply = serde_json::json!({ "status": status, "headers": headers, "body": body, "arrivals": arrivals });
        Ok((CacheEntry { reply: reply.to_string(), duration: response.duration }, response.status.is_success()))
    }
}
