//! Unicode's case folding, by which `STRASSE` is `straße` and `ΟΔΟΣ` is `οδος`.

use common::canonical;

/// The one spelling of all texts that differ only in case or in how their accents are encoded.
#[inline(never)]
pub fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let mut out = String::with_capacity(text.len());
    for character in canonical(text).chars() {
        if character.is_ascii() {
            out.push(character.to_ascii_lowercase());
            continue;
        }
        match simple_fold(character) {
            Some(simple) => out.push(simple),
            None => out.extend(fold(character)),
        }
    }
    // A small letter may have a composed form that its capital lacks.
    canonical(&out).into_owned()
}

/// The folded character, unless it becomes several.
#[inline(never)]
pub fn simple_fold(character: char) -> Option<char> {
    match character {
        '\0'..='\x7f' => Some(character.to_ascii_lowercase()),
        // The commonest characters need no search of the Unicode tables.
        'À'..='Ö' | 'Α'..='Ρ' | 'Σ'..='Ϋ' | 'А'..='Я' => char::from_u32(u32::from(character) + 32),
        'ς' => Some('σ'),
        // The capital of a dotless `ı` is `I`, but it is another letter than `i`.
        'à'..='ÿ' | 'α'..='ω' | 'а'..='я' | 'ı' => Some(character),
        // Punctuation and the scripts of Asia and the Middle East have no case.
        '\u{590}'..='\u{109f}' | '\u{2000}'..='\u{2125}' | '\u{2e00}'..='\u{a63f}' | '\u{ac00}'..='\u{faff}' => {
            Some(character)
        }
        // Nor have emoji.
        '\u{1f300}'..='\u{1faff}' => Some(character),
        _ => {
            let mut letters = fold(character);
            let first = letters.next();
            if letters.next().is_none() { first } else { None }
        }
    }
}

/// The way through the capitals joins the letters that have two small forms, and takes `ẞ` by `ß` to `ss`.
fn fold(character: char) -> impl Iterator<Item = char> {
    character.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcuts_agree_with_the_tables() {
        let differs = |&character: &char| simple_fold(character).is_some_and(|simple| !fold(character).eq([simple]));
        assert_eq!(Vec::from_iter(('\0'..=char::MAX).filter(differs)), ['ı']);
    }
}
