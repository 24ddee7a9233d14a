//! The servers and programs that hand out credentials.

use std::ffi::OsStr;
use std::io;
use std::process::{Output, Stdio};
use std::time::Duration;

use scorebox_http::{BodyError, client_builder, read_body, root_cause};
use scorebox_model::{Redactor, Secret};

const TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A machine outside a cloud has no metadata server, and must find that out soon.
const LOCAL_CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_REPLY_BYTES: usize = 1 << 20;

/// The reply, or why none came.
pub async fn send(request: http::Request<bytes::Bytes>) -> Result<http::Response<bytes::Bytes>, String> {
    let failed = |error: reqwest::Error| root_cause(&error).to_string();
    // Only a server on this machine or its own network is asked without TLS.
    let builder = match request.uri().scheme_str() {
        Some("http") => client_builder(LOCAL_CONNECT_TIMEOUT).no_proxy().tls_certs_only([]),
        _ => client_builder(CONNECT_TIMEOUT),
    };
    let client = builder.timeout(TIMEOUT).build().map_err(failed)?;
    let mut response = client.execute(request.try_into().map_err(failed)?).await.map_err(failed)?;
    let body = read_body(&mut response, MAX_REPLY_BYTES).await.map_err(|error| match error {
        BodyError::TooLarge => "its reply is too long for a token".to_owned(),
        BodyError::Transport(error) => failed(error),
    })?;
    let mut reply = http::Response::new(body.into());
    *reply.status_mut() = response.status();
    *reply.headers_mut() = std::mem::take(response.headers_mut());
    Ok(reply)
}

pub async fn run(program: impl AsRef<OsStr>, arguments: &[&str]) -> io::Result<Output> {
    let output = tokio::process::Command::new(program).args(arguments).stdin(Stdio::null()).kill_on_drop(true).output();
    tokio::time::timeout(TIMEOUT, output).await.map_err(|_| io::Error::other("it did not end"))?
}

/// The user's app may have signed in the same way, so the whole process learns a fetched `token`.
pub fn keep_secret(token: &Secret, redactor: &Redactor) {
    redactor.learn(token);
    Redactor::global().learn(token);
}
