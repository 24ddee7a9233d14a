//! Why a workflow gave no result. Both front ends take their exit code or exception from this.

use std::{fmt, io};

/// What the engine's public functions return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A message for the user, with all its context, and whose fault it is.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    cause: anyhow::Error,
}

/// What the user can do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// An option, a scorer, a plugin or a run cannot be used as it was named. Change the command.
    Refused,
    /// A dataset or a stored run is malformed, or lacks what a scorer needs. Change the data.
    BadData,
    /// A disk or the system failed. The same command may work later.
    Io,
    /// The user stopped the work before there was a run to resume.
    Stopped,
}

impl Error {
    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The message without its context.
    pub fn root_cause(&self) -> String {
        self.cause.root_cause().to_string()
    }

    pub(crate) fn of_kind(kind: ErrorKind, cause: anyhow::Error) -> Self {
        Self { kind, cause }
    }

    pub(crate) fn stopped(when: impl fmt::Display) -> Self {
        Self { kind: ErrorKind::Stopped, cause: anyhow::anyhow!("stopped {when}") }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:#}", self.cause)
    }
}

impl std::error::Error for Error {}

/// Context changes the message, and leaves the kind to the first cause that has one.
impl From<anyhow::Error> for Error {
    fn from(cause: anyhow::Error) -> Self {
        Self { kind: cause.chain().find_map(kind_of).unwrap_or(ErrorKind::Refused), cause }
    }
}

macro_rules! from_causes {
    ($($cause:ty),*) => {$(
        impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                anyhow::Error::from(cause).into()
            }
        }
    )*};
}

from_causes!(
    io::Error,
    scorebox_analysis::Error,
    scorebox_broker::SetupError,
    scorebox_data::Error,
    scorebox_mlflow::Error,
    scorebox_registry::Error,
    scorebox_store::Error,
    scorebox_toolchain::Error
);

/// As anyhow's, for functions that return either kind of error.
macro_rules! bail {
    ($($message:tt)*) => {
        return Err(anyhow::anyhow!($($message)*).into())
    };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            $crate::error::bail!($($message)*);
        }
    };
}

pub(crate) use {bail, ensure};

/// The crates' errors are transparent, which hides their causes from the chain, so each is looked into.
fn kind_of(cause: &(dyn std::error::Error + 'static)) -> Option<ErrorKind> {
    if let Some(error) = cause.downcast_ref::<Error>() {
        return Some(error.kind);
    }
    if let Some(error) = cause.downcast_ref::<scorebox_data::Error>() {
        let is_io_fault = error.io_kind().is_some_and(|kind| kind_of_io(&kind.into()) == ErrorKind::Io);
        return Some(if is_io_fault { ErrorKind::Io } else { ErrorKind::BadData });
    }
    match cause.downcast_ref() {
        Some(scorebox_store::Error::Damaged { .. }) => return Some(ErrorKind::BadData),
        Some(scorebox_store::Error::Io(error)) => return kind_of(error),
        _ => {}
    }
    match cause.downcast_ref() {
        Some(scorebox_mlflow::Error::Stopped) => return Some(ErrorKind::Stopped),
        Some(scorebox_mlflow::Error::Data(error)) => return kind_of(error),
        Some(scorebox_mlflow::Error::Store(error)) => return kind_of(error),
        Some(scorebox_mlflow::Error::Io(error)) => return kind_of(error),
        _ => {}
    }
    match cause.downcast_ref() {
        Some(scorebox_analysis::Error::Store(error)) => return kind_of(error),
        Some(scorebox_analysis::Error::Io(error)) => return kind_of(error),
        _ => {}
    }
    match cause.downcast_ref() {
        Some(scorebox_registry::Error::Io(error)) => return kind_of(error),
        // An untrusted certificate or a wrong address has an I/O error among its causes, but is not the system's fault.
        Some(scorebox_registry::Error::Transport(_)) => return Some(ErrorKind::Refused),
        _ => {}
    }
    if let Some(scorebox_toolchain::Error::Io(error)) = cause.downcast_ref() {
        return kind_of(error);
    }
    cause.downcast_ref().map(kind_of_io)
}

fn kind_of_io(error: &io::Error) -> ErrorKind {
    use io::ErrorKind::{
        AlreadyExists, InvalidData, InvalidFilename, InvalidInput, IsADirectory, NotADirectory, NotFound,
        PermissionDenied,
    };
    match error.kind() {
        // These are about what the user named, and would come again.
        NotFound | PermissionDenied | AlreadyExists | NotADirectory | IsADirectory | InvalidFilename | InvalidInput
        | InvalidData => ErrorKind::Refused,
        _ => ErrorKind::Io,
    }
}

#[cfg(test)]
mod tests {
    use anyhow::Context;

    use super::*;

    #[test]
    fn the_kind_is_that_of_the_cause_however_it_was_wrapped() {
        let in_store = |kind: io::ErrorKind| {
            let failed: Result<()> = Err(scorebox_store::Error::Io(kind.into()).into());
            Error::from(failed.context("cannot open the baseline").unwrap_err())
        };
        assert_eq!(in_store(io::ErrorKind::StorageFull).kind(), ErrorKind::Io);
        assert_eq!(in_store(io::ErrorKind::NotFound).kind(), ErrorKind::Refused);
        assert_eq!(in_store(io::ErrorKind::NotFound).to_string(), "cannot open the baseline: entity not found");
        assert_eq!(Error::from(anyhow::Error::from(Error::stopped("early"))).kind(), ErrorKind::Stopped);
    }
}
