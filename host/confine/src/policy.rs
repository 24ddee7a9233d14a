//! What a confined process is given, and what can come of it.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// What one process may do. Beyond this it can read the system's shared libraries, and write in a folder of its own.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// An absolute path.
    pub program: PathBuf,
    /// What follows the program on its command line.
    pub arguments: Vec<String>,
    /// All of its variables, but for `HOME` and `TMPDIR`, which name its own folder.
    pub variables: Vec<(String, String)>,
    /// The files and folders that it may read.
    pub readable: Vec<PathBuf>,
    /// One of those folders, whose contents appear in its working directory.
    pub shown: Option<PathBuf>,
    /// The most memory that it may hold.
    pub memory_bytes: u64,
}

/// On the wire: the kind, a space, the length of the text in bytes, a line break, and the text.
#[derive(Debug, PartialEq)]
pub struct Message {
    /// One word.
    pub kind: String,
    /// Untrusted.
    pub text: String,
}

/// The bounds on waiting for one message.
pub struct Patience<'a> {
    /// The time that the process may still run, which the wait uses up.
    pub time: Duration,
    /// The size of the longest text.
    pub output_bytes: u64,
    /// Ends the wait when it is set.
    pub stop: Option<&'a AtomicBool>,
}

/// Why a process gave no message. It has been killed.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Stop {
    /// It ran out of time, or the wait was stopped.
    #[error("it ran out of time")]
    Time,
    /// It passed [`Policy::memory_bytes`].
    #[error("it needs more memory than it may have")]
    Memory,
    /// It passed a limit that cannot be raised.
    #[error("it holds more than {0}, which is a fixed limit")]
    Holds(String),
    /// Its message is too long.
    #[error("its message is too long")]
    Output,
    /// It ended, or broke the protocol, in the way that the text completes a sentence with.
    #[error("it {0}")]
    Ended(String),
}

/// Why this system cannot confine a process.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub(crate) String);
