//! Helpers for messages.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::Redactor;

/// Whose options and commands a message names. A process has one user, so it has one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrontEnd {
    /// Flags and commands. This is the default.
    CommandLine,
    /// Keywords and functions.
    Python,
}

static SPEAKS_PYTHON: AtomicBool = AtomicBool::new(false);

impl FrontEnd {
    /// The one that messages are written for.
    pub fn current() -> Self {
        if SPEAKS_PYTHON.load(Relaxed) { Self::Python } else { Self::CommandLine }
    }

    /// Has all later messages written for this one.
    pub fn speak(self) {
        SPEAKS_PYTHON.store(self == Self::Python, Relaxed);
    }
}

/// The part of a message that names an option or a command: one format string for the command line, and one for
/// Python. The choice is made as the message is written, so no finished message, which may quote the user, is rewritten.
#[macro_export]
macro_rules! spelled {
    ($command_line:literal, $python:literal $(,)?) => {
        match $crate::text::FrontEnd::current() {
            $crate::text::FrontEnd::CommandLine => ::std::fmt::format(format_args!($command_line)),
            $crate::text::FrontEnd::Python => ::std::fmt::format(format_args!($python)),
        }
    };
}

/// The candidate that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&name, &candidate.to_lowercase()), candidate))
        .filter(|(similarity, _)| *similarity > 0.8)
        .max_by(|left, right| left.0.total_cmp(&right.0))
        .map(|(_, candidate)| candidate)
}

/// ``; did you mean `NEAREST`?``, or nothing.
pub fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, candidates).map(|nearest| format!("; did you mean `{nearest}`?")).unwrap_or_default()
}

/// `text` as it may be shown, which every note and error passes through. It has no secret, and everything that could
/// drive a terminal or reorder a line is made visible. Line breaks and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    let text = Redactor::global().redact(text);
    let is_unsafe = |c: char| {
        (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return text;
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    Cow::Owned(shown)
}

/// `text` as one printable line of at most `width` characters.
pub fn excerpt(text: &str, width: usize) -> String {
    // Before the cut, which could leave too little of a key to know it by.
    let text = Redactor::global().redact(text);
    let words = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars()));
    let mut line: Vec<char> = words.skip(1).take(width + 1).collect();
    if line.len() > width {
        line.truncate(width.saturating_sub(1));
        line.push('…');
    }
    printable(&String::from_iter(line)).into_owned()
}

/// `1319` as `1,319`.
pub fn grouped(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// `1 row` or `1,319 rows`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_are_shown_not_obeyed() {
        assert_eq!(printable("a\x1b[2Jb\r\n"), "a\\u{1b}[2Jb\\r\n");
        assert_eq!(excerpt(" one\ntwo   three ", 9), "one two …");
    }

    #[test]
    fn only_a_close_name_is_suggested() {
        assert_eq!(nearest("exact_mach", ["contains", "exact_match"]), Some("exact_match"));
        assert_eq!(nearest("zebra", ["contains", "exact_match"]), None);
    }
}
