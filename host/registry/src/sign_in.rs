//! Signing in to a registry with what `docker login` stored, as the distribution spec's token flow has it.

use std::path::PathBuf;

use docker_credential::DockerCredential;
use http_auth::ChallengeParser;
use reqwest::StatusCode;
use reqwest::header::WWW_AUTHENTICATE;
use scorebox_model::Secret;
use scorebox_model::text::excerpt;
use serde_json::Value;
use url::Url;

use crate::Error;
use crate::http::{Credential, Http, Transfer};
use crate::reference::{DOCKER_HUB, Reference};

const MAX_TOKEN_BYTES: usize = 1 << 20;
/// The user name under which Azure's registry takes an identity token as a password.
const IDENTITY_TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

/// A client that may do `actions`, such as `pull,push`, as far as the user may.
pub async fn sign_in(reference: &Reference, actions: &str) -> Result<Http, Error> {
    let api = reference.api()?;
    let http = Http::new()?;
    let greeting = http.send(Transfer::get(api.clone(), "*/*")).await?;
    if greeting.status() != StatusCode::UNAUTHORIZED {
        return Ok(http);
    }
    let stored = stored_credential(&reference.registry);
    let headers = greeting.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|header| header.to_str().ok());
    let mut challenges = headers.flat_map(ChallengeParser::new).flatten();
    let Some(bearer) = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer")) else {
        return Ok(http.signed_in(&api, stored));
    };
    let parameter = |name: &str| {
        let (_, value) = bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value.to_unescaped())
    };
    let refused = |cause: String| Error::SignIn { registry: reference.registry.clone(), cause: excerpt(&cause, 300) };
    let mut issuer: Url =
        api.join(&parameter("realm").ok_or_else(|| refused("it names no issuer of tokens".into()))?)?;
    if issuer.scheme() != api.scheme() && issuer.scheme() != "https" {
        return Err(refused("it names an issuer of tokens without TLS".into()));
    }
    let scope = ("scope", format!("repository:{}:{actions}", reference.name));
    issuer
        .query_pairs_mut()
        .extend_pairs(parameter("service").map(|service| ("service", service)))
        .extend_pairs([scope]);

    let http = http.signed_in(&issuer, stored);
    let reply =
        http.get(issuer, "application/json", MAX_TOKEN_BYTES).await.map_err(|cause| refused(cause.to_string()))?;
    let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
    let token = reply["token"].as_str().or(reply["access_token"].as_str());
    let token = token.ok_or_else(|| refused("it gave no token".into()))?;
    Ok(http.signed_in(&api, Some(Credential::Token(Secret::new(token)))))
}

/// A helper that is absent or fails leaves the user anonymous, which is enough for a public plugin.
fn stored_credential(registry: &str) -> Option<Credential> {
    let folder =
        std::env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(".docker")))?;
    let config = std::fs::File::open(folder.join("config.json")).ok()?;
    let server = if registry == DOCKER_HUB { "https://index.docker.io/v1/" } else { registry };
    let (user, password) = match docker_credential::get_credential_from_reader(config, server).ok()? {
        DockerCredential::UsernamePassword(user, password) => (user, password),
        DockerCredential::IdentityToken(token) => (IDENTITY_TOKEN_USER.to_owned(), token),
    };
    Some(Credential::Password { user, password: Secret::new(&password) })
}
