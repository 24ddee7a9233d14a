//! Standard output for data, and standard error for everything else.

use std::io::Write;

use scorebox_model::text::printable;

/// Tells the user something, on standard error. The text may hold a plugin's or a dataset's words.
pub fn note(message: &str) {
    // With standard error closed there is nobody to tell.
    let _ = crate::progress::above(|| writeln!(std::io::stderr(), "{}", printable(message)));
}

/// Prints a result that is already safe for a terminal. A closed pipe must not change the exit code.
pub fn print(text: &str) -> std::io::Result<()> {
    match crate::progress::above(|| writeln!(std::io::stdout(), "{}", text.trim_end())) {
        Err(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Prints a result as JSON.
pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(print(&serde_json::to_string_pretty(value)?)?)
}
