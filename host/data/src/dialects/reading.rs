//! What a tool's table says about one column.

use crate::columns::{Part, Target};

/// How a column's values are read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Plain,
    /// Text is the question, a list of messages is `inputs.messages`, and an object is all the inputs.
    Question,
    /// The same, but a list of messages is the whole conversation, with the app's replies.
    Dialogue,
    /// A question, whose answer may be a list of messages.
    AgentQuery,
    /// A system message to put before the conversation.
    System,
    /// One value, or a list, which a cell may spell.
    Alternatives,
    /// A list, which text spells with `|` between the items.
    Piped,
    /// Tool calls that are expected.
    Calls,
    /// One of promptfoo's assertions, or a list of them.
    Assertions,
    /// A value that the row's trace has too, and that a sheet holds only as Python's `repr`.
    AlsoInTrace,
    /// It has another meaning than its name suggests, and none for us.
    Unused,
}

/// One thing that a column gives.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// Where in the cell it is.
    pub path: &'static str,
    pub target: Target,
    pub form: Form,
    /// Its place in the tables. Of rivals the lowest wins, and it is read first.
    pub rank: usize,
}

impl Reading {
    /// Whether it is in no table, and is read because every column of such a file is.
    pub fn is_variable(&self) -> bool {
        self.rank == usize::MAX
    }

    /// The parts that it may fill apart from its target, depending on its values.
    pub fn other_parts(&self) -> &'static [Part] {
        match self.form {
            Form::Question => &[Part::Inputs],
            Form::Dialogue | Form::AgentQuery => &[Part::Inputs, Part::Messages],
            Form::Assertions => &[Part::Expectations, Part::Tags],
            _ => &[],
        }
    }
}
