//! The built-in scorers of what the app did on its way to the answer.
//!
//! They read what the host derives from a trace, never the trace.

mod retrieval;
mod summary;
mod tools;

scorebox_sdk::plugin![
    retrieval::retrieval_recall,
    retrieval::retrieval_precision,
    retrieval::mrr,
    retrieval::ndcg,
    tools::tool_sequence,
    tools::tool_call_correctness,
    summary::latency,
    summary::time_to_first_token,
    summary::token_usage,
    summary::cost,
    summary::no_span_errors,
];
