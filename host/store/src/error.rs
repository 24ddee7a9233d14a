use std::path::{Path, PathBuf};

/// Why a run could not be found, read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file system refused; the message names the path.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// A file is not as scorebox wrote it.
    #[error("{path} is damaged: {cause}; restore it from a copy, or run the evaluation again")]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A later release wrote the run.
    #[error("{0} was written by a newer scorebox; upgrade to open it")]
    NewerFormat(PathBuf),
    /// No run, or more than one, fits what the user typed.
    #[error("{0}")]
    NotFound(String),
    /// Its results would not fit in memory.
    #[error(
        "run {0} passes the limit of {most} calls (rows × repeats × scorers); split the dataset or the suite",
        most = scorebox_model::text::grouped(crate::MAX_CALLS)
    )]
    TooLarge(String),
    /// It describes a huge run and holds next to none of it.
    #[error("{path} claims {claim}, but holds too few results to be worth their memory; run the evaluation again")]
    Hollow {
        /// The run's folder.
        path: PathBuf,
        /// How many of what it claims.
        claim: String,
    },
    /// Another process is writing the run.
    #[error("run {0} is in use by another scorebox process; wait for that to end")]
    InUse(String),
}

impl Error {
    pub(crate) fn damaged(path: &Path, cause: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), cause: cause.to_string() }
    }
}
