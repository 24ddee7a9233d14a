//! The variables that MLflow's own client reads.

use std::str::FromStr;
use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Certificate, Identity};
use scorebox_auth::{Credential, Lookup, sensitive};
use scorebox_http::{client_builder, root_cause};
use scorebox_model::text::printable;
use scorebox_model::{Environment, Redactor, Variable};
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
    pub credential: Credential,
    pub is_databricks: bool,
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
        refuse_auth_plugins(environment)?;
        let mut lookup = Lookup { user: "MLflow on Databricks".to_owned(), environment, chosen_by: None };
        let is_databricks = address.value.to_lowercase().starts_with("databricks");
        let (url, credential) = if is_databricks {
            let (url, credential) = lookup.databricks(databricks_profile(address.value)?, None)?;
            // Its credential may be the user's own wherever the address came from.
            refuse_mixed_trust(
                environment,
                &url,
                Some(Variable { name: "your Databricks sign-in", from_file: false, ..address }),
            )?;
            (url, credential)
        } else {
            let mut url = http_url(address.value)?;
            lookup.chosen_by = Some(address);
            let credential = lookup.mlflow(&mut url)?;
            refuse_mixed_trust(environment, &url, own_credential(environment, address, &credential))?;
            if let Some(certificate) = environment.get(CLIENT_CERT) {
                address.may_receive(&certificate)?;
            }
            (url, credential)
        };
        let sent_secrets = Redactor::default();
        for secret in credential.secrets() {
            sent_secrets.learn_even_placeholder(secret);
            Redactor::global().learn(secret);
        }
        let workspace = environment.value("MLFLOW_WORKSPACE");
        let mut headers = HeaderMap::new();
        if let Some(workspace) = workspace {
            headers.insert("x-mlflow-workspace", sensitive("MLFLOW_WORKSPACE", workspace)?);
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
            credential,
            is_databricks,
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

/// The profile in `databricks://PROFILE`.
fn databricks_profile(uri: &str) -> Result<Option<&str>> {
    match uri.split_once("://") {
        None if uri.eq_ignore_ascii_case("databricks") => Ok(None),
        // `SCOPE:PREFIX` names secrets that only code within a workspace can read.
        Some((scheme, profile)) if scheme.eq_ignore_ascii_case("databricks") && !profile.contains(':') => {
            Ok(Some(profile.trim_end_matches('/')).filter(|profile| !profile.is_empty()))
        }
        _ => {
            Err(Error::Usage(format!("for Databricks, {TRACKING_URI} must be `databricks` or `databricks://PROFILE`")))
        }
    }
}

fn http_url(uri: &str) -> Result<Url> {
    let lowercase = uri.to_lowercase();
    if lowercase.starts_with("http://") || lowercase.starts_with("https://") {
        return Url::parse(uri)
            .map_err(|error| Error::Usage(format!("{TRACKING_URI} is not a valid address: {error}")));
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
fn refuse_mixed_trust(environment: &Environment, url: &Url, credential: Option<Variable<'_>>) -> Result<()> {
    let trust = [switch(environment, INSECURE_TLS), environment.get(SERVER_CERT)];
    for director in trust.into_iter().flatten().filter(|_| url.scheme() == "https") {
        for credential in credential.iter().chain(&environment.get(CLIENT_CERT)) {
            director.may_receive(credential)?;
        }
    }
    Ok(())
}

/// What of `credential` did not come from `.env`. Beside an `address` that did not, that may be the user's file.
fn own_credential<'a>(
    environment: &'a Environment,
    address: Variable<'a>,
    credential: &Credential,
) -> Option<Variable<'a>> {
    let variables = Vec::from_iter([USERNAME, PASSWORD, TOKEN].iter().filter_map(|name| environment.get(name)));
    let is_whole = variables.len() > 1 || environment.get(TOKEN).is_some();
    let elsewhere = (!is_whole && !credential.secrets().is_empty()).then_some(address);
    variables.into_iter().chain(elsewhere).find(|variable| !variable.from_file)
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
