use serde::Serialize;

/// What a run or a gate comes to. A later variant wins over an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Exit 0.
    Passed,
    /// Exit 1: a gate failed on its value.
    GateFailed,
    /// Exit 3: the run did not finish, it has too many errors, or a gate has nothing to judge.
    Incomplete,
}

impl Verdict {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::GateFailed => "FAILED",
            Self::Incomplete => "INCOMPLETE",
        }
    }
}
