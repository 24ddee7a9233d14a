/// Why a step cannot reach its model or its origins. No variant holds a key.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// The model is not written as a URI.
    #[error("`{0}` is not a model; write PROVIDER:/NAME, such as openai:/gpt-6-luna")]
    ModelUri(String),
    /// The model is written as another tool would write it.
    #[error("`{uri}` is not a model here; write `{meant}`")]
    Misspelled {
        /// The model as it was written.
        uri: String,
        /// Its URI.
        meant: String,
    },
    /// The URI names no provider that scorebox speaks to.
    #[error("`{uri}` names an unknown provider; use one of {known}, or `openai:/` with a compatible `base_url`")]
    Provider {
        /// The model.
        uri: String,
        /// The providers, as a list.
        known: String,
    },
    /// A credential or an address is absent, or a setting cannot be used.
    #[error(transparent)]
    Setting(#[from] scorebox_auth::Error),
    /// The model did not answer a probe, or no token was issued for it.
    #[error("{0}")]
    Unreachable(String),
}

impl SetupError {
    /// Whether the settings are sound, and only the credentials or the model are absent.
    pub fn is_unavailable(&self) -> bool {
        matches!(self, Self::Setting(scorebox_auth::Error::Missing { .. }) | Self::Unreachable(_))
    }

    pub(crate) fn invalid(setting: impl Into<String>, problem: impl Into<String>) -> Self {
        scorebox_auth::Error::invalid(setting, problem).into()
    }
}
