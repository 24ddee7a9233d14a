use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Fields, Json};

/// A trace in the one shape that every format is normalised to. Its JSON form is what plugins receive.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trace {
    /// MLflow's `tr-…`, or the trace id in hexadecimal.
    pub id: String,
    /// `OK`, `ERROR` or `IN_PROGRESS`.
    pub state: String,
    /// When it started, in milliseconds since 1970. Span times count from here, as epoch nanoseconds
    /// overflow a JavaScript number.
    pub start_ms: i64,
    /// How long it took, if that was recorded.
    pub duration_ms: Option<f64>,
    /// The conversation that it is a turn of.
    pub session: Option<String>,
    /// MLflow's trace metadata.
    pub metadata: IndexMap<String, String>,
    /// MLflow's trace tags.
    pub tags: IndexMap<String, String>,
    /// MLflow's assessments, each as MLflow writes it.
    #[serde(deserialize_with = "owned_list")]
    pub assessments: Vec<Json<'static>>,
    /// The remaining keys of MLflow's trace info, such as `request_preview` and `trace_location`.
    #[serde(deserialize_with = "owned_fields")]
    pub info: Fields<'static>,
    /// The spans, in stored order.
    pub spans: Vec<Span>,
}

impl Trace {
    /// The first span without a parent.
    pub fn root(&self) -> Option<&Span> {
        self.spans.iter().find(|span| span.parent.is_none())
    }
}

/// One timed step of a [`Trace`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Span {
    /// The span id in hexadecimal.
    pub id: String,
    /// The parent's id.
    pub parent: Option<String>,
    /// What the app called it.
    pub name: String,
    /// MLflow's span type, such as `TOOL`, `RETRIEVER` or `CHAT_MODEL`.
    #[serde(rename = "type")]
    pub kind: String,
    /// OpenTelemetry's kind, such as `SPAN_KIND_CLIENT`. Nothing stands for `SPAN_KIND_INTERNAL`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub otel_kind: Option<String>,
    /// Nanoseconds from the trace's `start_ms`.
    pub start_ns: i64,
    /// The same for its end, unless it is still open.
    pub end_ns: Option<i64>,
    /// How it ended.
    pub status: Status,
    /// The error's text, or nothing.
    pub status_message: String,
    /// What it was given.
    #[serde(deserialize_with = "owned_value")]
    pub inputs: Option<Json<'static>>,
    /// What it returned.
    #[serde(deserialize_with = "owned_value")]
    pub outputs: Option<Json<'static>>,
    /// Its decoded attributes, less MLflow's three for the type, inputs and outputs.
    #[serde(deserialize_with = "owned_fields")]
    pub attributes: Fields<'static>,
    /// What happened during it.
    pub events: Vec<Event>,
    /// Its links to other spans, as they came.
    #[serde(deserialize_with = "owned_list")]
    pub links: Vec<Json<'static>>,
}

/// How a [`Span`] ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Status {
    /// It did not say.
    #[default]
    Unset,
    /// It succeeded.
    Ok,
    /// It failed.
    Error,
}

/// A moment within a [`Span`], such as an exception.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Event {
    /// What happened.
    pub name: String,
    /// Nanoseconds from the trace's `start_ms`.
    pub time_ns: i64,
    /// Its attributes.
    #[serde(deserialize_with = "owned_fields")]
    pub attributes: Fields<'static>,
}

// `Json` and `Fields` borrow from the text that they are read from, and a trace outlives it.

fn owned_value<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Json<'static>>, D::Error> {
    Ok(Option::<Json>::deserialize(deserializer)?.map(Json::into_owned))
}

fn owned_list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Json<'static>>, D::Error> {
    Ok(Vec::<Json>::deserialize(deserializer)?.into_iter().map(Json::into_owned).collect())
}

fn owned_fields<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Fields<'static>, D::Error> {
    Fields::deserialize(deserializer).map(Fields::into_owned)
}
