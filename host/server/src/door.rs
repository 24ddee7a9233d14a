//! Who may call: whoever has the token, or without one the programs of this machine. A web page never may.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Result, ensure};
use hyper::header::{AUTHORIZATION, HOST, ORIGIN, WWW_AUTHENTICATE};
use hyper::http::uri::Authority;
use hyper::{HeaderMap, StatusCode};
use scorebox_model::Environment;
use sha2::{Digest, Sha256};

use crate::reply::Refusal;

const TOKEN: &str = "SCOREBOX_TOKEN";
const SHORTEST_TOKEN: usize = 16;

pub struct Door {
    /// Digests are compared, as the time that this takes then says nothing about the token.
    token_digest: Option<[u8; 32]>,
}

impl Door {
    pub fn new(address: SocketAddr, environment: &Environment) -> Result<Self> {
        let token = environment.value(TOKEN).map(str::trim);
        ensure!(
            token.is_some() || address.ip().is_loopback(),
            "other machines can reach {}, so callers need a token; set {TOKEN} to a long random text",
            address.ip()
        );
        ensure!(
            token.is_none_or(|token| token.len() >= SHORTEST_TOKEN),
            "{TOKEN} could be guessed; give it at least {SHORTEST_TOKEN} random characters"
        );
        Ok(Self { token_digest: token.map(|token| Sha256::digest(token).into()) })
    }

    /// The checks for any request.
    pub fn admit(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        if headers.contains_key(ORIGIN) {
            return Err(Refusal::new(StatusCode::FORBIDDEN, "web pages may not call this server; call it from yours"));
        }
        // A page can have its own name lead to this machine, and then sends no `Origin` with a GET.
        let is_local = headers.get(HOST).is_none_or(|host| is_loopback(host.as_bytes()));
        if self.token_digest.is_none() && !is_local {
            let message = format!("without a token this server answers only to localhost; set {TOKEN} where it runs");
            return Err(Refusal::new(StatusCode::FORBIDDEN, message));
        }
        Ok(())
    }

    /// LiteLLM sends the token as `x-api-key`.
    pub fn check_token(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let Some(expected) = &self.token_digest else { return Ok(()) };
        let text = |name: &str| headers.get(name)?.to_str().ok();
        let bearer = text(AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
        let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        if bearer.into_iter().chain(text("x-api-key")).any(|token| Sha256::digest(token)[..] == *expected) {
            return Ok(());
        }
        let message = "the token is missing or wrong; send it as `Authorization: Bearer TOKEN`";
        Err(Refusal::new(StatusCode::UNAUTHORIZED, message).with(WWW_AUTHENTICATE, "Bearer"))
    }
}

fn is_loopback(host: &[u8]) -> bool {
    let Ok(authority) = Authority::try_from(host) else { return false };
    let name = authority.host();
    name.eq_ignore_ascii_case("localhost")
        || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}
