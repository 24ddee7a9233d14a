//! Addresses as they may be shown and committed. The query of a signed one is a credential.

use scorebox_model::secret::{Context, REDACTED, find_credentials, replace_ranges};
use scorebox_model::{Redactor, digest};

/// What S3, Google Cloud Storage, Azure and CloudFront add to an address when they sign it.
const SIGNING_PREFIXES: [&str; 2] = ["x-amz-", "x-goog-"];
const SIGNING_PARAMETERS: [&str; 21] = [
    "awsaccesskeyid",
    "expires",
    "googleaccessid",
    "key-pair-id",
    "policy",
    "se",
    "sig",
    "signature",
    "ske",
    "skoid",
    "sks",
    "skt",
    "sktid",
    "skv",
    "sp",
    "spr",
    "sr",
    "st",
    "sv",
    "token",
    "access_token",
];
/// A longer value in a query could be a key, whatever it looks like.
const LONGEST_PLAIN_VALUE: usize = 10;

/// Whether `source` is an address rather than a name or a path.
pub fn is_address(source: &str) -> bool {
    source.contains("://")
}

/// `source` without the password and the query of an address.
pub fn without_credentials(source: &str) -> String {
    match source.split_once('?') {
        Some((base, _)) if is_address(base) => format!("{}?{REDACTED}", without_keys(base)),
        _ if is_address(source) => without_keys(source),
        _ => source.to_owned(),
    }
}

fn without_keys(text: &str) -> String {
    let mut keys = find_credentials(text, Context::Prose);
    keys.extend(Redactor::global().find(text.as_bytes()));
    replace_ranges(text, keys).into_owned()
}

/// What the lock file lists `address` as. In the place of a query that could hold a key it has a hash, which tells
/// `?id=1&sig=…` from `?id=2&sig=…` and stays the same when an address is signed again.
pub(crate) fn lock_key(address: &str) -> String {
    let (base, query) = address.split_once('?').unwrap_or((address, ""));
    if query.starts_with(REDACTED) || query.split('&').all(is_plain) {
        return without_keys(address);
    }
    let selecting: Vec<&str> = query.split('&').filter(|parameter| !is_signing(parameter)).collect();
    format!("{}?{REDACTED}{}", without_keys(base), &digest(selecting.join("&").as_bytes())[..12])
}

fn is_plain(parameter: &str) -> bool {
    let value = parameter.split_once('=').map_or(parameter, |(_, value)| value);
    !is_signing(parameter)
        && value.len() <= LONGEST_PLAIN_VALUE
        && find_credentials(parameter, Context::Setting).is_empty()
}

fn is_signing(parameter: &str) -> bool {
    let name = parameter.split('=').next().unwrap_or_default().to_ascii_lowercase();
    SIGNING_PARAMETERS.contains(&name.as_str()) || SIGNING_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
