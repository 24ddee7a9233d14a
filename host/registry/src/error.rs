use std::path::PathBuf;

use scorebox_model::spelled;

/// Why a plugin could not be fetched, pushed or pinned. The caller names the address.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("it is not an address: {0}")]
    Address(#[from] url::ParseError),
    #[error("it is not a reference ({0}); write it as in oci://ghcr.io/acme/scorers:1.0")]
    Reference(String),
    #[error("plugins are pushed to a registry; write the address as in oci://ghcr.io/acme/scorers:1.0")]
    NotOci,
    #[error("{0} is not secure; use https://, or http:// on this machine only")]
    Insecure(String),
    #[error("the address holds a password, which would be recorded with the run; use a registry and `docker login`")]
    CredentialsInAddress,
    #[error("the registry named no place for the upload")]
    NoPlaceForUpload,
    #[error("it is redirected more than {0} times")]
    Redirects(usize),
    #[error(transparent)]
    Transport(#[from] reqwest::Error),
    #[error("cannot sign in to {registry}: {cause}; check `docker login {registry}`")]
    SignIn { registry: String, cause: String },
    #[error("the server answered {status}{}{said}{}", if said.is_empty() { "" } else { ": " }, advice(*status))]
    Status { status: reqwest::StatusCode, said: String },
    #[error("it is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("it is not a WebAssembly artifact: {0}")]
    NotAnArtifact(String),
    #[error("`{0}` is not a SHA-256; write its 64 hexadecimal digits")]
    NotADigest(String),
    #[error(
        "it has the digest {actual}, not the expected {expected}, so it was not run; if it was meant to change, {fix}", fix = spelled!("use `scorebox update` or a new `sha256`", "remove its pin from scorebox.lock, or give a new `sha256`"))]
    WrongDigest { expected: String, actual: String },
    #[error("it is not pinned and cached, and {option} forbids a download; run once without it", option = spelled!("--offline", "offline=True"))]
    Offline,
    #[error("{path} cannot be read: {cause}; restore it, or delete it to pin everything anew")]
    Lock { path: PathBuf, cause: String },
}

fn advice(status: reqwest::StatusCode) -> &'static str {
    match status.as_u16() {
        401 | 403 => "; for a registry, sign in with `docker login`",
        404 => "; check the name and the tag",
        _ => "",
    }
}
