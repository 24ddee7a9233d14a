//! Looks into valid JSON text without building a tree, so that what is found is borrowed and keeps every digit.

use std::borrow::Cow;

use scorebox_model::Json;
pub use scorebox_syntax::json::{Key, Object, items};
use scorebox_syntax::path;
use serde_json::value::RawValue;

/// The first of `names` that holds a string in `object`.
pub fn first_string<'a>(object: &Object<'a>, names: &[&str]) -> Option<Cow<'a, str>> {
    names.iter().find_map(|name| string(object.get(name)?))
}

/// The value under the first of `names` that `object` has.
pub fn first<'a>(object: &Object<'a>, names: &[&str]) -> Option<&'a RawValue> {
    names.iter().find_map(|name| object.raw(name))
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
pub fn at<'a>(json: &'a str, path: &str) -> Option<&'a str> {
    path::find(json, path).ok().filter(|found| *found != "null")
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

/// `json` for people, with every digit and no needless escape. A long list or object gets a line for each item.
pub fn readable(json: &str) -> String {
    const LINE_BYTES: usize = 80;
    if json.len() <= LINE_BYTES {
        return respaced(json);
    }
    let mut text = String::with_capacity(json.len());
    let mut depth: usize = 0;
    let mut previous = "";
    for token in tokens(json).filter(|token| !token.trim().is_empty()) {
        let has_opened = matches!(previous, "{" | "[");
        let closes = matches!(token, "}" | "]");
        depth = (depth + usize::from(has_opened)).saturating_sub(usize::from(closes));
        if previous == "," || has_opened != closes {
            text.push('\n');
            text.extend(std::iter::repeat_n("  ", depth.min(crate::MAX_DEPTH)));
        }
        match token {
            ":" => text.push_str(": "),
            _ if token.contains('\\') => text.push_str(Json::of(&string(token)).get()),
            _ => text.push_str(token),
        }
        previous = token;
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
    fn readable_json_keeps_its_digits_and_loses_its_escapes() {
        let json = r#"{"city":"Z\u00fcrich","account":12345678901234567890123,"stops":[[],{"at":1.50}],"none":{}}"#;
        let lines = [
            "{",
            r#"  "city": "Zürich","#,
            r#"  "account": 12345678901234567890123,"#,
            r#"  "stops": ["#,
            "    [],",
            "    {",
            r#"      "at": 1.50"#,
            "    }",
            "  ],",
            r#"  "none": {}"#,
            "}",
        ];
        assert_eq!(readable(json), lines.join("\n"));
    }

    #[test]
    fn brackets_and_commas_inside_strings_are_text() {
        assert!(!is_deeper_than(r#"["[[[\"[[", {}]"#, 2));
        assert!(is_deeper_than(r#"["\\", [{}]]"#, 2));
        assert_eq!(respaced(r#"{"a,b":[1.0,  "caf\u00e9\n"]}"#), r#"{"a,b": [1.0, "café\n"]}"#);
    }
}
