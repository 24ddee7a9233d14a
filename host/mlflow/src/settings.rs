//! The variables that MLflow's own client reads.

use std::str::FromStr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Certificate, Identity};
use scorebox_http::{client_builder, root_cause};
use scorebox_model::text::printable;
use scorebox_model::{Environment, Redactor, Secret, Variable};
use url::Url;

use crate::error::{Error, Result};

pub(crate) const TRACKING_URI: &str = "MLFLOW_TRACKING_URI";
const USERNAME: &str = "MLFLOW_TRACKING_USERNAME";
const PASSWORD: &str = "MLFLOW_TRACKING_PASSWORD";
const TOKEN: &str = "MLFLOW_TRACKING_TOKEN";
const INSECURE_TLS: &str = "MLFLOW_TRACKING_INSECURE_TLS";
const SERVER_CERT: &str = "MLFLOW_TRACKING_SERVER_CERT_PATH";
const CLIENT_CERT: &str = "MLFLOW_TRACKING_CLIENT_CERT_PATH";

/// Where the server is and how to talk to it. It holds credentials, so it has no `Debug`.
pub(crate) struct ServerSettings {
    /// The tracking URI without credentials, a query or a final slash.
    pub server: String,
    pub http: reqwest::Client,
    /// What must be struck from any reply that we quote.
    pub sent_secrets: Redactor,
    pub retries: u32,
    pub first_backoff: Duration,
    pub timeout: Duration,
    pub experiment_name: Option<String>,
    pub experiment_id: Option<String>,
    pub run_id: Option<String>,
    pub workspace: Option<String>,
    pub user: String,
}

impl ServerSettings {
    pub fn read(environment: &Environment, address: Variable<'_>) -> Result<Self> {
        let url = http_url(address.value)?;
        refuse_auth_plugins(environment)?;
        refuse_mixed_sources(environment, address, &url)?;

        let (authorization, secrets) = authorization(environment, &url)?.unzip();
        let sent_secrets = Redactor::default();
        for secret in secrets.iter().flatten() {
            sent_secrets.learn_even_placeholder(secret);
        }
        let workspace = environment.value("MLFLOW_WORKSPACE");
        let mut headers = HeaderMap::new();
        if let Some(authorization) = authorization {
            headers.insert(AUTHORIZATION, header(TOKEN, &authorization)?);
        }
        if let Some(workspace) = workspace {
            headers.insert("x-mlflow-workspace", header("MLFLOW_WORKSPACE", workspace)?);
        }
        let builder = client_builder(Duration::from_secs(10))
            .default_headers(headers)
            // MLflow's server closes a connection that has been idle for five seconds.
            .pool_idle_timeout(Duration::from_secs(2));
        let http = with_tls(builder, environment, &url)?.build();

        let owned = |name| environment.value(name).map(str::to_owned);
        Ok(Self {
            server: format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/')),
            http: http
                .map_err(|error| Error::Usage(format!("cannot set up TLS for MLflow: {}", root_cause(&error))))?,
            sent_secrets,
            retries: number(environment, "MLFLOW_HTTP_REQUEST_MAX_RETRIES", 6)?,
            first_backoff: seconds(environment, "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", 0.5)?,
            timeout: seconds(environment, "MLFLOW_HTTP_REQUEST_TIMEOUT", 120.0)?,
            experiment_name: owned("MLFLOW_EXPERIMENT_NAME"),
            experiment_id: owned("MLFLOW_EXPERIMENT_ID"),
            run_id: owned("MLFLOW_RUN_ID"),
            workspace: workspace.map(str::to_owned),
            user: ["LOGNAME", "USER", "USERNAME"].into_iter().find_map(owned).unwrap_or_else(|| "unknown".to_owned()),
        })
    }
}

fn http_url(uri: &str) -> Result<Url> {
    let lowercase = uri.to_lowercase();
    if lowercase.starts_with("http://") || lowercase.starts_with("https://") {
        return Url::parse(uri)
            .map_err(|error| Error::Usage(format!("{TRACKING_URI} is not a valid address: {error}")));
    }
    if lowercase.starts_with("databricks") {
        return Err(Error::Usage(format!(
            "{TRACKING_URI} names a Databricks profile, but scorebox needs the http(s) address of an MLflow server"
        )));
    }
    // The address of a database may hold its password.
    let store = if uri.contains(['@', '?', ';', '\'']) { "YOUR_DATABASE_URI".into() } else { printable(uri) };
    Err(Error::Usage(format!(
        "{TRACKING_URI} must be the http(s) address of a server. Start one on your store with\n\n    \
         mlflow server --backend-store-uri '{store}' --port 5000\n\nand set {TRACKING_URI}=http://127.0.0.1:5000"
    )))
}

