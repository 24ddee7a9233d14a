//! The nouns of scorebox, free of I/O.
//!
//! A [`Row`] of a dataset, perhaps with a [`Trace`], becomes the [`Arguments`] of a scorer, which answers
//! with [`Feedback`] or a [`Failure`]. A plugin tells about itself in a [`Description`] and a [`Plan`];
//! a [`Step`] is one of its entries as a run uses it.

mod access;
mod aggregate;
mod arguments;
pub mod conversation;
mod environment;
mod failure;
mod feedback;
mod fields;
mod json;
mod limits;
mod mlflow_address;
mod need;
mod played;
mod plugin;
mod row;
pub mod secret;
mod settings;
mod step;
pub mod text;
mod threshold;
mod tool_request;
mod trace;
mod usage;

pub use access::{Access, Grant, SecretHeader};
pub use aggregate::{Aggregation, mean};
pub use arguments::{Arguments, Field, Value};
pub use environment::{Environment, MixedSources, Variable};
pub use failure::{Failure, code};
pub use feedback::{EncodedExtra, Extra, Feedback, Outcome, Source};
pub use fields::Fields;
pub use json::Json;
pub use limits::Limits;
pub use mlflow_address::MlflowAddress;
pub use need::{DerivedField, Need, RowField, UnknownField};
pub use played::Played;
pub use plugin::{
    BuiltinUse, Capabilities, CodeLanguage, Description, Direction, Entry, Factory, FeedbackPlan, Kind, Plan, Scope,
};
pub use row::Row;
pub use secret::{Redactor, Secret};
pub use settings::{MAX_REPEAT, MaxErrors, NO_FAILED_ROWS, Price, PromptVersion, RowChoice, RunSettings, Shard};
pub use step::{Isolation, OnError, Runtime, Step};
pub use threshold::{Comparator, Threshold};
pub use tool_request::{ToolRequest, assistant_message};
pub use trace::{Event, Span, Status, Trace};
pub use usage::{Spending, Usage};

/// A JSON object with its keys in their original order.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// The SHA-256 of `bytes` in hexadecimal, which is how plugins are identified.
pub fn digest(bytes: &[u8]) -> String {
    use sha2::Digest;
    hex::encode(sha2::Sha256::digest(bytes))
}
