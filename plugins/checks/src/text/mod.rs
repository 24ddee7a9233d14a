//! Text handling that agrees with Python's `lower()`, `strip()` and `split()`, sixteen bytes at a time.
//!
//! Fuel is counted per instruction and WebAssembly has no fast `memcmp`, so byte loops cost twice over.

mod rewrite;
pub mod spell;
mod words;

use wide::u8x16;

use self::rewrite::{rewrite_lower, small_or_caseless};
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
    rewrite_lower(text, out, |block| block, small_or_caseless, push);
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
