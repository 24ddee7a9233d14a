//! Text handling that agrees with Python's `lower()`, `strip()` and `split()`, sixteen bytes at a time.
//!
//! Fuel is counted per instruction and WebAssembly has no fast `memcmp`, so byte loops cost twice over.

pub mod spell;
mod words;

use wide::u8x16;

pub use self::words::Words;

const SPACES: u8x16 = u8x16::splat(b' ');

/// Python's `isspace`, which adds four control characters to Unicode's white space.
#[inline]
pub fn is_space(character: char) -> bool {
    // Spaces fall unpredictably, so the test of ASCII has no branch.
    let code = u32::from(character);
    if character.is_ascii() {
        (code.wrapping_sub(0x09) < 5) | (code.wrapping_sub(0x1c) < 5)
    } else {
        character.is_whitespace()
    }
}

pub fn trim(text: &str) -> &str {
    text.trim_matches(is_space)
}

/// The start of a long text, for a rationale.
pub fn excerpt(text: &str) -> String {
    const CHARACTERS: usize = 200;
    text.char_indices().nth(CHARACTERS).map_or_else(|| text.to_owned(), |(end, _)| [&text[..end], "…"].concat())
}

/// Appends `text` in lower case.
pub fn lower(text: &str, out: &mut Vec<u8>) {
    rewrite_lower(text, out, |block| block, push);
}

pub fn same_bytes(left: &[u8], right: &[u8]) -> bool {
    let ((left_blocks, left_rest), (right_blocks, right_rest)) = (left.as_chunks(), right.as_chunks());
    left.len() == right.len()
        && left_blocks
            .iter()
            .zip(right_blocks)
            .all(|(left, right)| u8x16::from_array(*left) == u8x16::from_array(*right))
        && left_rest == right_rest
}

#[inline]
fn push(character: char, out: &mut Vec<u8>) {
    let mut encoded = [0; 4];
    let end = out.len() + character.encode_utf8(&mut encoded).len();
    // A copy of fixed size is one store, where any other is a call.
    out.extend_from_slice(&encoded);
    out.truncate(end);
}

#[inline]
fn within(block: u8x16, first: u8, last: u8) -> u8x16 {
    (block - u8x16::splat(first)).simd_le(u8x16::splat(last - first))
}

/// Appends `text`, with its ASCII bytes mapped by `ascii` and its other characters written by `other`.
#[inline]
fn rewrite(text: &str, out: &mut Vec<u8>, ascii: impl Fn(u8x16) -> u8x16, mut other: impl FnMut(char, &mut Vec<u8>)) {
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        while let Some((block, later)) = rest.split_first_chunk()
            && u8x16::from_array(*block).to_bitmask() == 0
        {
            out.extend_from_slice(&ascii(u8x16::from_array(*block)).to_array());
            rest = later;
        }
        // The padding is not ASCII, so it ends the run of ASCII as a wider character would.
        let block = u8x16::from_array(rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0xff; 16];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        }));
        let run = block.to_bitmask().trailing_zeros() as usize;
        let end = out.len() + run;
        out.extend_from_slice(&ascii(block).to_array());
        out.truncate(end);
        rest = &rest[run..];

        for character in text[text.len() - rest.len()..].chars().take_while(|character| !character.is_ascii()) {
            other(character, out);
            rest = &rest[character.len_utf8()..];
        }
    }
}

/// [`rewrite`] of the text in lower case.
#[inline]
fn rewrite_lower(text: &str, out: &mut Vec<u8>, ascii: impl Fn(u8x16) -> u8x16, other: impl Fn(char, &mut Vec<u8>)) {
    let start = out.len();
    let mut has_sigma = false;
    let lower_ascii = |block| ascii(block | (within(block, b'A', b'Z') & SPACES));
    rewrite(text, out, lower_ascii, |character, out| match character {
        // The scripts of Asia and the Middle East, and punctuation, have no case to look up.
        '\u{590}'..='\u{109f}' | '\u{2000}'..='\u{2125}' | '\u{2e00}'..='\u{a63f}' | '\u{ac00}'..='\u{ff20}' => {
            other(character, out);
        }
        'Σ' => has_sigma = true,
        _ => character.to_lowercase().for_each(|lower| other(lower, out)),
    });
    // Only this letter's lower case depends on its neighbours.
    if has_sigma {
        out.truncate(start);
        rewrite_lower(&text.to_lowercase(), out, ascii, other);
    }
}
