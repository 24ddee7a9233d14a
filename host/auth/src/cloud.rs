//! What `reqsign` needs to walk the credential chains of AWS and Google Cloud, and to sign with what it finds.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use aws_lc_rs::{digest, hmac, rand, signature};
use bytes::Bytes;
use reqsign_aws_v4::PayloadHash;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, Result, Signer, StaticEnv};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use rustls_pki_types::PrivatePkcs8KeyDer;
use rustls_pki_types::pem::PemObject;
use scorebox_http::{AttemptError, RetryClass};
use scorebox_model::text::excerpt;
use scorebox_model::{Redactor, Secret};

use crate::outside;

pub enum Cloud {
    Aws(Signer<reqsign_aws_v4::Credential>),
    Google(Signer<reqsign_google::Credential>),
}

pub struct CloudSigner {
    cloud: Cloud,
    pub advice: &'static str,
    last_token: Mutex<Option<HeaderValue>>,
}

impl CloudSigner {
    pub fn new(cloud: Cloud, advice: &'static str) -> Self {
        Self { cloud, advice, last_token: Mutex::default() }
    }

    pub async fn sign(
        &self,
        request: &mut reqwest::Request,
        redactor: &Redactor,
    ) -> std::result::Result<(), AttemptError<String>> {
        let failed = |class, cause: &str| AttemptError {
            class,
            error: format!("cannot be signed in to: {}; {}", excerpt(&redactor.redact(cause), 300), self.advice),
        };
        let token = self.add_headers(request).await.map_err(|error| {
            failed(if error.is_retryable() { RetryClass::NoReply } else { RetryClass::Fatal }, &error.to_string())
        })?;
        if !request.headers().contains_key(AUTHORIZATION) {
            return Err(failed(RetryClass::Fatal, "no credentials were found"));
        }
        let mut last_token = self.last_token.lock().expect("nothing panics under the lock");
        if let Some(token) = token.filter(|token| last_token.as_ref() != Some(token)) {
            let text = String::from_utf8_lossy(token.as_bytes());
            outside::keep_secret(&Secret::new(text.trim_start_matches("Bearer ")), redactor);
            *last_token = Some(token);
        }
        Ok(())
    }

    /// Returns the header that holds a secret, if one does.
    async fn add_headers(&self, request: &mut reqwest::Request) -> Result<Option<HeaderValue>> {
        let head = http::Request::builder().method(request.method()).uri(request.url().as_str());
        let (mut parts, ()) = head.body(())?.into_parts();
        parts.headers = request.headers().clone();
        let secret_header = match &self.cloud {
            Cloud::Aws(signer) => {
                let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
                parts.extensions.insert(PayloadHash::new(scorebox_model::digest(body))?);
                signer.sign(&mut parts, None).await?;
                "x-amz-security-token"
            }
            Cloud::Google(signer) => {
                signer.sign(&mut parts, None).await?;
                "authorization"
            }
        };
        *request.headers_mut() = parts.headers;
        Ok(request.headers().get(secret_header).cloned())
    }
}

/// A world with only these `variables`.
pub fn context(variables: HashMap<String, String>, home_dir: Option<PathBuf>) -> Context {
    Context::new()
        .with_env(StaticEnv { envs: variables, home_dir })
        .with_file_read(Machine)
        .with_http_send(Machine)
        .with_command_execute(Machine)
        .with_crypto(Machine)
}

/// Files, servers, programs, and the cryptography that our TLS has already.
#[derive(Debug)]
struct Machine;

impl FileRead for Machine {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        Ok(fs_err::read(path)?)
    }
}

impl HttpSend for Machine {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        outside::send(request).await.map_err(|cause| Error::unexpected(cause).set_retryable(true))
    }
}

impl CommandExecute for Machine {
    async fn command_execute<'a>(&'a self, program: &'a str, arguments: &'a [&'a str]) -> Result<CommandOutput> {
        let output = outside::run(program, arguments).await?;
        Ok(CommandOutput { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr: output.stderr })
    }
}

impl CryptoProvider for Machine {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        Ok(fixed(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input)))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        Ok(fixed(digest::digest(&digest::SHA256, input)))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        Ok(fixed(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input)))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        Ok(fixed(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input)))
    }

    fn rsa_pkcs1v15_sha256_sign(&self, pem: &[u8], message: &[u8]) -> Result<Vec<u8>> {
        let unusable = || Error::credential_invalid("the service account's `private_key` is no RSA key");
        let der = PrivatePkcs8KeyDer::from_pem_slice(pem).map_err(|_| unusable())?;
        let key = signature::RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).map_err(|_| unusable())?;
        let mut signed = vec![0; key.public_modulus_len()];
        key.sign(&signature::RSA_PKCS1_SHA256, &rand::SystemRandom::new(), message, &mut signed)
            .map_err(|_| unusable())?;
        Ok(signed)
    }
}

fn fixed<const N: usize>(hash: impl AsRef<[u8]>) -> [u8; N] {
    hash.as_ref().try_into().expect("a hash has its algorithm's length")
}
