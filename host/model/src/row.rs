use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::sync::OnceLock;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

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
            trace: self.trace.map(Json::into_owned),
            normalised_trace: self.normalised_trace,
        }
    }

    /// A hash of the id. The id `7` of a JSON file and the id `"7"` of a CSV file hash alike.
    pub fn id_hash(&self) -> Option<u64> {
        self.id.as_ref().map(content_hash)
    }

    /// A hash of the inputs that ignores key order, spacing and the way that strings are escaped.
    pub fn inputs_hash(&self) -> u64 {
        self.inputs.content_hash()
    }
}

fn content_hash(value: &Json<'_>) -> u64 {
    if value.get().starts_with(['{', '['])
        && let Ok(mut parsed) = value.to::<serde_json::Value>()
    {
        parsed.sort_all_objects();
        return xxh3_64(parsed.to_string().as_bytes());
    }
    xxh3_64(value.to_text().as_bytes())
}

/// A JSON object with unparsed values, in its original order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields<'a>(pub Vec<(Cow<'a, str>, Json<'a>)>);

impl<'a> Fields<'a> {
    /// The value under `name`. Of a repeated key the last one counts, as in Python and JavaScript.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&Json<'a>> {
        self.0.iter().rfind(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// Adds a field, or replaces the one of that name.
    pub fn set(&mut self, name: impl Into<Cow<'a, str>>, value: Json<'a>) {
        let name = name.into();
        match self.0.iter_mut().rfind(|(key, _)| *key == name) {
            Some((_, slot)) => *slot = value,
            None => self.0.push((name, value)),
        }
    }

    /// The fields in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Json<'a>)> {
        self.0.iter().map(|(name, value)| (name.as_ref(), value))
    }

    /// A hash that ignores key order, spacing and the way that strings are escaped.
    #[inline]
    pub fn content_hash(&self) -> u64 {
        let field_hash = |(name, value): (&str, &Json<'_>)| xxh3_64_with_seed(name.as_bytes(), content_hash(value));
        self.iter().map(field_hash).fold(0, u64::wrapping_add)
    }

    /// Whether there are no fields.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Ends the borrow.
    pub fn into_owned(self) -> Fields<'static> {
        Fields(self.0.into_iter().map(|(name, value)| (name.into_owned().into(), value.into_owned())).collect())
    }
}

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Fields<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        /// A bare `Cow` never borrows.
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        struct FieldsVisitor<'a>(PhantomData<Fields<'a>>);

        impl<'de: 'a, 'a> Visitor<'de> for FieldsVisitor<'a> {
            type Value = Fields<'a>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Fields<'a>, M::Error> {
                let mut fields = Vec::new();
                while let Some((Key(name), value)) = map.next_entry()? {
                    fields.push((name, value));
                }
                Ok(Fields(fields))
            }
        }

        deserializer.deserialize_map(FieldsVisitor(PhantomData))
    }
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
