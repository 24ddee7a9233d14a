//! `docs/reference/datasets.md` lists the same names.

use super::reading::Form::{
    self, AgentQuery, AlsoInTrace, Alternatives, Assertions, Calls, Dialogue, Piped, Plain, Question, System, Unused,
};

pub(super) struct Dialect {
    pub name: &'static str,
    /// Sets of columns, any of which gives the tool away.
    pub marks: &'static [&'static [&'static str]],
    /// A column, perhaps with a path after a space; its place in a row; and how it is read.
    pub columns: &'static [(&'static str, &'static str, Form)],
    /// Whether every other column is an input.
    pub has_variables: bool,
}

const QUESTION: &str = "inputs.question";
const REFERENCE: &str = "expectations.expected_response";
const AVAILABLE_TOOLS: &str = "expectations.available_tools";
const EXPECTED_CALLS: &str = "expectations.expected_tool_calls";

pub(super) static DIALECTS: [Dialect; 13] = [
    Dialect {
        name: "RAGAS",
        marks: &[&["user_input"], &["retrieved_contexts"]],
        columns: &[
            ("user_input", QUESTION, Dialogue),
            ("retrieved_contexts", "documents", Plain),
            ("reference", REFERENCE, Plain),
            ("reference_contexts", "expectations.expected_retrieved_context", Plain),
            ("reference_tool_calls", EXPECTED_CALLS, Calls),
        ],
        has_variables: false,
    },
    Dialect {
        name: "RAGAS 0.1",
        marks: &[&["question", "contexts"]],
        columns: &[
            ("contexts", "documents", Plain),
            ("answer", "outputs", Plain),
            ("ground_truths", REFERENCE, Alternatives),
        ],
        has_variables: false,
    },
    Dialect {
        name: "DeepEval",
        marks: &[&["actual_output"], &["expected_output"], &["retrieval_context"], &["turns", "expected_outcome"]],
        columns: &[
            ("input", QUESTION, Question),
            ("actual_output", "outputs", Plain),
            ("expected_output", REFERENCE, Plain),
            ("retrieval_context", "documents", Piped),
            ("context", "expectations.context", Piped),
            ("tools_called", "tool_calls", Plain),
            ("expected_tools", EXPECTED_CALLS, Calls),
            ("expected_outcome", "expectations.expected_outcome", Plain),
        ],
        has_variables: false,
    },
    Dialect {
        name: "DeepEval's conversations",
        marks: &[&["scenario", "expected_outcome"], &["scenario", "user_description"]],
        columns: &[
            ("scenario", "inputs.goal", Plain),
            ("user_description", "inputs.persona", Plain),
            ("expected_outcome", "expectations.expected_outcome", Plain),
        ],
        has_variables: false,
    },
    Dialect {
        name: "Azure AI",
        marks: &[&["query"]],
        columns: &[("query", QUESTION, AgentQuery), ("context", "documents", Plain)],
        has_variables: false,
    },
    Dialect {
        name: "OpenAI evals",
        marks: &[&["input", "ideal"], &["input", "completion"]],
        columns: &[("input", QUESTION, Question), ("ideal", REFERENCE, Alternatives), ("completion", "outputs", Plain)],
        has_variables: false,
    },
    Dialect {
        name: "promptfoo",
        marks: &[&["__expected*"]],
        columns: &[
            ("__expected*", "expectations", Assertions),
            ("__providerOutput", "outputs", Plain),
            ("__description", "tags.description", Plain),
        ],
        has_variables: true,
    },
    Dialect {
        name: "promptfoo",
        marks: &[&["vars"]],
        columns: &[
            ("vars", "inputs", Plain),
            ("assert", "expectations", Assertions),
            ("providerOutput", "outputs", Plain),
            ("description", "tags.description", Plain),
        ],
        has_variables: false,
    },
    Dialect {
        name: "promptfoo's results",
        marks: &[&["vars", "success", "score"]],
        columns: &[
            ("response output", "outputs", Plain),
            ("testCase assert", "expectations", Assertions),
            ("prompt raw", "inputs.rendered_prompt", Plain),
            ("provider id", "tags.provider", Plain),
            ("prompt label", "tags.prompt", Plain),
            // It is new in every run, so no two runs would pair.
            ("id", "id", Unused),
        ],
        has_variables: false,
    },
    Dialect {
        name: "ShareGPT",
        marks: &[&["conversations"]],
        columns: &[("conversations", "messages", Plain), ("system", "messages", System)],
        has_variables: false,
    },
    Dialect {
        name: "chat transcripts",
        marks: &[&["conversation"], &["conversation.messages"], &["turns"]],
        columns: &[
            ("conversation", "messages", Plain),
            ("conversation.messages", "messages", Plain),
            ("turns", "messages", Plain),
        ],
        has_variables: false,
    },
    Dialect {
        name: "chat transcripts",
        marks: &[&["messages", "tools"], &["conversations", "tools"], &["query", "tool_definitions"]],
        columns: &[("tools", AVAILABLE_TOOLS, Alternatives), ("tool_definitions", AVAILABLE_TOOLS, Alternatives)],
        has_variables: false,
    },
    Dialect {
        name: "MLflow's `search_traces`",
        marks: &[&["trace", "trace_id", "request", "response"]],
        columns: &[("response", "outputs", AlsoInTrace)],
        has_variables: false,
    },
];
