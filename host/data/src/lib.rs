//! Dataset files and trace formats in, rows and scorers' arguments out.
//!
//! [`open`] gives a [`Reader`], which cuts a dataset into [`Batch`]es and does little else, and a [`Mapper`], with
//! which any number of threads turn those into rows. A [`View`] of a row, or a [`SessionView`] of a conversation,
//! gives each scorer the fields that its [`Selector`] names, and derives each of them once. [`parse_trace`] brings
//! every trace format into one shape, and [`export`] writes tables that [`open`] reads back.

mod arrow_slice;
mod batch;
mod choose;
mod columns;
mod condition;
mod dialects;
mod error;
pub mod export;
mod formats;
mod formula_guard;
mod given;
mod literal;
mod mapper;
mod origin;
mod raw;
mod reader;
mod record;
mod trace;
mod transcript;
mod view;

pub use batch::Batch;
pub use condition::Condition;
pub use error::Error;
pub use given::Mappers;
pub use mapper::{Conversations, Mapper, complete_from_trace};
pub use origin::Origin;
pub use raw::readable;
pub use reader::{Options, Reader, open};
pub use trace::first_token::FIRST_TOKEN_KEY;
pub use trace::{TraceUsage, parse_trace, span_usage, trace_of, trace_usage};
pub use transcript::{Call, Message, Role, read_messages};
pub use view::{
    ConversationId, OwnedArguments, SESSION_TAG, Selector, SessionView, View, answer_text, chat_input, conversation_of,
    session_of, with_exchange,
};

/// The most bytes in one row, or in one JSON or YAML document that is not a list of rows.
pub const MAX_ROW_BYTES: usize = 64 << 20;
/// The most levels of lists and objects in one value of a row.
pub const MAX_DEPTH: usize = 100;
/// The most columns in one row.
pub const MAX_COLUMNS: usize = 2_000;
