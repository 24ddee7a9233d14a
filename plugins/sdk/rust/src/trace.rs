//! What the host derives from a row's trace. Ask for the narrowest field that serves: a whole [`Trace`] is large.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The field `trace`, and an item of `session`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Trace {
    /// Its id.
    pub id: String,
    /// `OK`, `ERROR` or `IN_PROGRESS`.
    pub state: String,
    /// When it started, in milliseconds since 1970.
    pub start_ms: i64,
    /// How long it took, if that was recorded.
    pub duration_ms: Option<f64>,
    /// The conversation that it is a turn of.
    pub session: Option<String>,
    /// MLflow's trace metadata.
    pub metadata: Map<String, Value>,
    /// MLflow's trace tags.
    pub tags: Map<String, Value>,
    /// MLflow's assessments.
    pub assessments: Vec<Value>,
    /// The remaining keys of MLflow's trace info.
    pub info: Map<String, Value>,
    /// Its spans.
    pub spans: Vec<Span>,
}

/// One timed step of a [`Trace`].
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Span {
    /// Its id.
    pub id: String,
    /// Its parent's id.
    pub parent: Option<String>,
    /// What the app called it.
    pub name: String,
    /// Such as `TOOL`, `RETRIEVER` or `CHAT_MODEL`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Nanoseconds from the trace's start.
    pub start_ns: i64,
    /// The same for its end, unless it is still open.
    pub end_ns: Option<i64>,
    /// `OK`, `ERROR` or `UNSET`.
    pub status: String,
    /// The error's text, or nothing.
    pub status_message: String,
    /// What it was given, or null.
    pub inputs: Value,
    /// What it returned, or null.
    pub outputs: Value,
    /// Its attributes.
    pub attributes: Map<String, Value>,
    /// What happened during it.
    pub events: Vec<Event>,
    /// Its links to other spans.
    pub links: Vec<Value>,
}

/// A moment within a [`Span`], such as an exception.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Event {
    /// What happened.
    pub name: String,
    /// Nanoseconds from the trace's start.
    pub time_ns: i64,
    /// Its attributes.
    pub attributes: Map<String, Value>,
}

/// An item of `retrievals`: one outermost retriever span.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Retrieval {
    /// The span.
    pub span_id: String,
    /// What was searched for.
    pub query: Option<String>,
    /// What was found, best first.
    pub documents: Vec<Document>,
}

/// One result of a [`Retrieval`].
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Document {
    /// Its text.
    pub text: String,
    /// Its id.
    pub id: Option<String>,
    /// Where it came from.
    pub uri: Option<String>,
    /// What the retriever said about it, or null.
    pub metadata: Value,
}

/// An item of `tool_calls`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    /// The span.
    pub span_id: String,
    /// The tool.
    pub name: String,
    /// What it was given, or null.
    pub arguments: Value,
    /// What it returned, or null.
    pub result: Value,
    /// Why it failed.
    pub error: Option<String>,
}

/// The field `trace_summary`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct TraceSummary {
    /// How long the trace took, if that was recorded.
    pub duration_ms: Option<f64>,
    /// How long it took until a streamed answer began.
    pub first_token_ms: Option<f64>,
    /// `OK`, `ERROR` or `IN_PROGRESS`.
    pub state: String,
    /// The number of spans.
    pub spans: usize,
    /// Its token use, if that was recorded. No token is counted twice.
    pub usage: Option<Usage>,
    /// The spans that failed.
    pub errors: Vec<SpanError>,
}

/// The tokens that model calls took.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Tokens read.
    pub input_tokens: u64,
    /// Tokens written.
    pub output_tokens: u64,
    /// Their sum, as a trace records it.
    pub total_tokens: u64,
    /// Their price, if that was recorded.
    pub cost: Option<f64>,
}

/// A span that failed.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct SpanError {
    /// The span.
    pub span_id: String,
    /// Its name.
    pub name: String,
    /// The error's text.
    pub message: String,
}

/// An item of `turns`: one exchange of a conversation.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Turn {
    /// What the user said.
    pub user: Option<String>,
    /// What the app answered.
    pub assistant: Option<String>,
    /// The tools that it called.
    pub tool_calls: Vec<ToolCall>,
    /// How long it took, if that was recorded.
    pub duration_ms: Option<f64>,
    /// Why the turn failed.
    pub error: Option<String>,
}
