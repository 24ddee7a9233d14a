//! Copies text in lower case, a vector at a time. Only the characters that may change are decoded.

use wide::u8x16;

use super::SPACES;

/// Appends `text` in lower case.
///
/// `ascii` maps its ASCII bytes further. Of the other characters, `verbatim` is given the first and second bytes and
/// marks those to copy; the rest are written by `other`.
#[inline]
pub fn rewrite_lower(
    text: &str,
    out: &mut Vec<u8>,
    ascii: impl Fn(u8x16) -> u8x16,
    verbatim: impl Fn(u8x16, u8x16) -> u8x16,
    other: impl Fn(char, &mut Vec<u8>),
) {
    let lower_ascii = |block| ascii(block | (within(block, b'A', b'Z') & SPACES));
    let start = out.len();
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        while let Some((block, later)) = rest.split_first_chunk()
            && u8x16::from_array(*block).to_bitmask() == 0
        {
            out.extend_from_slice(&lower_ascii(u8x16::from_array(*block)).to_array());
            rest = later;
        }

        let window = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
        let ([first @ .., _], [_, second @ ..]) = (window, window);
        let (block, second) = (u8x16::from_array(first), u8x16::from_array(second));
        out.extend_from_slice(&within(block, 0x80, 0xff).select(block, lower_ascii(block)).to_array());
        // A bit for each character that is left to `other`.
        let stops = (within(block, 0xc0, 0xff) & !verbatim(block, second)).to_bitmask();
        if stops == 0 {
            rest = &rest[16..];
            continue;
        }
        let run = stops.trailing_zeros() as usize;
        out.truncate(out.len() - 16 + run);
        rest = &rest[run..];

        let mut stops = stops >> run;
        for character in text[text.len() - rest.len()..].chars() {
            match character {
                _ if stops & 1 == 0 => break,
                // Only this letter's lower case depends on its neighbours.
                'Σ' => {
                    out.truncate(start);
                    return rewrite_lower(&text.to_lowercase(), out, ascii, verbatim, other);
                }
                _ => match simple_lower(character) {
                    Some(lower) => other(lower, out),
                    None => character.to_lowercase().for_each(|lower| other(lower, out)),
                },
            }
            rest = &rest[character.len_utf8()..];
            stops >>= character.len_utf8();
        }
    }
}

/// The end of a text, filled up with a byte that is never copied.
fn padded(rest: &[u8]) -> [u8; 17] {
    let mut window = [0xff; 17];
    window[..rest.len()].copy_from_slice(rest);
    window
}

/// The lower case of the commonest characters, without a search of the Unicode table.
#[inline]
fn simple_lower(character: char) -> Option<char> {
    match character {
        'À'..='Ö' | 'Α'..='Ρ' | 'Τ'..='Ϋ' | 'А'..='Я' => char::from_u32(u32::from(character) + 32),
        // Punctuation and the scripts of Asia and the Middle East have no case.
        '\u{590}'..='\u{109f}' | '\u{2000}'..='\u{2125}' | '\u{2e00}'..='\u{a63f}' | '\u{ac00}'..='\u{ff20}' => {
            Some(character)
        }
        _ => None,
    }
}

/// Marks the common small letters of Latin, Greek and Cyrillic, and most of Hangul.
#[inline]
pub fn small_letters(first: u8x16, second: u8x16) -> u8x16 {
    let starts = |lead: u8, from: u8, to: u8| first.simd_eq(u8x16::splat(lead)) & within(second, from, to);
    let latin = starts(0xc3, 0x9f, 0xb6);
    let greek = starts(0xce, 0xac, 0xbf) | starts(0xcf, 0x80, 0x8e);
    let cyrillic = starts(0xd0, 0xb0, 0xbf) | starts(0xd1, 0x80, 0x9f);
    latin | greek | cyrillic | within(first, 0xeb, 0xec)
}

/// Marks those, and the scripts from Hebrew to Tibetan and from kana to Han, which have neither case nor white space.
#[inline]
pub fn small_or_caseless(first: u8x16, second: u8x16) -> u8x16 {
    let kana = first.simd_eq(u8x16::splat(0xe3)) & within(second, 0x81, 0xbf);
    small_letters(first, second) | within(first, 0xd7, 0xe0) | kana | within(first, 0xe4, 0xe9)
}

#[inline]
pub fn within(block: u8x16, first: u8, last: u8) -> u8x16 {
    (block - u8x16::splat(first)).simd_le(u8x16::splat(last - first))
}
