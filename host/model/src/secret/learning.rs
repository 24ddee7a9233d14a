//! Teaching the process's redactor.

use std::ops::Range;

use super::value::{REDACTED, Secret};
use super::{Context, Redactor, find_credentials};

/// Learns what is plainly a key in `text`, such as the signature of an address.
pub fn learn_keys_in(text: &str) {
    // The arguments of a SPEC are no part of the address before them.
    for part in text.split('(') {
        learn_ranges(part, &find_credentials(part, Context::Prose));
    }
}

/// Learns the parts of `text` at `keys`.
pub fn learn_ranges(text: &str, keys: &[Range<usize>]) {
    for key in keys.iter().map(|key| &text[key.clone()]).filter(|key| !key.contains(REDACTED)) {
        Redactor::global().learn(&Secret::new(key));
    }
}
