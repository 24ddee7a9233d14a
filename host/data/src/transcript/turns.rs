//! A conversation as scorers read it.

use std::borrow::Cow;
use std::collections::HashMap;

use scorebox_model::Json;
use scorebox_syntax::reasoning::without_reasoning;

use super::calls::CallRecord;
use super::message::{Message, Role};
use crate::raw;

/// A message of the user's, and all that followed until the next.
pub struct Turn<'m, 'a> {
    /// Absent where the assistant speaks first.
    pub user: Option<&'m Message<'a>>,
    pub after: &'m [Message<'a>],
    /// How many messages of the conversation come before `after`.
    pub history: usize,
}

pub fn cut_into_turns<'m, 'a>(messages: &'m [Message<'a>]) -> Vec<Turn<'m, 'a>> {
    let mut turns = Vec::new();
    let mut start = 0;
    for piece in messages.chunk_by(|_, next| next.role != Role::User) {
        if piece[0].role == Role::User {
            turns.push(Turn { user: Some(&piece[0]), after: &piece[1..], history: start + 1 });
        } else if let Some(first) = piece.iter().position(|message| message.role == Role::Assistant) {
            turns.push(Turn { user: None, after: &piece[first..], history: first });
        }
        start += piece.len();
    }
    turns
}

impl<'m> Turn<'m, '_> {
    /// Each text of the assistant's, with its reasoning.
    fn texts(&self) -> impl DoubleEndedIterator<Item = Cow<'m, str>> {
        let texts = self.after.iter().filter(|message| message.role == Role::Assistant).filter_map(Message::text);
        texts.filter(|text| !text.trim().is_empty())
    }

    /// The last of them. A message with neither text nor calls is the empty reply, which is the app's failure.
    pub fn reply(&self) -> Option<Cow<'m, str>> {
        let is_reply = |message: &Message<'_>| message.role == Role::Assistant && message.tool_calls.is_empty();
        self.texts().next_back().or_else(|| self.after.iter().any(is_reply).then_some(Cow::Borrowed("")))
    }

    /// All that the user saw of the assistant.
    pub fn said(&self) -> Option<String> {
        let texts = self.texts().map(|text| without_reasoning(&text).to_owned()).filter(|text| !text.is_empty());
        texts.reduce(|said, text| said + "\n\n" + &text).or_else(|| self.reply().map(|_| String::new()))
    }

    pub fn documents(&self) -> Vec<&'m Json<'m>> {
        self.user.into_iter().chain(self.after).flat_map(|message| &message.documents).collect()
    }
}

/// The calls among `messages`, in order, each with its result.
pub fn call_records<'m>(messages: &'m [Message<'_>]) -> Vec<CallRecord<'m>> {
    let mut records = Vec::new();
    // Some models use an id again, so a result belongs to the latest call that has its id.
    let mut places = HashMap::new();
    for message in messages {
        for call in &message.tool_calls {
            places.insert(call.id.as_deref(), records.len());
            records.push(call.record());
        }
        let answered = message.tool_call_id.as_deref().and_then(|id| places.remove(&Some(id)));
        let Some(record) = answered.map(|place| &mut records[place]) else { continue };
        let says = |key, value| message.rest.get(key).is_some_and(|found| found.get() == value);
        if says("is_error", "true") || says("status", "\"error\"") {
            record.error = Some(message.text().unwrap_or(Cow::Borrowed("error")));
        } else if let Some(content) = &message.content {
            record.result = content.as_str().and_then(|text| raw::embedded(&text)).or_else(|| Some(content.borrowed()));
        }
    }
    records
}
