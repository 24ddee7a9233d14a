//! The exit codes.

use scorebox_analysis::Verdict;
use scorebox_engine::ErrorKind;

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Finished, and every gate passed.
    Success = 0,
    /// A gate or check failed on its value.
    GateFailed = 1,
    /// Bad usage, suite, data or plugin.
    BadInput = 2,
    /// The evaluation is incomplete, or a disk or the system failed.
    Incomplete = 3,
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Passed => Self::Success,
            Verdict::GateFailed => Self::GateFailed,
            Verdict::Incomplete => Self::Incomplete,
        }
    }
}

impl From<ErrorKind> for Exit {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Refused | ErrorKind::BadData => Self::BadInput,
            ErrorKind::Io | ErrorKind::Stopped => Self::Incomplete,
        }
    }
}
