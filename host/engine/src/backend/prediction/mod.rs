//! From what an adapter's code returned to a prediction with its trace.

mod chunk;
mod cost;
mod events;
mod spans;
mod stream;
mod traced;

pub use spans::{new_span_id, new_trace_id};
pub use traced::{AppReply, Asked, Timed, traced};
