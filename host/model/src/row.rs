use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::fields::{Fields, content_hash};
use crate::{Json, Trace};

/// One case of a dataset. Its JSON form is the one that run folders store.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Row<'a> {
    /// What identifies the row across runs.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub id: Option<Json<'a>>,
    /// What the app was asked.
    #[serde(borrow, skip_serializing_if = "Fields::is_empty")]
    pub inputs: Fields<'a>,
    /// What the app answered.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub outputs: Option<Json<'a>>,
    /// The ground truth.
    #[serde(borrow, skip_serializing_if = "Fields::is_empty")]
    pub expectations: Fields<'a>,
    /// Labels to slice by.
    #[serde(borrow, skip_serializing_if = "Fields::is_empty")]
    pub tags: Fields<'a>,
    /// A whole conversation: a list of messages in OpenAI's chat form.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub messages: Option<Json<'a>>,
    /// A list of what the app retrieved, where no trace records that.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub documents: Option<Json<'a>>,
    /// A list of the tools that the app called, where no trace records that.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub tool_calls: Option<Json<'a>>,
    /// The trace, in the format that it came in.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Json<'a>>,
    /// `trace` in our shape, or why it has none, kept by whoever needs it first.
    #[serde(skip)]
    pub normalised_trace: OnceLock<Result<Box<Trace>, String>>,
}

impl<'a> Row<'a> {
    /// Reads a row as [`Row::write_line`] wrote it.
    pub fn parse(line: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(line)
    }

    /// Appends the row as one line of JSON.
    pub fn write_line(&self, out: &mut Vec<u8>) {
        serde_json::to_writer(&mut *out, self).expect("a row has a JSON form");
        out.push(b'\n');
    }

    /// Ends the borrow.
    pub fn into_owned(self) -> Row<'static> {
        Row {
            id: self.id.map(Json::into_owned),
            inputs: self.inputs.into_owned(),
            outputs: self.outputs.map(Json::into_owned),
            expectations: self.expectations.into_owned(),
            tags: self.tags.into_owned(),
            messages: self.messages.map(Json::into_owned),
            documents: self.documents.map(Json::into_owned),
            tool_calls: self.tool_calls.map(Json::into_owned),
            trace: self.trace.map(Json::into_owned),
            normalised_trace: self.normalised_trace,
        }
    }

    /// Those of `messages`, `documents` and `tool_calls` that the row has, by name.
    pub fn recordings(&self) -> impl Iterator<Item = (&'static str, &Json<'a>)> {
        let parts = [("messages", &self.messages), ("documents", &self.documents), ("tool_calls", &self.tool_calls)];
        parts.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?)))
    }

    /// A hash of the id. The id `7` of a JSON file and the id `"7"` of a CSV file hash alike.
    pub fn id_hash(&self) -> Option<u64> {
        self.id.as_ref().map(content_hash)
    }

    /// A hash of the inputs that ignores key order, spacing and the way that strings are escaped.
    ///
    /// A conversation without inputs is known by what its user says, so that it pairs with another app's.
    pub fn inputs_hash(&self) -> u64 {
        match &self.messages {
            Some(messages) if self.inputs.is_empty() => hash_of_user(messages),
            _ => self.inputs.content_hash(),
        }
    }
}

fn hash_of_user(messages: &Json<'_>) -> u64 {
    #[derive(Deserialize)]
    struct Message<'a> {
        role: &'a str,
        #[serde(borrow)]
        content: Option<Json<'a>>,
    }
    let messages: Vec<Message<'_>> = messages.to().unwrap_or_default();
    let said = messages.into_iter().filter(|message| message.role == "user").filter_map(|message| message.content);
    said.fold(0, |hash, content| xxh3_64_with_seed(&content_hash(&content).to_le_bytes(), hash))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_row_reads_back_digit_for_digit() {
        let line = r#"{"id":7,"inputs":{"n":1.0,"big":123456789012345678901234567890},"outputs":"é"}"#;
        let mut written = Vec::new();
        Row::parse(line).unwrap().write_line(&mut written);
        assert_eq!(String::from_utf8(written).unwrap(), format!("{line}\n"));
    }

    #[test]
    fn identity_ignores_spelling_but_not_content() {
        let hash = |inputs: &str| Row::parse(&format!(r#"{{"inputs":{inputs}}}"#)).unwrap().inputs_hash();
        let plain = hash(r#"{"a":"é","b":{"x":1,"y":2}}"#);
        assert_eq!(plain, hash(r#"{"b": {"y": 2, "x": 1}, "a": "\u00e9"}"#));
        assert_ne!(plain, hash(r#"{"b":"é","a":{"x":1,"y":2}}"#));
    }
}
