use scorebox_model::MixedSources;

/// Why a step cannot reach its model or its origins. No variant holds a key.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// The model is not written as a URI.
    #[error("`{0}` is not a model; write PROVIDER:/NAME, such as openai:/gpt-6-luna")]
    ModelUri(String),
    /// The URI names no provider that scorebox speaks to.
    #[error("`{uri}` names an unknown provider; use one of {known}, or `openai:/` with a compatible `base_url`")]
    Provider {
        /// The model.
        uri: String,
        /// The providers, as a list.
        known: String,
    },
    /// A credential or an endpoint is not set.
    #[error("{user} needs {variable}; set it in the environment or in .env")]
    Missing {
        /// The model or the secret that needs it.
        user: String,
        /// The variable, or the choice of variables.
        variable: String,
    },
    /// The model did not answer a probe, or no token was issued for it.
    #[error("{0}")]
    Unreachable(String),
    /// A setting has a value that cannot be used.
    #[error("{setting} {problem}")]
    Invalid {
        /// The key or the variable.
        setting: String,
        /// What is wrong with it, and the fix.
        problem: String,
    },
    /// A `.env` file chose the address for the user's own credential.
    #[error(transparent)]
    MixedSources(#[from] MixedSources),
}

impl SetupError {
    /// Whether the settings are sound, and only the credentials or the model are absent.
    pub fn is_unavailable(&self) -> bool {
        matches!(self, Self::Missing { .. } | Self::Unreachable(_))
    }

    pub(crate) fn invalid(setting: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Invalid { setting: setting.into(), problem: problem.into() }
    }
}
