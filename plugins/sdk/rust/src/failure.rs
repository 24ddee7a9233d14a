use std::fmt;

use serde::Deserialize;

use crate::bindings::data;

/// The result of anything that a plugin does.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a call gave no value. `?` turns any standard error into one.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Failure {
    /// A short name in capitals. The codes of the sandbox's own limits cannot be claimed.
    pub code: String,
    /// One sentence for the user.
    pub message: String,
    /// Long evidence, such as a raw reply.
    pub details: Option<String>,
}

impl Failure {
    /// A `SCORER_ERROR`.
    pub fn new(message: impl Into<String>) -> Self {
        Self::with_code("SCORER_ERROR", message)
    }

    /// A `MISSING_FIELD`: the row lacks something.
    pub fn missing(message: impl Into<String>) -> Self {
        Self::with_code("MISSING_FIELD", message)
    }

    /// A failure with another code, such as `JUDGE_REPLY`.
    pub fn with_code(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into(), details: None }
    }

    /// Attaches long evidence.
    pub fn details(self, details: impl Into<String>) -> Self {
        Self { details: Some(details.into()), ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.code, self.message)
    }
}

// This conversion is why `Failure` cannot implement `Error` itself.
impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}

impl From<Failure> for data::Failure {
    fn from(Failure { code, message, details }: Failure) -> Self {
        Self { code, message, details }
    }
}
