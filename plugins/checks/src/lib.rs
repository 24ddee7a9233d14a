//! The built-in scorers that need no model, written on the public SDK like any other plugin.
//!
//! A run compiles only the plugins that it uses. So the scorers that bring much code of their own are apart, in
//! `checks-code`, `checks-regex`, `checks-schema` and `checks-traces`.

mod bleu;
mod choice;
mod chrf;
mod facts;
mod json;
mod length;
mod matching;
mod numeric;
mod sequence;
mod similarity;
mod text;

scorebox_sdk::plugin![
    matching::exact_match,
    matching::contains,
    facts::contains_facts,
    numeric::numeric_match,
    choice::choice_match,
    length::non_empty,
    length::response_length,
    similarity::token_overlap,
    similarity::token_f1,
    similarity::edit_similarity,
    similarity::rouge,
    bleu::bleu,
    chrf::chrf,
    json::valid_json,
    json::json_match,
];
