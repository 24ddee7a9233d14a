use std::ops::Range;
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

    /// Appends the row as one line of JSON, and says where in `out` its tags are.
    ///
    /// The text is that of `Serialize`, which is slower, as it looks for characters to escape in every key.
    pub fn write_line(&self, out: &mut Vec<u8>) -> Range<usize> {
        let Self {
            id,
            inputs,
            outputs,
            expectations,
            tags,
            messages,
            documents,
            tool_calls,
            trace,
            normalised_trace: _,
        } = self;
        let start = out.len();
        write_json(out, b",\"id\":", id.as_ref());
        write_fields(out, b",\"inputs\":", inputs);
        write_json(out, b",\"outputs\":", outputs.as_ref());
        write_fields(out, b",\"expectations\":", expectations);
        let tags = write_fields(out, b",\"tags\":", tags);
        write_json(out, b",\"messages\":", messages.as_ref());
        write_json(out, b",\"documents\":", documents.as_ref());
        write_json(out, b",\"tool_calls\":", tool_calls.as_ref());
        write_json(out, b",\"trace\":", trace.as_ref());
        match out.get_mut(start) {
            Some(first_comma) => *first_comma = b'{',
            None => out.push(b'{'),
        }
        out.extend_from_slice(b"}\n");
        tags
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

#[inline]
fn write_json(out: &mut Vec<u8>, key: &[u8], json: Option<&Json<'_>>) {
    if let Some(json) = json {
        out.extend_from_slice(key);
        out.extend_from_slice(json.get().as_bytes());
    }
}

#[inline]
fn write_fields(out: &mut Vec<u8>, key: &[u8], fields: &Fields<'_>) -> Range<usize> {
    if fields.is_empty() {
        return 0..0;
    }
    out.extend_from_slice(key);
    let start = out.len();
    for (name, json) in fields.iter() {
        out.push(if out.len() == start { b'{' } else { b',' });
        serde_json::to_writer(&mut *out, name).expect("a name has a JSON form");
        write_json(out, b":", Some(json));
    }
    out.push(b'}');
    start..out.len()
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
    fn a_line_is_what_serde_would_write() {
        let parts = [
            r#""id":7"#,
            r#""inputs":{"a\"":1,"b":[]}"#,
            r#""outputs":"é""#,
            r#""tags":{"t":"x"}"#,
            r#""expectations":{"e":null}"#,
            r#""messages":[1]"#,
            r#""documents":[2]"#,
            r#""tool_calls":[3]"#,
            r#""trace":{}"#,
        ];
        for choice in 0..1 << parts.len() {
            let chosen: Vec<_> =
                (0..parts.len()).filter(|part| choice >> part & 1 == 1).map(|part| parts[part]).collect();
            let line = format!("{{{}}}", chosen.join(","));
            let row = Row::parse(&line).unwrap();
            let mut written = b"before".to_vec();
            let tags = row.write_line(&mut written);
            assert_eq!(written, format!("before{}\n", serde_json::to_string(&row).unwrap()).as_bytes());
            assert_eq!(&written[tags], if row.tags.is_empty() { "" } else { r#"{"t":"x"}"# }.as_bytes());
        }
    }

    #[test]
    fn identity_ignores_spelling_but_not_content() {
        let hash = |inputs: &str| Row::parse(&format!(r#"{{"inputs":{inputs}}}"#)).unwrap().inputs_hash();
        let plain = hash(r#"{"a":"é","b":{"x":1,"y":2}}"#);
        assert_eq!(plain, hash(r#"{"b": {"y": 2, "x": 1}, "a": "\u00e9"}"#));
        assert_ne!(plain, hash(r#"{"b":"é","a":{"x":1,"y":2}}"#));
    }
}
