use std::fmt;

use super::search::{Context, find_credentials};
use super::{names, shapes};

/// What stands in the place of a secret.
pub const REDACTED: &str = "[redacted]";

/// A key, token or password. It has no `Display` and no `Serialize`, so each use of its text is spelled out.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// Takes `text` without the white space around it, which no credential has.
    pub fn new(text: &str) -> Self {
        Self(text.trim().to_owned())
    }

    /// The text, for the request that needs it.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// The secrets in the variable `name`: all of its value if it is named like a key, or else the parts that are
    /// credentials, such as the password of a database's address.
    pub(crate) fn in_variable(name: &str, value: &str) -> Vec<Self> {
        let mut secrets = Vec::new();
        for range in find_credentials(value, Context::Prose) {
            secrets.push(Self::new(&value[range]));
        }
        if names::holds_credential(name, value) {
            secrets.push(Self::new(value));
            // `API_KEYS` may list several, of which an app shows one.
            let listed = value.split([',', ';', ':', ' ', '\n']).filter(|part| shapes::could_be_key(part));
            secrets.extend(listed.map(Self::new));
        }
        secrets
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(REDACTED)
    }
}
