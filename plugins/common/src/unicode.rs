//! Characters that are spelt in several ways.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use unicode_normalization::char::canonical_combining_class;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

const EMOJI: RangeInclusive<char> = '\u{1f300}'..='\u{1faff}';

/// The one spelling (NFC) of all texts that Unicode holds to be the same, such as `á` and `a` with a combining accent.
pub fn canonical(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(text.nfc().collect())
    }
}

/// `text` in canonical form, with a plain space for each space of another width, such as a no-break one.
pub fn with_plain_spaces(text: &str) -> Cow<'_, str> {
    let is_other_space = |character: char| !character.is_ascii() && character.is_whitespace();
    let text = canonical(text);
    if !text.is_ascii() && text.contains(is_other_space) { text.replace(is_other_space, " ").into() } else { text }
}

/// Whether a text that has only such characters is [`canonical`] already.
#[inline]
pub fn is_stable(character: char) -> bool {
    // The commonest scripts, punctuation and emoji need no search of the Unicode tables.
    matches!(character, '\0'..='\u{2ff}' | 'Α'..='\u{482}' | '\u{2010}'..='\u{20cf}' | '\u{4e00}'..='\u{9fff}')
        || EMOJI.contains(&character)
        || is_stable_by_table(character)
}

fn is_stable_by_table(character: char) -> bool {
    canonical_combining_class(character) == 0 && is_nfc_quick([character].into_iter()) == IsNormalized::Yes
}

/// The ASCII form of a digit, a space, a hyphen or a full-width character. Any other stays as it is.
pub fn ascii_form(character: char) -> char {
    // Arabic, Persian, the scripts of India, Thai, Lao, Tibetan, Myanmar and Khmer.
    const ZEROS: [u32; 16] = [
        0x660, 0x6f0, 0x966, 0x9e6, 0xa66, 0xae6, 0xb66, 0xbe6, 0xc66, 0xce6, 0xd66, 0xe50, 0xed0, 0xf20, 0x1040,
        0x17e0,
    ];
    let code = u32::from(character);
    match character {
        '\0'..='\x7f' => character,
        '‐' | '‑' | '‒' | '–' | '﹣' => '-',
        '！'..='～' => char::from((code - 0xfee0) as u8),
        '\u{660}'..='\u{17e9}' if character.is_numeric() => {
            ZEROS.iter().find_map(|zero| char::from_digit(code.checked_sub(*zero)?, 10)).unwrap_or(character)
        }
        _ if character.is_whitespace() => ' ',
        _ => character,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcuts_agree_with_the_tables() {
        assert_eq!(('\0'..=char::MAX).find(|&character| is_stable(character) != is_stable_by_table(character)), None);
    }
}
