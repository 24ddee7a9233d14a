//! Transfers with a server that is not trusted: every body has a cap, and credentials go to one origin only.

use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::{Method, RequestBuilder, Response};
use scorebox_http::{BodyError, client_builder, read_body};
use scorebox_model::Secret;
use url::{Host, Origin, Url};

use crate::Error;

const MAX_REDIRECTS: usize = 10;
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
pub const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// Enough for the largest plugin on a slow line, and an end to a server that drips.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(900);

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
    pub fn new(signed_in: Option<(Origin, Credential)>) -> Result<Self, Error> {
        let client = client_builder(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT).timeout(TRANSFER_TIMEOUT);
        Ok(Self { client: client.build()?, signed_in })
    }

    /// Follows redirects, as registries keep their blobs on other hosts, but without the credential.
    pub async fn get(&self, mut url: Url, accept: &str, max_bytes: usize) -> Result<Vec<u8>, Error> {
        for _ in 0..=MAX_REDIRECTS {
            let response = send(self.request(Method::GET, &url)?.header(ACCEPT, accept)).await?;
            match location(&response)?.filter(|_| response.status().is_redirection()) {
                // A server elsewhere must not send us on to this machine's own services.
                Some(next) if next.scheme() != "https" && url.scheme() == "https" => return Err(insecure(&next)),
                Some(next) => url = next,
                None => return read(succeeded(response)?, max_bytes).await,
            }
        }
        Err(Error::Redirects(MAX_REDIRECTS))
    }

    /// Sends `body`, and returns the place that the reply names.
    pub async fn upload(
        &self,
        method: Method,
        url: &Url,
        media_type: &str,
        body: Vec<u8>,
    ) -> Result<Option<Url>, Error> {
        if self.signed_in.as_ref().is_some_and(|(origin, _)| *origin != url.origin()) {
            return Err(Error::CredentialsElsewhere(url.origin().ascii_serialization()));
        }
        let request = self.request(method, url)?.header(CONTENT_TYPE, media_type).header("content-length", body.len());
        location(&succeeded(send(request.body(body)).await?)?)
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

/// The address of a redirect may be signed, so it stays out of messages.
async fn send(request: RequestBuilder) -> Result<Response, Error> {
    Ok(request.send().await.map_err(reqwest::Error::without_url)?)
}

fn succeeded(response: Response) -> Result<Response, Error> {
    if response.status().is_success() { Ok(response) } else { Err(Error::Status { status: response.status() }) }
}

fn location(response: &Response) -> Result<Option<Url>, Error> {
    let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
    Ok(location.map(|location| response.url().join(location)).transpose()?)
}

async fn read(mut response: Response, max_bytes: usize) -> Result<Vec<u8>, Error> {
    read_body(&mut response, max_bytes).await.map_err(|error| match error {
        BodyError::TooLarge => Error::TooLarge(max_bytes),
        BodyError::Transport(error) => error.without_url().into(),
    })
}
