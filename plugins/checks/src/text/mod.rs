//! When two texts are the same, and what their words are, sixteen bytes at a time.
//!
//! Fuel is counted per instruction and WebAssembly has no fast `memcmp`, so byte loops cost twice over.

mod case;
mod characters;
pub mod phrase;
mod rewrite;
pub mod spell;
mod words;

use wide::u8x16;

pub use self::case::folded;
use self::characters::SPACES;
pub use self::characters::is_space;
pub use self::words::Words;

pub fn trim(text: &str) -> &str {
    text.trim_matches(is_space)
}

/// Fills `buffer` with `text` as it is compared: in canonical form, with one plain space for each run of white space.
pub fn comparable(text: &str, case_sensitive: bool, buffer: &mut Vec<u8>) {
    buffer.clear();
    if case_sensitive {
        spell::same_case(text, buffer);
    } else {
        spell::folded_case(text, buffer);
    }
    if has_double_space(buffer) {
        buffer.dedup_by(|later, earlier| *later == b' ' && *earlier == b' ');
    }
}

fn has_double_space(mut text: &[u8]) -> bool {
    while let Some(block) = text.first_chunk() {
        let spaces = u8x16::from_array(*block).simd_eq(SPACES).to_bitmask();
        if spaces & (spaces >> 1) != 0 {
            return true;
        }
        // The blocks overlap, so that no pair is divided.
        text = &text[15..];
    }
    text.array_windows().any(|pair| pair == b"  ")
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
