//! Bearer tokens that last for minutes.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use scorebox_http::{AttemptError, RetryClass, retry_after};
use scorebox_model::text::excerpt;
use scorebox_model::{Redactor, Secret};
use serde_json::Value;
use url::Url;

use crate::outside;

/// `az` may hand out a token with only five minutes left, and Databricks' last an hour.
const TOKEN_LIFE: Duration = Duration::from_secs(240);

pub struct Token {
    pub issuer: Issuer,
    current: tokio::sync::Mutex<Option<(HeaderValue, Instant)>>,
}

pub enum Issuer {
    /// The `az` program, after `az login`.
    AzureCli(PathBuf),
    /// The `databricks` program, after `databricks auth login`. `choice` is its `--profile=…` or `--host=…`.
    DatabricksCli { program: PathBuf, choice: String },
    /// The OAuth endpoint of a Databricks workspace, for a service principal that is set in `source`.
    Databricks { url: Url, client_id: String, client_secret: Secret, source: String },
}

impl Token {
    pub fn new(issuer: Issuer) -> Self {
        Self { issuer, current: tokio::sync::Mutex::default() }
    }

    pub async fn header(&self, redactor: &Redactor) -> Result<HeaderValue, AttemptError<String>> {
        let mut current = self.current.lock().await;
        if let Some((value, issued)) = &*current
            && issued.elapsed() < TOKEN_LIFE
        {
            return Ok(value.clone());
        }
        let token = self.issuer.issue().await.map_err(|AttemptError { class, error }| AttemptError {
            class,
            error: format!("{error}; {}", self.issuer.advice()),
        })?;
        outside::keep_secret(&token, redactor);
        let mut value = HeaderValue::from_str(&format!("Bearer {}", token.expose()))
            .map_err(|_| fatal("was given a token that no header can hold".to_owned()))?;
        value.set_sensitive(true);
        Ok(current.insert((value, Instant::now())).0.clone())
    }
}

impl Issuer {
    pub fn secrets(&self) -> &[Secret] {
        match self {
            Self::Databricks { client_secret, .. } => std::slice::from_ref(client_secret),
            _ => &[],
        }
    }

    pub fn advice(&self) -> String {
        match self {
            Self::AzureCli(_) => "check `az login` and the account's role, or set AZURE_API_KEY".to_owned(),
            Self::DatabricksCli { choice, .. } => format!("run `databricks auth login {choice}`"),
            Self::Databricks { source, .. } => format!("check {source}"),
        }
    }

    async fn issue(&self) -> Result<Secret, AttemptError<String>> {
        match self {
            Self::AzureCli(program) => {
                let resource = "https://cognitiveservices.azure.com";
                let arguments = ["account", "get-access-token", "--output", "json", "--resource", resource];
                from_program(program, &arguments, "accessToken").await
            }
            Self::DatabricksCli { program, choice } => {
                from_program(program, &["auth", "token", choice], "access_token").await
            }
            Self::Databricks { url, client_id, client_secret, .. } => from_server(url, client_id, client_secret).await,
        }
    }
}

async fn from_program(program: &Path, arguments: &[&str], key: &str) -> Result<Secret, AttemptError<String>> {
    let name = program.file_stem().unwrap_or_default().display();
    let failed = |why: &str| fatal(format!("cannot be signed in to, as `{name}` gave no token: {}", excerpt(why, 200)));
    let output = outside::run(program, arguments).await.map_err(|error| failed(&error.to_string()))?;
    token_in(&output.stdout, key).ok_or_else(|| failed(String::from_utf8_lossy(&output.stderr).trim()))
}

async fn from_server(url: &Url, client_id: &str, client_secret: &Secret) -> Result<Secret, AttemptError<String>> {
    let pair = BASE64_STANDARD.encode(format!("{client_id}:{}", client_secret.expose()));
    let request = http::Request::post(url.as_str())
        .header(AUTHORIZATION, format!("Basic {pair}"))
        .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
        .body("grant_type=client_credentials&scope=all-apis".into())
        .map_err(|error| fatal(format!("cannot be signed in to: {error}")))?;
    let reply = outside::send(request).await.map_err(|cause| AttemptError {
        class: RetryClass::Unreachable,
        error: format!("cannot be reached: {cause}"),
    })?;
    token_in(reply.body(), "access_token").ok_or_else(|| {
        let is_transient = reply.status().is_server_error() || reply.status() == 429;
        let class =
            if is_transient { RetryClass::Unavailable(retry_after(reply.headers())) } else { RetryClass::Fatal };
        AttemptError { class, error: format!("was given no OAuth token ({})", reply.status()) }
    })
}

fn token_in(reply: &[u8], key: &str) -> Option<Secret> {
    serde_json::from_slice::<Value>(reply).ok()?[key].as_str().map(Secret::new)
}

fn fatal(error: String) -> AttemptError<String> {
    AttemptError { class: RetryClass::Fatal, error }
}
