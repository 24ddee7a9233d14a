//! Standard output for data, and standard error for everything else.

use std::io::Write;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use indicatif::MultiProgress;
use scorebox_model::Redactor;
use scorebox_model::text::printable;

/// The progress bars, which step aside for whatever is printed.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Tells the user something, on standard error. The text may hold a plugin's or a dataset's words.
pub fn note(message: &str) {
    // With standard error closed there is nobody to tell.
    let _ = BARS.suspend(|| writeln!(std::io::stderr(), "{}", printable(message)));
}

/// Prints a result that is already safe for a terminal. A closed pipe must not change the exit code.
pub fn print(text: &str) -> std::io::Result<()> {
    match BARS.suspend(|| writeln!(std::io::stdout(), "{}", text.trim_end())) {
        Err(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Prints a result as JSON.
pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    let mut text = serde_json::to_string_pretty(value)?;
    Redactor::global().redact_json(&mut text);
    Ok(print(&text)?)
}

/// Standard output for rows. A reader such as `head` may leave early, which is no error; any other broken pipe is.
pub struct Stream;

static READER_LEFT: AtomicBool = AtomicBool::new(false);

impl Stream {
    pub fn has_lost_its_reader() -> bool {
        READER_LEFT.load(Relaxed)
    }

    fn note(cause: &std::io::Error) {
        READER_LEFT.store(cause.kind() == std::io::ErrorKind::BrokenPipe, Relaxed);
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        std::io::stdout().write(bytes).inspect_err(Self::note)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        std::io::stdout().flush().inspect_err(Self::note)
    }
}
