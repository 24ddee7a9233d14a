use scorebox_model::MixedSources;

/// Why no credential was found. No variant holds a key.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A credential or an endpoint is not set.
    #[error("{user} needs {variable}; set it in the environment or in .env")]
    Missing {
        /// The model, the secret or the server that needs it.
        user: String,
        /// The variable, or the choice of variables.
        variable: String,
    },
    /// A setting has a value that cannot be used.
    #[error("{setting} {problem}")]
    Invalid {
        /// The key, the variable or the file.
        setting: String,
        /// What is wrong with it, and the fix.
        problem: String,
    },
    /// A `.env` file chose the address for the user's own credential.
    #[error(transparent)]
    MixedSources(#[from] MixedSources),
}

impl Error {
    /// [`Error::Invalid`].
    pub fn invalid(setting: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Invalid { setting: setting.into(), problem: problem.into() }
    }
}
