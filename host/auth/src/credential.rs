//! What proves to a service who is calling: a fixed key, a token that is fetched and renewed, or a signature.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use scorebox_http::AttemptError;
use scorebox_model::{Redactor, Secret};

use crate::Error;
use crate::cloud::CloudSigner;
use crate::token::{Issuer, Token};

/// It holds keys, so it has no `Debug`.
pub struct Credential(Kind);

enum Kind {
    None,
    Key { source: String, header: HeaderName, value: HeaderValue, secrets: Vec<Secret> },
    Token(Box<Token>),
    Cloud(Box<CloudSigner>),
}

/// A header value that holds a secret. `setting` names it in the error.
pub fn sensitive(setting: &str, text: &str) -> Result<HeaderValue, Error> {
    let mut value = HeaderValue::from_str(text)
        .map_err(|_| Error::invalid(setting, "holds a line break or another character that no header can"))?;
    value.set_sensitive(true);
    Ok(value)
}

impl Credential {
    /// For a server that asks for none.
    pub const NONE: Self = Self(Kind::None);

    /// `source` is where the user would correct it.
    pub(crate) fn key(source: &str, header: &'static str, prefix: &str, key: &str) -> Result<Self, Error> {
        Ok(Self(Kind::Key {
            source: source.to_owned(),
            header: HeaderName::from_static(header),
            value: sensitive(source, &format!("{prefix}{key}"))?,
            secrets: vec![Secret::new(key)],
        }))
    }

    pub(crate) fn basic(source: &str, user: &str, password: &str) -> Result<Self, Error> {
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        // A user name without a password is a token.
        let secret = if password.is_empty() { user } else { password };
        Ok(Self(Kind::Key {
            source: source.to_owned(),
            header: AUTHORIZATION,
            value: sensitive(source, &format!("Basic {encoded}"))?,
            secrets: vec![Secret::new(&encoded), Secret::new(secret)],
        }))
    }

    pub(crate) fn token(issuer: Issuer) -> Self {
        Self(Kind::Token(Box::new(Token::new(issuer))))
    }

    pub(crate) fn cloud(signer: CloudSigner) -> Self {
        Self(Kind::Cloud(Box::new(signer)))
    }

    /// The fixed secrets that it sends, which a reply may echo.
    pub fn secrets(&self) -> &[Secret] {
        match &self.0 {
            Kind::Key { secrets, .. } => secrets,
            Kind::Token(token) => token.issuer.secrets(),
            Kind::None | Kind::Cloud(_) => &[],
        }
    }

    /// Whether signing may fail, as something must first be fetched.
    pub fn is_fetched(&self) -> bool {
        matches!(self.0, Kind::Token(_) | Kind::Cloud(_))
    }

    /// What to do when the service rejects it, unless there is none.
    pub fn advice(&self) -> Option<String> {
        match &self.0 {
            Kind::None => None,
            Kind::Key { source, .. } => Some(format!("check {source}")),
            Kind::Token(token) => Some(token.issuer.advice()),
            Kind::Cloud(signer) => Some(signer.advice.to_owned()),
        }
    }

    /// Adds its headers to a `request` that is otherwise final. One that the user has set stays.
    ///
    /// `redactor` learns what was fetched. An error continues a sentence that begins with the service's name.
    pub async fn sign(&self, request: &mut reqwest::Request, redactor: &Redactor) -> Result<(), AttemptError<String>> {
        let (name, value) = match &self.0 {
            Kind::None => return Ok(()),
            Kind::Key { header, value, .. } => (header.clone(), value.clone()),
            _ if request.headers().contains_key(AUTHORIZATION) => return Ok(()),
            Kind::Token(token) => (AUTHORIZATION, token.header(redactor).await?),
            Kind::Cloud(signer) => return signer.sign(request, redactor).await,
        };
        request.headers_mut().entry(name).or_insert(value);
        Ok(())
    }
}
