use std::time::Duration;

use scorebox_model::spelled;
use scorebox_model::text::printable;

/// Why a plugin could not be built.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read or written. The message names it.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The sources cannot be built as they are. The message names the place, the cause and the fix.
    #[error("{}", printable(.0))]
    Source(String),
    /// A program is not installed.
    #[error("{tool} is needed for this build, and was not found; install it with: {install}")]
    MissingTool {
        /// What is missing.
        tool: String,
        /// The command that installs it.
        install: String,
    },
    /// A program reported a failure.
    #[error("{tool} failed:\n{}", printable(.output.trim_end()))]
    Tool {
        /// The program.
        tool: String,
        /// What it printed.
        output: String,
    },
    /// A program was stopped.
    #[error("{tool} did not finish within {} seconds", .limit.as_secs())]
    Timeout {
        /// The program.
        tool: String,
        /// The time that it had.
        limit: Duration,
    },
    /// Something would have to be downloaded.
    #[error("{0} is not in the cache yet; build once without {option}", option = spelled!("--offline", "offline=True"))]
    Offline(String),
}
