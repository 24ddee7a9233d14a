//! The built-in scorers that need no model, written on the public SDK like any other plugin.
//!
//! A run compiles only the plugins that it uses. So the scorers that bring a large engine with them are apart, in
//! `checks-regex` and `checks-schema`.

mod bleu;
mod chrf;
mod facts;
mod json;
mod length;
mod matching;
mod numeric;
mod reference;
mod sequence;
mod similarity;
mod text;
mod traces;

scorebox_sdk::plugin![
    matching::exact_match,
    matching::contains,
    facts::contains_facts,
    numeric::numeric_match,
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
    traces::retrieval::retrieval_recall,
    traces::retrieval::retrieval_precision,
    traces::retrieval::mrr,
    traces::retrieval::ndcg,
    traces::tools::tool_sequence,
    traces::tools::tool_call_correctness,
    traces::summary::latency,
    traces::summary::token_usage,
    traces::summary::no_span_errors,
];
