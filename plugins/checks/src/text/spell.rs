//! The ways to divide a text into words. Each appends the words with one or more plain spaces between them.

use std::borrow::Cow;

use common::canonical;
use wide::u8x16;

use super::characters::{SPACES, is_space, push};
use super::rewrite::{rewrite_folded, small_letters, small_or_caseless, within};

/// What lies between white space.
pub fn same_case(text: &str, out: &mut Vec<u8>) {
    for character in canonical(text).chars() {
        push(if is_space(character) { ' ' } else { character }, out);
    }
}

/// What lies between white space, with its case folded.
pub fn folded_case(text: &str, out: &mut Vec<u8>) {
    let plain_spaces = |block| (within(block, b'\t', b'\r') | within(block, 0x1c, 0x1f)).select(SPACES, block);
    rewrite_folded(text, out, plain_spaces, small_or_caseless, |character, out| {
        push(if is_space(character) { ' ' } else { character }, out)
    });
}

/// Runs of letters and digits of any script, with their case folded.
pub fn alphanumeric(text: &str, out: &mut Vec<u8>) {
    rewrite_folded(text, out, only_alphanumeric, small_letters, |character, out| {
        push_word_part(if is_word_part(character) { character } else { ' ' }, out);
    });
}

/// Runs of ASCII letters and digits, in lower case, as the rouge-score package finds them.
pub fn ascii_alphanumeric(text: &str, out: &mut Vec<u8>) {
    if text.is_ascii() {
        return alphanumeric(text, out);
    }
    out.extend(text.to_lowercase().bytes().map(|byte| if byte.is_ascii_alphanumeric() { byte } else { b' ' }));
}

/// SQuAD's normal form: lower case, less ASCII punctuation and English articles.
pub fn squad(text: &str, out: &mut Vec<u8>) {
    let mut word_start = out.len();
    for character in text.to_lowercase().chars().filter(|character| !character.is_ascii_punctuation()).chain([' ']) {
        if character.is_alphanumeric() {
            push(character, out);
            continue;
        }
        if matches!(out[word_start..], [b'a'] | [b'a', b'n'] | [b't', b'h', b'e']) {
            out[word_start..].fill(b' ');
        }
        push(if is_space(character) { ' ' } else { character }, out);
        word_start = out.len();
    }
}

/// The tokenization of WMT's `mteval-v13a`.
pub fn wmt(text: &str, out: &mut Vec<u8>) {
    split_as_wmt(text, out, push);
}

/// As [`wmt`], which would take a whole Chinese sentence for one word, and two spellings of `á` for two letters.
pub fn wmt_any_script(text: &str, out: &mut Vec<u8>) {
    split_as_wmt(&canonical(text), out, push_word_part);
}

fn split_as_wmt(text: &str, out: &mut Vec<u8>, push_other: fn(char, &mut Vec<u8>)) {
    const MARKUP: [(&str, &str); 6] =
        [("<skipped>", ""), ("-\n", ""), ("&quot;", "\""), ("&amp;", "&"), ("&lt;", "<"), ("&gt;", ">")];
    let mut text = Cow::Borrowed(text.trim_end_matches(is_space));
    let may_be_markup = |at| matches!(text.as_bytes()[at..], [b'<', b's', ..] | [b'-', b'\n', ..] | [b'&', ..]);
    if memchr::memchr3_iter(b'<', b'-', b'&', text.as_bytes()).any(may_be_markup) {
        text = MARKUP.iter().fold(text, |text, (markup, plain)| text.replace(markup, plain).into());
    }
    // The original splits at points and commas in two passes, and its first never takes two in a row.
    let (mut after_digit, mut after_first_pass) = (false, false);
    for (at, character) in text.char_indices() {
        let is_point = matches!(character, '.' | ',');
        let in_first_pass = is_point && !after_digit && !after_first_pass;
        let stands_alone = match character {
            '.' | ',' => in_first_pass || !text.as_bytes().get(at + 1).is_some_and(u8::is_ascii_digit),
            '-' => after_digit,
            '\'' => false,
            _ => character.is_ascii_punctuation(),
        };
        match character {
            _ if stands_alone => out.extend_from_slice(&[b' ', character as u8, b' ']),
            ' '..='~' => out.push(character as u8),
            _ => push_other(if is_space(character) { ' ' } else { character }, out),
        }
        (after_digit, after_first_pass) = (character.is_ascii_digit(), in_first_pass);
    }
}

#[inline]
fn only_alphanumeric(block: u8x16) -> u8x16 {
    (within(block, b'a', b'z') | within(block, b'0', b'9')).select(block, SPACES)
}

/// A letter, a digit or a combining mark. The standard library alone would cut `नमस्ते` at its virama.
#[inline]
pub(super) fn is_word_part(character: char) -> bool {
    match character {
        '\0'..='\x7f' => character.is_ascii_alphanumeric(),
        // Identifiers may hold these dots and emoji modifiers, but words do not.
        '·' | '・' | '･' | '\u{200d}' | '\u{fe0f}' => false,
        _ => unicode_ident::is_xid_continue(character) || character.is_alphanumeric(),
    }
}

/// Whether the character belongs to a script that is written without spaces between its words.
#[inline]
pub(super) fn is_unspaced(character: char) -> bool {
    character >= '\u{e00}'
        && matches!(character,
            '\u{e00}'..='\u{109f}' // Thai, Lao, Tibetan, Myanmar
            | '\u{1780}'..='\u{17ff}' // Khmer
            | '\u{2e80}'..='\u{312f}' // radicals, CJK punctuation, kana, Bopomofo
            | '\u{3190}'..='\u{a4cf}' // Han, Yi
            | '\u{f900}'..='\u{faff}' // more Han
            | '\u{ff01}'..='\u{ff9f}' // full-width and half-width forms
            | '\u{20000}'..='\u{3ffff}' // rare Han
        )
}

#[inline]
fn push_word_part(character: char, out: &mut Vec<u8>) {
    let space = is_unspaced(character).then_some(b' ');
    out.extend(space);
    push(character, out);
    out.extend(space);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::folded;

    #[test]
    fn what_is_copied_unread_needed_no_folding() {
        let mut spelt = Vec::new();
        for character in ('\0'..'\u{20000}').filter(|character| !is_space(*character)) {
            let text = character.to_string();
            spelt.clear();
            folded_case(&text, &mut spelt);
            assert_eq!(spelt, folded(&text).as_bytes(), "{character:?}");
        }
    }
}
