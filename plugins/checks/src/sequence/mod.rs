//! Comparisons of two sequences. Each keeps its buffers from row to row, and needs memory only in proportion to them.

mod edit_distance;
mod grams;
mod subsequence;

pub use self::edit_distance::EditDistance;
pub use self::grams::Grams;
pub use self::subsequence::Subsequence;
