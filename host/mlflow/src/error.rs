use scorebox_model::MixedSources;

/// Why MLflow could not be read or written. No message holds a credential.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A variable, an address or an argument cannot be used.
    #[error("{0}")]
    Usage(String),
    /// `.env` tried to direct a credential of the process.
    #[error(transparent)]
    MixedSources(#[from] MixedSources),
    /// No usable credential was found.
    #[error(transparent)]
    Credential(#[from] scorebox_auth::Error),
    /// The server is down, overloaded or broken, so a later try may work.
    #[error("MLflow at {server} is not available: {cause}")]
    Unavailable {
        /// Its address.
        server: String,
        /// What the last try ran into.
        cause: String,
    },
    /// The server understood a request and said no.
    #[error("MLflow refused {request}: {message}")]
    Refused {
        /// The method and path.
        request: String,
        /// The HTTP status.
        status: u16,
        /// MLflow's error code, or nothing if the reply came from something else.
        code: String,
        /// The server's reason.
        message: String,
    },
    /// A reply is not what MLflow sends.
    #[error("cannot read MLflow's reply to {request}: {cause}")]
    Reply {
        /// The method and path.
        request: String,
        /// What is wrong with it.
        cause: String,
    },
    /// Some rows could not be uploaded. The others were.
    #[error("{count} did not reach MLflow; the first is row {row}: {cause}")]
    Rows {
        /// How many, in words.
        count: String,
        /// The first of them, from 0.
        row: u64,
        /// Why that one was left.
        cause: String,
    },
    /// The caller asked to stop.
    #[error("the upload was interrupted")]
    Stopped,
    /// A dataset is malformed.
    #[error(transparent)]
    Data(#[from] scorebox_data::Error),
    /// A run folder cannot be read or written.
    #[error(transparent)]
    Store(#[from] scorebox_store::Error),
    /// Another file cannot be.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    /// Whether the server is at fault, rather than the settings or the request.
    pub fn is_unreachable(&self) -> bool {
        matches!(self, Self::Unavailable { .. })
    }

    /// Whether an upload that ended so was at least allowed to start, as opposed to wrong settings or credentials.
    pub fn leaves_upload_incomplete(&self) -> bool {
        matches!(self, Self::Unavailable { .. } | Self::Rows { .. } | Self::Reply { .. } | Self::Stopped)
            || self.is_about_content()
    }

    /// Databricks has a second code for what is missing.
    pub(crate) fn has_code(&self, wanted: &str) -> bool {
        matches!(self, Self::Refused { code, .. } if code == wanted || (wanted == MISSING && code == "NOT_FOUND"))
    }

    /// Whether the content of one request was refused, so that other requests may still pass.
    pub(crate) fn is_about_content(&self) -> bool {
        matches!(self, Self::Refused { status: 400 | 413 | 422, .. }) || self.has_code(MISSING)
    }
}

pub(crate) const MISSING: &str = "RESOURCE_DOES_NOT_EXIST";
pub(crate) const EXISTS: &str = "RESOURCE_ALREADY_EXISTS";
pub(crate) const INVALID: &str = "INVALID_PARAMETER_VALUE";

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Turns the refusal with `code` into `None`.
pub(crate) fn unless<T>(code: &str, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.has_code(code) => Ok(None),
        other => other.map(Some),
    }
}
