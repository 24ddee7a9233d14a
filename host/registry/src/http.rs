//! Transfers with a server that is not trusted: every body has a cap, and credentials go to one origin only.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use reqwest::{Method, RequestBuilder, Response};
use scorebox_http::{
    AttemptError, Backoff, BodyError, RetryClass, RetryPolicy, client_builder, read_body, retry_after,
};
use scorebox_model::text::excerpt;
use scorebox_model::{Redactor, Secret};
use serde_json::Value;
use url::{Host, Origin, Url};

use crate::Error;

const MAX_REDIRECTS: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// Enough for the largest plugin on a slow line, and an end to a server that drips.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(900);
const MAX_ERROR_BYTES: usize = 64 << 10;
const RETRIES: RetryPolicy = RetryPolicy {
    max_failures: 5,
    max_throttled: 0,
    backoff: Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(8) },
    max_wait: Duration::from_secs(60),
};

/// One request, wherever it is sent on to.
pub struct Transfer<'a> {
    method: Method,
    url: Url,
    /// That of the body, or without one, those that are accepted.
    media_type: &'a str,
    body: Option<Bytes>,
}

impl<'a> Transfer<'a> {
    pub fn get(url: Url, accept: &'a str) -> Self {
        Self { method: Method::GET, url, media_type: accept, body: None }
    }
}

pub enum Credential {
    Password { user: String, password: Secret },
    Token(Secret),
}

pub struct Http {
    client: reqwest::Client,
    /// The credential, with the one origin that may see it.
    signed_in: Option<(Origin, Credential)>,
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

impl Http {
    pub fn new() -> Result<Self, Error> {
        let client = client_builder(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT).timeout(TRANSFER_TIMEOUT);
        Ok(Self { client: client.build()?, signed_in: None })
    }

    /// The same client, sending `credential` to the origin of `url` and no other credential.
    pub fn signed_in(self, url: &Url, credential: Option<Credential>) -> Self {
        Self { signed_in: credential.map(|credential| (url.origin(), credential)), ..self }
    }

    pub async fn get(&self, url: Url, accept: &str, max_bytes: usize) -> Result<Vec<u8>, Error> {
        read(self.succeeded(self.send(Transfer::get(url, accept)).await?).await?, max_bytes).await
    }

    /// Sends `body`, and returns the place that the reply names.
    pub async fn upload(
        &self,
        method: Method,
        url: Url,
        media_type: &str,
        body: Vec<u8>,
    ) -> Result<Option<Url>, Error> {
        let transfer = Transfer { method, url, media_type, body: Some(body.into()) };
        location(&self.succeeded(self.send(transfer).await?).await?)
    }

    /// Follows redirects, as registries keep their blobs on other hosts, but without the credential.
    pub async fn send(&self, mut transfer: Transfer<'_>) -> Result<Response, Error> {
        for _ in 0..=MAX_REDIRECTS {
            let response = RETRIES.retry(|| self.attempt(&transfer), |_, _| {}).await.map_err(|failed| failed.error)?;
            match location(&response)?.filter(|_| response.status().is_redirection()) {
                Some(next) => transfer.url = next,
                None => return Ok(response),
            }
        }
        Err(Error::Redirects(MAX_REDIRECTS))
    }

    async fn attempt(&self, transfer: &Transfer<'_>) -> Result<Response, AttemptError<Error>> {
        let request = self.request(transfer.method.clone(), &transfer.url)?;
        let request = match &transfer.body {
            Some(body) => {
                request.header(CONTENT_TYPE, transfer.media_type).header(CONTENT_LENGTH, body.len()).body(body.clone())
            }
            None => request.header(ACCEPT, transfer.media_type),
        };
        // The address of a redirect may be signed, so it stays out of messages.
        let response = request.send().await.map_err(|error| Error::from(error.without_url()))?;
        if matches!(response.status().as_u16(), 429 | 502..=504) {
            let class = RetryClass::Unavailable(retry_after(response.headers()));
            return Err(AttemptError { class, error: self.refusal(response).await });
        }
        Ok(response)
    }

    async fn succeeded(&self, response: Response) -> Result<Response, Error> {
        if response.status().is_success() { Ok(response) } else { Err(self.refusal(response).await) }
    }

    async fn refusal(&self, response: Response) -> Error {
        let status = response.status();
        let body = read(response, MAX_ERROR_BYTES).await.unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let messages = body["errors"].as_array().into_iter().flatten().filter_map(|error| error["message"].as_str());
        let sent = Redactor::default();
        if let Some((_, Credential::Password { password: secret, .. } | Credential::Token(secret))) = &self.signed_in {
            sent.learn_even_placeholder(secret);
        }
        Error::Status { status, said: excerpt(&sent.redact(&Vec::from_iter(messages).join("; ")), 300) }
    }

    fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder, Error> {
        if url.scheme() != "https" && !(url.scheme() == "http" && is_loopback(url)) {
            return Err(insecure(url));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Error::CredentialsInAddress);
        }
        let request = self.client.request(method, url.clone());
        Ok(match self.signed_in.as_ref().filter(|(origin, _)| *origin == url.origin()) {
            Some((_, Credential::Password { user, password })) => request.basic_auth(user, Some(password.expose())),
            Some((_, Credential::Token(token))) => request.bearer_auth(token.expose()),
            None => request,
        })
    }
}

fn insecure(url: &Url) -> Error {
    Error::Insecure(format!("{}://{}", url.scheme(), url.host_str().unwrap_or_default()))
}

fn location(response: &Response) -> Result<Option<Url>, Error> {
    let Some(location) = response.headers().get(LOCATION).and_then(|value| value.to_str().ok()) else {
        return Ok(None);
    };
    let next = response.url().join(location)?;
    // A server elsewhere must not send us on to this machine's own services.
    if next.scheme() != "https" && response.url().scheme() == "https" {
        return Err(insecure(&next));
    }
    Ok(Some(next))
}

async fn read(mut response: Response, max_bytes: usize) -> Result<Vec<u8>, Error> {
    read_body(&mut response, max_bytes).await.map_err(|error| match error {
        BodyError::TooLarge => Error::TooLarge(max_bytes),
        BodyError::Transport(error) => error.without_url().into(),
    })
}
