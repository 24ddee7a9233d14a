use serde::{Deserialize, Serialize};

/// The error codes that scorebox itself gives.
pub mod code {
    /// The call used up its fuel.
    pub const FUEL_EXHAUSTED: &str = "FUEL_EXHAUSTED";
    /// The instance asked for more memory than its limit.
    pub const MEMORY_LIMIT: &str = "MEMORY_LIMIT";
    /// The call passed its deadline.
    pub const TIMEOUT: &str = "TIMEOUT";
    /// The result was too large.
    pub const OUTPUT_LIMIT: &str = "OUTPUT_LIMIT";
    /// The plugin crashed or exited.
    pub const TRAP: &str = "TRAP";
    /// The plugin tried something that it was not granted.
    pub const DENIED: &str = "DENIED";
    /// The row lacks a field that the scorer needs.
    pub const MISSING_FIELD: &str = "MISSING_FIELD";
    /// The scorer's value or feedback name cannot be used.
    pub const INVALID_SCORER_VALUE: &str = "INVALID_SCORER_VALUE";
    /// The scorer's own code failed.
    pub const SCORER_ERROR: &str = "SCORER_ERROR";
    /// The app gave no outputs.
    pub const PREDICT_ERROR: &str = "PREDICT_ERROR";
    /// The judge's reply could not be read.
    pub const JUDGE_REPLY: &str = "JUDGE_REPLY";
    /// A model provider or server failed.
    pub const PROVIDER_ERROR: &str = "PROVIDER_ERROR";
    /// The row or the run has spent its calls or tokens.
    pub const BUDGET_EXHAUSTED: &str = "BUDGET_EXHAUSTED";
    /// The scorer hit a limit on too many rows in a row, and was not called again.
    pub const ABANDONED: &str = "ABANDONED";

    /// The codes that say what the sandbox did, which a plugin therefore cannot claim.
    pub const HOST_ONLY: [&str; 7] =
        [FUEL_EXHAUSTED, MEMORY_LIMIT, TIMEOUT, OUTPUT_LIMIT, TRAP, ABANDONED, PREDICT_ERROR];
}

/// Why a call gave no value. The text may come from a plugin, so it is untrusted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Failure {
    /// One of [`code`], or a plugin's own.
    pub code: String,
    /// One sentence for the user.
    pub message: String,
    /// A traceback, captured output or a raw reply.
    pub details: Option<String>,
}

impl Failure {
    /// A failure without details.
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into(), details: None }
    }

    /// Whether the sandbox stopped the call for using too much of something.
    pub fn is_limit(&self) -> bool {
        use code::{FUEL_EXHAUSTED, MEMORY_LIMIT, OUTPUT_LIMIT, TIMEOUT};
        [FUEL_EXHAUSTED, MEMORY_LIMIT, TIMEOUT, OUTPUT_LIMIT].contains(&self.code.as_str())
    }
}
