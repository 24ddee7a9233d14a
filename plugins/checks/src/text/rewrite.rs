//! Copies text in canonical form with its case folded, a vector at a time. Only the characters that may change are decoded.

use std::cell::OnceCell;

use common::is_stable;
use wide::u8x16;

use super::case::{folded, simple_fold};
use super::characters::SPACES;

/// Appends what [`folded`] makes of `text`.
///
/// `ascii` maps its ASCII bytes further. Of the other characters, `verbatim` is given the first and second bytes and
/// marks those to copy; the rest are written by `other`.
#[inline]
pub fn rewrite_folded(
    text: &str,
    out: &mut Vec<u8>,
    ascii: impl Fn(u8x16) -> u8x16,
    verbatim: impl Fn(u8x16, u8x16) -> u8x16,
    other: impl Fn(char, &mut Vec<u8>),
) {
    let lower_ascii = |block| ascii(block | (within(block, b'A', b'Z') & SPACES));
    let start = out.len();
    let refolded = OnceCell::new();
    let mut text = text;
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
            if stops & 1 == 0 {
                break;
            }
            let alone = match refolded.get() {
                Some(_) => Some(character),
                None if is_stable(character) => simple_fold(character),
                None => None,
            };
            let Some(alone) = alone else {
                // This character depends on its neighbours, so start again from the folded text.
                out.truncate(start);
                text = refolded.get_or_init(|| folded(text));
                rest = text.as_bytes();
                break;
            };
            other(alone, out);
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

/// Marks the common small letters of Latin, Greek and Cyrillic, and most of Hangul. None of them is `ß` or `ς`.
#[inline]
pub fn small_letters(first: u8x16, second: u8x16) -> u8x16 {
    let starts = |lead: u8, from: u8, to: u8| first.simd_eq(u8x16::splat(lead)) & within(second, from, to);
    let latin = starts(0xc3, 0xa0, 0xb6);
    let greek = starts(0xce, 0xac, 0xbf) | starts(0xcf, 0x80, 0x81) | starts(0xcf, 0x83, 0x8e);
    let cyrillic = starts(0xd0, 0xb0, 0xbf) | starts(0xd1, 0x80, 0x9f);
    latin | greek | cyrillic | within(first, 0xeb, 0xec)
}

/// Marks those, most kana, Han and emoji, which have no case, no white space and no second spelling.
#[inline]
pub fn small_or_caseless(first: u8x16, second: u8x16) -> u8x16 {
    // The block that is left out has the combining voice marks.
    let kana = first.simd_eq(u8x16::splat(0xe3)) & (second.simd_eq(u8x16::splat(0x81)) | within(second, 0x83, 0xbf));
    let emoji = first.simd_eq(u8x16::splat(0xf0)) & second.simd_eq(u8x16::splat(0x9f));
    small_letters(first, second) | kana | within(first, 0xe4, 0xe9) | emoji
}

#[inline]
pub fn within(block: u8x16, first: u8, last: u8) -> u8x16 {
    (block - u8x16::splat(first)).simd_le(u8x16::splat(last - first))
}
