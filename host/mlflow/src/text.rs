//! Text as MLflow's Python client writes it.

use std::fmt::Write;

use scorebox_model::Json;
use serde_json::Value;

/// `value` as Python's `json.dumps(value, ensure_ascii=False)` writes it. The UI pairs the rows of two runs by
/// this text. Integers beyond 64 bits become strings, as the server stores them but then cannot serve the trace.
pub(crate) fn python_json(value: &Json<'_>) -> String {
    let mut rest = value.get();
    let mut text = String::with_capacity(rest.len() + 8);
    while let Some(&first) = rest.as_bytes().first() {
        let length = match first {
            b'"' => string_length(rest),
            b'-' | b'0'..=b'9' => rest.find([',', ']', '}', ' ', '\t']).unwrap_or(rest.len()),
            _ => 1,
        };
        let token;
        (token, rest) = rest.split_at(length);
        match first {
            b'"' if token.contains('\\') => {
                let string = Json::parse(token).expect("a string of valid JSON is valid");
                text.push_str(Json::of(&string.to_text()).get());
            }
            b'-' | b'0'..=b'9' => write_number(token, &mut text),
            b',' | b':' => text.extend([token, " "]),
            b' ' | b'\t' => {}
            _ => text.push_str(token),
        }
    }
    text
}

/// The length of the JSON string that `text` starts with.
fn string_length(text: &str) -> usize {
    let mut end = 1;
    while text.as_bytes()[end] != b'"' {
        end += if text.as_bytes()[end] == b'\\' { 2 } else { 1 };
    }
    end + 1
}

fn write_number(token: &str, text: &mut String) {
    let float = token.parse::<f64>().ok().filter(|float| float.is_finite() && token.contains(['.', 'e', 'E']));
    let written = match (token.parse::<i64>(), float.map(|float| format!("{float:?}"))) {
        (Ok(integer), _) => write!(text, "{integer}"),
        (_, Some(float)) => match float.split_once('e') {
            Some((digits, exponent)) => write!(text, "{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default()),
            None => write!(text, "{float}"),
        },
        _ => write!(text, "\"{token}\""),
    };
    written.expect("a string takes any text");
}

/// A metadata or tag value as Python's `str` gives it, but with JSON for a list or an object.
pub(crate) fn python_str(value: &Json<'_>) -> String {
    match value.get() {
        "true" => "True".to_owned(),
        "false" => "False".to_owned(),
        "null" => "None".to_owned(),
        text if text.starts_with(['[', '{']) => python_json(value),
        _ => value.to_text().into_owned(),
    }
}

/// `text` in at most `limit` characters, with `...` for the rest.
pub(crate) fn cut(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        None => text.to_owned(),
        Some(_) => text.chars().take(limit - 3).chain("...".chars()).collect(),
    }
}

/// What the trace table shows for the JSON text `json`: of a chat, the last words of `role`.
pub(crate) fn preview(json: &str, role: &str) -> String {
    let last_words = || {
        let value: Value = serde_json::from_str(json).ok()?;
        let messages = match ["messages", "input", "output"].iter().find_map(|key| value.get(key)?.as_array()) {
            Some(messages) => messages.as_slice(),
            None => std::slice::from_ref(value.pointer("/choices/0/message")?),
        };
        let content = &messages.iter().rfind(|message| message["role"] == role)?["content"];
        let words = content.as_str().or_else(|| content.as_array()?.iter().find_map(|part| part["text"].as_str()))?;
        Some(words.to_owned()).filter(|words| !words.is_empty())
    };
    cut(json.contains("\"role\"").then(last_words).flatten().as_deref().unwrap_or(json), 1000)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(text: &str) -> String {
        python_json(&Json::parse(text).unwrap())
    }

    #[test]
    fn json_is_spelt_as_python_spells_it() {
        assert_eq!(rewritten(r#"{"b" :"\u00e9, \/:","a":[true,null,-0]}"#), r#"{"b": "é, /:", "a": [true, null, 0]}"#);
        assert_eq!(rewritten("[1.50,1e5,1E16,0.00001,1e-100]"), "[1.5, 100000.0, 1e+16, 1e-05, 1e-100]");
    }

    #[test]
    fn what_would_break_the_server_is_defused() {
        assert_eq!(rewritten(r#"[9223372036854775808,1e999]"#), r#"["9223372036854775808", "1e999"]"#);
        assert_eq!(rewritten(r#""\ud83d""#), "\"\u{fffd}\"");
    }

    #[test]
    fn any_value_keeps_its_meaning() {
        fn value(random: &mut fastrand::Rng, depth: u8) -> Value {
            let text = |random: &mut fastrand::Rng| -> String {
                (0..random.usize(..6))
                    .map(|_| random.choice(['"', '\\', ',', ':', ' ', '\n', 'é', '1']).unwrap())
                    .collect()
            };
            match random.u8(..if depth == 0 { 4 } else { 6 }) {
                0 => random.bool().into(),
                1 => random.i64(..).into(),
                2 => f64::from_bits(random.u64(..)).into(),
                3 => text(random).into(),
                4 => (0..random.usize(..4)).map(|_| value(random, depth - 1)).collect(),
                _ => (0..random.usize(..4)).map(|_| (text(random), value(random, depth - 1))).collect(),
            }
        }
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let value = value(&mut random, 3);
            assert_eq!(serde_json::from_str::<Value>(&rewritten(&format!("{value:#}"))).unwrap(), value);
        }
    }

    #[test]
    fn a_chat_is_previewed_by_its_last_message() {
        let chat = r#"{"messages": [{"role": "user", "content": "a"}, {"role": "user", "content": [{"text": "b"}]}]}"#;
        assert_eq!(preview(chat, "user"), "b");
        assert_eq!(preview(r#"{"role": "admin"}"#, "user"), r#"{"role": "admin"}"#);
        assert_eq!(cut("ééééé", 4), "é...");
    }
}
