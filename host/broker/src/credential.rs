//! What proves to a provider who is calling: a fixed key, or a token that is fetched and renewed.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use scorebox_http::{RetryClass, retry_after};
use scorebox_model::text::excerpt;
use scorebox_model::{Redactor, Secret};
use serde_json::Value;
use url::Url;

use crate::SetupError;
use crate::endpoint::{Endpoint, FailedAttempt};

/// `az` may hand out a token with only five minutes left, and Databricks' last an hour.
const TOKEN_LIFE: Duration = Duration::from_secs(240);
const AZURE_CLI_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) enum Credential {
    None,
    Key { variable: String, header: HeaderName, value: HeaderValue },
    Token { issuer: Issuer, current: tokio::sync::Mutex<Option<(HeaderValue, Instant)>> },
}

pub(crate) enum Issuer {
    /// The `az` program, after `az login`.
    AzureCli(PathBuf),
    /// The OAuth endpoint of a Databricks workspace, for a service principal.
    Databricks { url: Url, client_id: String, client_secret: Secret },
}

/// A header value that holds a secret. `setting` names it in the error.
pub(crate) fn sensitive(setting: &str, text: &str) -> Result<HeaderValue, SetupError> {
    let mut value = HeaderValue::from_str(text)
        .map_err(|_| SetupError::invalid(setting, "holds a line break or another character that no header can"))?;
    value.set_sensitive(true);
    Ok(value)
}

impl Credential {
    pub fn token(issuer: Issuer) -> Self {
        Self::Token { issuer, current: tokio::sync::Mutex::default() }
    }

    /// What to do when the provider rejects it.
    pub fn advice(&self) -> String {
        match self {
            Self::None => "it was sent no key".to_owned(),
            Self::Key { variable, .. } => format!("check {variable}"),
            Self::Token { issuer: Issuer::AzureCli(_), .. } => "check `az login` and the account's role".to_owned(),
            Self::Token { .. } => "check DATABRICKS_CLIENT_ID and DATABRICKS_CLIENT_SECRET".to_owned(),
        }
    }

    /// The header that carries it.
    pub async fn header(
        &self,
        http: &reqwest::Client,
        endpoint: &Endpoint,
        redactor: &Redactor,
    ) -> Result<Option<(HeaderName, HeaderValue)>, FailedAttempt> {
        let (issuer, mut current) = match self {
            Self::None => return Ok(None),
            Self::Key { header, value, .. } => return Ok(Some((header.clone(), value.clone()))),
            Self::Token { issuer, current } => (issuer, current.lock().await),
        };
        if current.as_ref().is_none_or(|(_, issued)| issued.elapsed() > TOKEN_LIFE) {
            let token = issuer.issue(http, endpoint).await?;
            redactor.learn(&token);
            // The user's app may have signed in the same way.
            Redactor::global().learn(&token);
            let value = sensitive("its token", &format!("Bearer {}", token.expose()))
                .map_err(|error| endpoint.failed(RetryClass::Fatal, format!("cannot be called: {error}")))?;
            *current = Some((value, Instant::now()));
        }
        Ok(current.as_ref().map(|(value, _)| (AUTHORIZATION, value.clone())))
    }
}

impl Issuer {
    async fn issue(&self, http: &reqwest::Client, endpoint: &Endpoint) -> Result<Secret, FailedAttempt> {
        let token_in =
            |reply: &[u8], key: &str| serde_json::from_slice::<Value>(reply).ok()?[key].as_str().map(Secret::new);
        match self {
            Self::AzureCli(program) => {
                let failed = |why: &str| {
                    let what =
                        format!("needs AZURE_API_KEY or `az login`, and `az` gave no token: {}", excerpt(why, 200));
                    endpoint.failed(RetryClass::Fatal, what)
                };
                let output = tokio::process::Command::new(program)
                    .args(["account", "get-access-token", "--output", "json"])
                    .args(["--resource", "https://cognitiveservices.azure.com"])
                    .stdin(Stdio::null())
                    .kill_on_drop(true)
                    .output();
                let output =
                    tokio::time::timeout(AZURE_CLI_TIMEOUT, output).await.map_err(|_| failed("it did not end"))?;
                let output = output.map_err(|error| failed(&error.to_string()))?;
                token_in(&output.stdout, "accessToken").ok_or_else(|| failed(&String::from_utf8_lossy(&output.stderr)))
            }
            Self::Databricks { url, client_id, client_secret } => {
                let form = [("grant_type", "client_credentials"), ("scope", "all-apis")];
                let request = http.post(url.clone()).basic_auth(client_id, Some(client_secret.expose())).form(&form);
                let response = endpoint.exchange(request).await?;
                token_in(response.body.as_bytes(), "access_token").ok_or_else(|| {
                    let is_transient = response.status.is_server_error() || response.status == 429;
                    let class = if is_transient {
                        RetryClass::Unavailable(retry_after(&response.headers))
                    } else {
                        RetryClass::Fatal
                    };
                    let advice = "check DATABRICKS_CLIENT_ID and DATABRICKS_CLIENT_SECRET";
                    endpoint.failed(class, format!("was given no OAuth token ({}); {advice}", response.status))
                })
            }
        }
    }
}
