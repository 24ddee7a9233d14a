//! A conversation within one row: every tool's way to write one, brought into OpenAI's, and cut into turns.

mod calls;
mod content;
mod message;
mod plain;
mod read;
mod turns;

pub use calls::{Call, read_calls};
pub use content::{content_text, message_text};
pub use message::{Message, Role};
pub use plain::is_plain;
pub use read::{is_conversation, read_messages};
pub use turns::{Turn, call_records, cut_into_turns};
