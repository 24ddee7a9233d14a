//! JSON as it is compared: numbers keep every digit, and texts are in canonical form.

use std::collections::BTreeMap;
use std::fmt;

use scorebox_sdk::json;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::{Decimal, canonical};

/// As serde_json's own limit, so that no input overflows the stack.
const MAX_DEPTH: usize = 128;

/// A JSON value. `serde_json::Value` would round a long integer to a float.
#[derive(Clone)]
pub enum Json {
    /// `null`.
    Null,
    /// `true` or `false`.
    Boolean(bool),
    /// As it was written.
    Number(String),
    /// In canonical form.
    Text(String),
    /// In its order.
    List(Vec<Json>),
    /// With its keys in canonical form.
    Object(BTreeMap<String, Json>),
}

impl Json {
    /// Reads one value and nothing else.
    pub fn parse(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    /// A string with this content.
    pub fn text(text: &str) -> Self {
        Self::Text(canonical(text).into_owned())
    }

    fn from_raw(raw: &RawValue, depth: usize) -> serde_json::Result<Self> {
        if depth > MAX_DEPTH {
            return Err(Error::custom(format!("it nests more than {MAX_DEPTH} levels deep")));
        }
        let json = raw.get();
        Ok(match json.as_bytes()[0] {
            b'n' => Self::Null,
            b't' | b'f' => Self::Boolean(json == "true"),
            b'"' => Self::text(&serde_json::from_str::<String>(json)?),
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(json)?;
                Self::List(items.into_iter().map(|item| Self::from_raw(item, depth + 1)).collect::<Result<_, _>>()?)
            }
            b'{' => {
                let mut members = BTreeMap::new();
                for (key, value) in serde_json::from_str::<BTreeMap<String, &RawValue>>(json)? {
                    members.insert(canonical(&key).into_owned(), Self::from_raw(value, depth + 1)?);
                }
                Self::Object(members)
            }
            _ => Self::Number(json.to_owned()),
        })
    }

    /// The member of an object, unless it is null.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Self::Object(members) = self else { return None };
        members.get(key).filter(|member| !matches!(member, Self::Null))
    }

    /// The items of a list. Any other value is the only item.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            only => std::slice::from_ref(only),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_raw(<&RawValue>::deserialize(deserializer)?, 0).map_err(Error::custom)
    }
}

/// Compact, with sorted keys and one spelling for each float.
impl fmt::Display for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => formatter.write_str("null"),
            Self::Boolean(value) => write!(formatter, "{value}"),
            Self::Number(number) => match number.parse::<f64>() {
                Ok(float) if float.is_finite() && number.contains(['.', 'e', 'E']) => json!(float).fmt(formatter),
                _ => formatter.write_str(number),
            },
            Self::Text(text) => json!(text).fmt(formatter),
            Self::List(items) => write!(formatter, "[{}]", Vec::from_iter(items.iter().map(Self::to_string)).join(",")),
            Self::Object(members) => {
                let members = members.iter().map(|(key, value)| format!("{}:{value}", json!(key)));
                write!(formatter, "{{{}}}", Vec::from_iter(members).join(","))
            }
        }
    }
}

/// Whole numbers are compared exactly. Others are floats, which programs print with more digits or fewer.
pub fn same_number(left: &str, right: &str) -> bool {
    match (Decimal::parse(left), Decimal::parse(right)) {
        (Some(left), Some(right)) if left.is_whole() || right.is_whole() => left == right,
        (Some(left), Some(right)) => left.to_f64() == right.to_f64(),
        _ => left == right,
    }
}
