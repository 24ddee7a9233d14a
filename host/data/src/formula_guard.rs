//! Keeps a spreadsheet from running the cells of an exported CSV file as formulas.

use std::borrow::Cow;

/// What a spreadsheet would take for the start of a formula.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// Whether a text is written with an apostrophe before it: a formula, so that it stays text; the empty text, to
/// tell it from a gap; and either of those after apostrophes of its own, so that the guard can be undone.
fn needs_guard(text: &str) -> bool {
    let bare = text.trim_start_matches('\'');
    bare.is_empty() || bare.trim_start_matches([' ', '\n']).starts_with(FORMULA_STARTS)
}

pub(crate) fn guarded(text: Cow<'_, str>) -> Cow<'_, str> {
    if needs_guard(&text) { Cow::Owned(format!("'{text}")) } else { text }
}

/// The text that a cell of an exported CSV file stands for, or nothing for a gap.
pub(crate) fn unguarded(cell: &str) -> Option<&str> {
    (!cell.is_empty()).then(|| cell.strip_prefix('\'').filter(|text| needs_guard(text)).unwrap_or(cell))
}
