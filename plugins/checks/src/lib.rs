//! The built-in scorers that need no model, written on the public SDK like any other plugin.

mod matching;
mod numeric;
mod overlap;
mod reference;
mod text;

scorebox_sdk::plugin![
    matching::exact_match,
    matching::contains,
    matching::non_empty,
    numeric::numeric_match,
    overlap::token_overlap,
];
