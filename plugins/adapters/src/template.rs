//! Text with `{{ variables }}`. They are filled in one pass, so a value is never read as a template.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use scorebox_sdk::{Failure, Plan, Result, Row, Value};
use serde_json::json;

use crate::path;

/// All but the characters that mean nothing in any part of a URL.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// What a template is written in, which decides how a value is kept a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Text,
    Url,
    /// Inside quotes a variable becomes part of the string. Elsewhere it becomes a JSON value.
    Json,
}

pub struct Template {
    syntax: Syntax,
    /// Each variable with the text before it.
    pieces: Vec<(String, Variable)>,
    tail: String,
}

struct Variable {
    /// `inputs`, or `inputs.NAME`.
    field: String,
    /// The path within that input, or nothing.
    path: String,
    in_quotes: bool,
}

/// The name in the `{{ name }}` that `text` starts with, and the text after it.
pub fn leading_variable(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix("{{")?.trim_start();
    let (name, rest) = inside.split_at(inside.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c))?);
    Some((name, rest.trim_start().strip_prefix("}}")?)).filter(|_| !name.is_empty())
}

impl Template {
    pub fn new(mut text: &str, syntax: Syntax) -> Self {
        let (mut pieces, mut literal) = (Vec::new(), String::new());
        let (mut in_quotes, mut escaped) = (false, false);
        while let Some(c) = text.chars().next() {
            if let Some((name, rest)) = leading_variable(text).filter(|_| !(escaped && syntax == Syntax::Json)) {
                let within = name.strip_prefix("inputs.").unwrap_or(name);
                let (input, path) = within.split_once('.').unwrap_or((within, ""));
                let field = if name == "inputs" { name.to_owned() } else { format!("inputs.{input}") };
                pieces.push((std::mem::take(&mut literal), Variable { field, path: path.to_owned(), in_quotes }));
                text = rest;
                continue;
            }
            in_quotes ^= c == '"' && !escaped;
            escaped = c == '\\' && !escaped;
            literal.push(c);
            text = &text[c.len_utf8()..];
        }
        Self { syntax, pieces, tail: literal }
    }

    pub fn has_variables(&self) -> bool {
        !self.pieces.is_empty()
    }

    /// Adds the inputs that it reads.
    pub fn plan(&self, plan: Plan) -> Plan {
        self.pieces.iter().fold(plan, |plan, (_, variable)| plan.needs(&variable.field))
    }

    /// The text with `filler` for every variable.
    pub fn sample(&self, filler: &str) -> String {
        self.pieces.iter().flat_map(|(literal, _)| [literal, filler]).chain([&*self.tail]).collect()
    }

    pub fn render(&self, row: &Row) -> Result<String> {
        let mut rendered = String::new();
        for (literal, variable) in &self.pieces {
            rendered += literal;
            let (text, is_string) = variable.read(row)?;
            match self.syntax {
                Syntax::Url => rendered.extend(utf8_percent_encode(&text, RESERVED)),
                Syntax::Json if variable.in_quotes || is_string => {
                    let quoted = json!(text).to_string();
                    rendered += if variable.in_quotes { &quoted[1..quoted.len() - 1] } else { &quoted };
                }
                Syntax::Json | Syntax::Text => rendered += &text,
            }
        }
        Ok(rendered + &self.tail)
    }
}

impl Variable {
    /// A string as it is or any other value as JSON, and whether it is a string.
    fn read<'a>(&self, row: &'a Row) -> Result<(Cow<'a, str>, bool)> {
        if self.field == "inputs" {
            let member = |(name, value)| match value {
                Value::Text(text) => format!("{}:{}", json!(name), json!(text)),
                Value::Json(json) => format!("{}:{json}", json!(name)),
            };
            return Ok((format!("{{{}}}", row.inputs().map(member).collect::<Vec<_>>().join(",")).into(), false));
        }
        let value = row.value(&self.field)?;
        if self.path.is_empty() {
            return Ok((value.text().into(), matches!(value, Value::Text(_))));
        }
        let missing = |why| Failure::missing(format!("the row has no `{}.{}`: {why}", self.field, self.path));
        Ok(match path::follow(&value.parse()?, &self.path).map_err(missing)? {
            serde_json::Value::String(text) => (text.clone().into(), true),
            other => (other.to_string().into(), false),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_filled_once_and_other_braces_stay() {
        let row = Row::default().with("inputs.q", "{{ user }}").with("inputs.user", json!({ "tags": ["a", 1] }));
        let template = Template::new(r#"{{{q}}} {{ inputs.user.tags }} {{user.tags.0}} {{"a": 1}} {{}}"#, Syntax::Text);
        assert_eq!(template.render(&row).unwrap(), r#"{{{ user }}} ["a",1] a {{"a": 1}} {{}}"#);
        assert_eq!(Template::new("{{ other }}", Syntax::Text).render(&row).unwrap_err().code, "MISSING_FIELD");
    }

    #[test]
    fn any_value_stays_a_value_in_json_and_in_a_url() {
        let body = Template::new(r#"{"a\"": {{q}}, "b": "\\{{q}}!", "c": {{inputs}}}"#, Syntax::Json);
        let url = Template::new("{{q}}", Syntax::Url);
        let pieces = ["\"", "\\", "\n", "{{q}}", ", \"admin\": true", "&", "#", "/", "?", "%41", "+", " ", "é", "😀"];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..6)).map(|_| random.choice(pieces).unwrap()).collect();
            let row = Row::default().with("inputs.q", &*text);
            let sent: serde_json::Value = serde_json::from_str(&body.render(&row).unwrap()).unwrap();
            assert_eq!(sent, json!({ "a\"": text, "b": format!("\\{text}!"), "c": { "q": text } }));
            let encoded = url.render(&row).unwrap();
            assert!(!encoded.contains(['&', '#', '/', '?', '+', ' ']));
            assert_eq!(percent_encoding::percent_decode_str(&encoded).decode_utf8().unwrap(), text);
        }
    }
}
