//! Text with `{{ variables }}`, each of which is a [`path`]. Other braces are text.

use std::ops::Range;

use crate::path;

/// A pair of double braces in a template.
#[derive(Debug, PartialEq, Eq)]
pub struct Placeholder<'a> {
    /// What stands between them, without the white space around it.
    pub name: &'a str,
    /// The bytes of the template that it takes, with the braces.
    pub span: Range<usize>,
}

/// Every `{{ … }}`, also one that only another template language can fill, such as `{{ name | upper }}`.
///
/// The innermost braces count, so `{{{x}}}` is `x` between single braces.
pub fn placeholders(template: &str) -> impl Iterator<Item = Placeholder<'_>> {
    let mut position = 0;
    std::iter::from_fn(move || {
        let first_opening = position + template[position..].find("{{")?;
        let closing = first_opening + template[first_opening..].find("}}")?;
        let opening = template[..closing].rfind("{{")?;
        position = closing + 2;
        Some(Placeholder { name: template[opening + 2..closing].trim(), span: opening..position })
    })
}

/// The placeholders that hold a path and nothing else.
pub fn variables(template: &str) -> impl Iterator<Item = Placeholder<'_>> {
    placeholders(template).filter(|placeholder| is_path(placeholder.name))
}

fn is_path(name: &str) -> bool {
    let name = path::without_root(name);
    let starts_with_key = !name.is_empty() && !name.starts_with(['[', ']']);
    starts_with_key && name.chars().all(|character| character.is_alphanumeric() || "_-.[]".contains(character))
}
