//! The built-in scorers that ask a model, and the simulated user.
//!
//! Each is a file in `prompts/`, which a `Rubric` reads: what it is shown of a row, how often it is asked, what it
//! gives, and its task. `judge` makes a rubric from the user's instructions. All go through `verdict::ask`.

mod browse;
mod config;
mod custom;
mod images;
mod material;
mod reply;
mod rubric;
mod schema;
mod scoring;
mod shelf;
mod similarity;
#[cfg(test)]
mod tests;
mod user;
mod verdict;

use config::{Guidelines, Plain, Preference, ToolCalls};

macro_rules! judges {
    ($($name:ident: $config:ty),+ $(,)?) => {
        $(
            #[allow(non_camel_case_types, reason = "`plugin!` lists entries under the names of their types")]
            struct $name;

            impl scorebox_sdk::Export for $name {
                fn entry() -> scorebox_sdk::Entry {
                    config::entry::<$config>(stringify!($name), include_str!(concat!("../prompts/", stringify!($name), ".txt")))
                }
            }
        )+

        scorebox_sdk::plugin![$($name),+, custom::judge, similarity::semantic_similarity, user::simulated_user];
    };
}

judges! {
    correctness: Plain,
    factuality: Plain,
    equivalence: Plain,
    relevance_to_query: Plain,
    completeness: Plain,
    summarization: Plain,
    fluency: Plain,
    safety: Plain,
    guidelines: Guidelines,
    expectations_guidelines: Plain,
    retrieval_groundedness: Plain,
    retrieval_sufficiency: Plain,
    retrieval_relevance: Plain,
    faithfulness: Plain,
    context_precision: Plain,
    context_recall: Plain,
    tool_call_correctness: ToolCalls,
    tool_call_efficiency: Plain,
    user_frustration: Plain,
    conversation_completeness: Plain,
    conversational_safety: Plain,
    conversational_role_adherence: Plain,
    conversational_tool_call_efficiency: Plain,
    conversational_guidelines: Guidelines,
    knowledge_retention: Plain,
    preference: Preference,
}
