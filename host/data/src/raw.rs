//! Looks into valid JSON text without building a tree, so that what is found is borrowed and keeps every digit.

use std::borrow::Cow;
use std::fmt;

use scorebox_model::Json;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// An object's key. A bare `Cow` never borrows.
#[derive(Deserialize)]
pub struct Key<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// One level of an object. Unlike those of `Fields`, its values outlive it.
#[derive(Default)]
pub struct Object<'a>(pub Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'a> Object<'a> {
    /// Nothing, if `json` is another kind of value.
    pub fn parse(json: &'a str) -> Option<Self> {
        json.starts_with('{').then(|| serde_json::from_str(json).ok())?
    }

    /// The value under `name`, unless it is null.
    pub fn raw(&self, name: &str) -> Option<&'a RawValue> {
        self.0.iter().rfind(|(key, _)| key == name).map(|(_, value)| *value).filter(|value| value.get() != "null")
    }

    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.raw(name).map(RawValue::get)
    }

    /// The first of `names` that holds a string.
    pub fn string(&self, names: &[&str]) -> Option<Cow<'a, str>> {
        names.iter().find_map(|name| string(self.get(name)?))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_ref())
    }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some((Key(name), value)) = map.next_entry()? {
            self.0.push((name, value));
        }
        Ok(self)
    }
}

/// The items of a list.
pub fn items(json: &str) -> Option<Vec<&RawValue>> {
    json.starts_with('[').then(|| serde_json::from_str(json).ok())?
}

/// The text of a string.
pub fn string(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if memchr::memchr(b'\\', inner.as_bytes()).is_none() {
        return Some(Cow::Borrowed(inner));
    }
    Some(Cow::Owned(Json::parse(json).ok()?.as_str()?.into_owned()))
}

/// The text of a string, or the digits of a number.
pub fn scalar(json: &str) -> Option<Cow<'_, str>> {
    let is_number = json.starts_with(|first: char| first == '-' || first.is_ascii_digit());
    if is_number { Some(Cow::Borrowed(json)) } else { string(json) }
}

/// The value at a path such as `choices.0.text` or `messages[-1].content`, unless it is null.
pub fn at<'a>(mut json: &'a str, path: &str) -> Option<&'a str> {
    let mut rest = path;
    loop {
        rest = rest.trim_start_matches(['.', '[', ']']);
        if rest.is_empty() {
            return (json != "null").then_some(json);
        }
        let (step, after) = rest.split_at(rest.find(['.', '[', ']']).unwrap_or(rest.len()));
        if let Some(object) = Object::parse(json) {
            // A key may itself hold dots, as MLflow's do.
            if let Some(whole) = object.get(rest) {
                return Some(whole);
            }
            json = object.get(step)?;
        } else {
            let (items, index) = (items(json)?, step.parse::<isize>().ok()?);
            let start = if index < 0 { items.len() } else { 0 };
            json = items.get(start.checked_add_signed(index)?)?.get();
        }
        rest = after;
    }
}

/// The list or object that a string holds as JSON text.
pub fn embedded(text: &str) -> Option<Json<'static>> {
    text.trim_start().starts_with(['{', '[']).then(|| Json::parse(text).ok().map(Json::into_owned))?
}

/// Each string with its quotes, and each character outside the strings.
fn tokens(mut json: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let bytes = json.as_bytes();
        let mut end = 1;
        if *bytes.first()? == b'"' {
            end += memchr::memchr2(b'"', b'\\', &bytes[end..])?;
            while bytes[end] == b'\\' {
                end += 2 + memchr::memchr2(b'"', b'\\', &bytes[end + 2..])?;
            }
            end += 1;
        }
        json.split_at_checked(end).map(|(token, rest)| {
            json = rest;
            token
        })
    })
}

/// Whether lists and objects nest more than `limit` levels deep.
pub fn is_deeper_than(json: &str, limit: usize) -> bool {
    let opening = || memchr::memchr2_iter(b'{', b'[', json.as_bytes());
    if !json.starts_with(['{', '[']) || opening().nth(limit).is_none() {
        return false;
    }
    let mut depth = 0;
    tokens(json).any(|token| {
        match token {
            "{" | "[" => depth += 1,
            "}" | "]" => depth -= 1,
            _ => {}
        }
        depth > limit
    })
}

/// `json` as Python's `json.dumps(…, ensure_ascii=False)` spaces it, so that a text check on a structured
/// value does not depend on who wrote the file.
pub fn respaced(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for token in tokens(json) {
        match token {
            "," | ":" => text.extend([token, " "]),
            " " | "\t" => {}
            _ if token.contains('\\') => text.push_str(Json::of(&string(token)).get()),
            _ => text.push_str(token),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_reach_into_lists_and_dotted_keys() {
        let json = r#"{"a": [{"b": 1}, {"b": 2.50}], "x.y": "z", "none": null}"#;
        assert_eq!(at(json, "a.0.b"), Some("1"));
        assert_eq!(at(json, "a[-1].b"), Some("2.50"));
        assert_eq!(at(json, "x.y"), Some("\"z\""));
        assert_eq!([at(json, "a[-3]"), at(json, "a.b"), at(json, "none")], [None; 3]);
    }

    #[test]
    fn brackets_and_commas_inside_strings_are_text() {
        assert!(!is_deeper_than(r#"["[[[\"[[", {}]"#, 2));
        assert!(is_deeper_than(r#"["\\", [{}]]"#, 2));
        assert_eq!(respaced(r#"{"a,b":[1.0,  "caf\u00e9\n"]}"#), r#"{"a,b": [1.0, "café\n"]}"#);
    }
}
