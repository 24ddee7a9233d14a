//! How a program is started and ended.

use std::path::PathBuf;
use std::time::Duration;

/// A short timeout for rows must still leave an interpreter the time to start.
const MIN_STARTUP_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a program may tidy up once its input has ended.
pub const EXIT_GRACE: Duration = Duration::from_secs(1);

/// How to start a program, and how much to give it.
pub struct Launch {
    /// The program's names, of which the first that starts is used.
    pub names: Vec<String>,
    pub arguments: Vec<String>,
    pub cwd: PathBuf,
    pub processes: usize,
    /// The requests that one process takes at once, if that is known.
    pub concurrency: Option<usize>,
    /// A request that each process must answer before it is sent any other.
    pub greeting: Option<String>,
    pub startup_timeout: Option<Duration>,
}

impl Launch {
    pub fn startup_timeout(&self, call_timeout: Duration) -> Duration {
        self.startup_timeout.unwrap_or(call_timeout.max(MIN_STARTUP_TIMEOUT))
    }
}
