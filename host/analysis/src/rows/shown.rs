//! Values as text for people.

use scorebox_data::readable;
use scorebox_model::{Fields, Json};

use crate::markdown::shortened;

const MAX_TEXT_CHARS: usize = 20_000;

/// Names, each with its text.
pub(crate) type Texts = Vec<(String, String)>;

pub(crate) fn texts(fields: &Fields<'_>) -> Texts {
    fields.iter().map(|(name, value)| (name.to_owned(), text(value))).collect()
}

/// A string bare, and anything else as readable JSON.
pub(super) fn text(value: &Json<'_>) -> String {
    value.as_str().map_or_else(|| short(&readable(value.get())), |text| short(&text))
}

/// The same, for what tools pass as JSON within a string.
pub(super) fn embedded_text(value: &Json<'_>) -> String {
    let inner = value.as_str().filter(|inner| inner.starts_with(['{', '[']));
    inner.and_then(|inner| Some(text(&Json::parse(&inner).ok()?))).unwrap_or_else(|| text(value))
}

pub(super) fn short(text: &str) -> String {
    shortened(text, MAX_TEXT_CHARS)
}
