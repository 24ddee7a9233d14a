//! Parts a model's answer from the reasoning before it.

use serde::de::IgnoredAny;

/// The tags that models put around their reasoning. Each closing one has a `/`.
const TAGS: [(&str, &str); 8] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("<THINK>", "</THINK>"),
    ("◁think▷", "◁/think▷"),
];

/// `text` without its leading reasoning. A block that never ends leaves nothing.
///
/// The opening tag may be absent, as some chat templates put it in the prompt.
pub fn without_reasoning(text: &str) -> &str {
    let Some(mut answer) = after_opened_block(text).or_else(|| after_unopened_block(text)) else { return text };
    while let Some(rest) = after_opened_block(answer) {
        answer = rest;
    }
    answer
}

fn after_opened_block(text: &str) -> Option<&str> {
    let text = text.trim_start();
    if !text.starts_with(['<', '[', '◁']) {
        return None;
    }
    let (_, closing) = TAGS.iter().find(|(opening, _)| text.starts_with(opening))?;
    Some(text.split_once(closing).map_or("", |(_, rest)| rest.trim_start()))
}

fn after_unopened_block(text: &str) -> Option<&str> {
    let mut slashes = memchr::memchr_iter(b'/', text.as_bytes());
    let (before, opening, after) = slashes.find_map(|slash| split_at_closing_tag(text, slash))?;
    // A tag that opens later in the text, or lies within JSON, is the answer's own content.
    if before.contains(opening) || serde_json::from_str::<IgnoredAny>(text).is_ok() {
        return None;
    }
    Some(after.trim_start())
}

/// What precedes the closing tag at `slash`, its opening tag, and what follows. A tag in quotes is only mentioned.
fn split_at_closing_tag(text: &str, slash: usize) -> Option<(&str, &'static str, &str)> {
    let before = text[..slash].strip_suffix(['<', '[', '◁'])?;
    let (opening, after) =
        TAGS.iter().find_map(|(opening, closing)| Some((*opening, text[before.len()..].strip_prefix(closing)?)))?;
    let is_quoted = ['`', '"', '\''].iter().any(|&quote| before.ends_with(quote) && after.starts_with(quote));
    (!is_quoted).then_some((before, opening, after))
}