fn refuse_auth_plugins(environment: &Environment) -> Result<()> {
    let plugin = environment.get("MLFLOW_TRACKING_AUTH").or(switch(environment, "MLFLOW_TRACKING_AWS_SIGV4"));
    plugin.map_or(Ok(()), |Variable { name, .. }| {
        Err(Error::Usage(format!("{name} is not supported; use {TOKEN}, or {USERNAME} and {PASSWORD}")))
    })
}

/// Whoever decides which certificates to trust decides who gets the credential, just as the address does.
fn refuse_mixed_sources(environment: &Environment, address: Variable<'_>, url: &Url) -> Result<()> {
    let in_address = (!url.username().is_empty() || url.password().is_some()).then_some(address);
    let credentials = [USERNAME, PASSWORD, TOKEN, CLIENT_CERT].map(|name| environment.get(name));
    let trust = [switch(environment, INSECURE_TLS), environment.get(SERVER_CERT)];
    for director in trust.into_iter().flatten().filter(|_| url.scheme() == "https").chain([address]) {
        for credential in credentials.iter().flatten().chain(&in_address) {
            director.may_receive(credential)?;
        }
    }
    Ok(())
}

/// The `Authorization` header, and the secrets in it.
fn authorization(environment: &Environment, url: &Url) -> Result<Option<(String, Vec<Secret>)>> {
    let basic = |user: &str, password: &str| {
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        // A user name without a password is a token.
        let secret = if password.is_empty() { user } else { password };
        (format!("Basic {encoded}"), vec![Secret::new(&encoded), Secret::new(secret)])
    };
    let decoded = |part| percent_decode_str(part).decode_utf8_lossy();
    Ok(match (environment.value(USERNAME), environment.value(PASSWORD), environment.value(TOKEN).map(str::trim)) {
        (Some(user), Some(password), _) => Some(basic(user, password)),
        (_, _, Some(token)) => Some((format!("Bearer {token}"), vec![Secret::new(token)])),
        _ if !url.username().is_empty() || url.password().is_some() => {
            Some(basic(&decoded(url.username()), &decoded(url.password().unwrap_or_default())))
        }
        (None, None, None) => None,
        _ => return Err(Error::Usage(format!("set both {USERNAME} and {PASSWORD}, or neither"))),
    })
}

fn with_tls(builder: reqwest::ClientBuilder, environment: &Environment, url: &Url) -> Result<reqwest::ClientBuilder> {
    let unusable = |name, error| Error::Usage(format!("{name} is not a usable PEM file: {}", root_cause(&error)));
    let read = |name, path| fs_err::read(path).map_err(|error| Error::Usage(format!("{name}: {error}")));
    let mut builder = match (switch(environment, INSECURE_TLS), environment.value(SERVER_CERT)) {
        // Loading the system's certificates takes longer than a small upload.
        _ if url.scheme() == "http" => return Ok(builder.tls_certs_only([])),
        (Some(_), Some(_)) => return Err(Error::Usage(format!("set {INSECURE_TLS} or {SERVER_CERT}, not both"))),
        (Some(_), None) => builder.tls_danger_accept_invalid_certs(true),
        (None, Some(path)) => {
            let certificates = Certificate::from_pem_bundle(&read(SERVER_CERT, path)?);
            builder.tls_certs_only(certificates.map_err(|error: reqwest::Error| unusable(SERVER_CERT, error))?)
        }
        (None, None) => builder,
    };
    if let Some(path) = environment.value(CLIENT_CERT) {
        let identity = Identity::from_pem(&read(CLIENT_CERT, path)?);
        builder = builder.identity(identity.map_err(|error| unusable(CLIENT_CERT, error))?);
    }
    Ok(builder)
}

fn header(name: &str, text: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(text)
        .map_err(|_| Error::Usage(format!("{name} holds a character that cannot be sent in an HTTP header")))?;
    value.set_sensitive(true);
    Ok(value)
}

/// The variable `name`, if it is switched on.
fn switch<'a>(environment: &'a Environment, name: &str) -> Option<Variable<'a>> {
    environment.get(name).filter(|variable| variable.value == "1" || variable.value.eq_ignore_ascii_case("true"))
}

fn number<T: FromStr>(environment: &Environment, name: &str, default: T) -> Result<T> {
    environment.value(name).map_or(Ok(default), |text| text.parse().map_err(|_| not_a_number(name)))
}

fn seconds(environment: &Environment, name: &str, default: f64) -> Result<Duration> {
    Duration::try_from_secs_f64(number(environment, name, default)?).map_err(|_| not_a_number(name))
}

fn not_a_number(name: &str) -> Error {
    Error::Usage(format!("{name} must be a number, 0 or more"))
}
