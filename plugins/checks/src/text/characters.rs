//! Single characters: which are white space, and how one is written out.

use wide::u8x16;

pub const SPACES: u8x16 = u8x16::splat(b' ');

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

#[inline]
pub fn push(character: char, out: &mut Vec<u8>) {
    let mut encoded = [0; 4];
    let end = out.len() + character.encode_utf8(&mut encoded).len();
    // A copy of fixed size is one store, where any other is a call.
    out.extend_from_slice(&encoded);
    out.truncate(end);
}
