//! Text with `{{ variables }}`. They are filled in one pass, so a value is never read as a template.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use scorebox_sdk::{FieldPath, Plan, Result, Row, Value, path, template};
use serde_json::json;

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
    /// Nothing for `{{ inputs }}`, which is all of them.
    input: Option<FieldPath>,
    in_quotes: bool,
}

/// Where in JSON text a template has got to.
#[derive(Default)]
struct Quoting {
    in_quotes: bool,
    is_after_backslash: bool,
}

impl Quoting {
    fn read(&mut self, text: &str) {
        for character in text.chars() {
            self.in_quotes ^= character == '"' && !self.is_after_backslash;
            self.is_after_backslash = character == '\\' && !self.is_after_backslash;
        }
    }
}

impl Template {
    pub fn new(text: &str, syntax: Syntax) -> Self {
        let mut pieces = Vec::new();
        let mut quoting = Quoting::default();
        let mut literal_start = 0;
        let mut read_to = 0;
        for template::Placeholder { name, span } in template::variables(text) {
            quoting.read(&text[read_to..span.start]);
            read_to = span.start;
            // The backslash would escape the value's first character.
            if syntax == Syntax::Json && quoting.is_after_backslash {
                continue;
            }
            pieces.push((text[literal_start..span.start].to_owned(), Variable::new(name, quoting.in_quotes)));
            literal_start = span.end;
        }
        Self { syntax, pieces, tail: text[literal_start..].to_owned() }
    }

    pub fn has_variables(&self) -> bool {
        !self.pieces.is_empty()
    }

    /// The JSON of its value, if it is one variable and that holds a list.
    pub fn only_list<'a>(&self, row: &'a Row) -> Option<Cow<'a, str>> {
        let [(before, variable)] = &self.pieces[..] else { return None };
        let (json, is_string) = variable.read(row).ok()?;
        (before.trim().is_empty() && self.tail.trim().is_empty() && !is_string && json.starts_with('[')).then_some(json)
    }

    /// Adds the inputs that it reads.
    pub fn plan(&self, plan: Plan) -> Plan {
        self.pieces.iter().fold(plan, |plan, (_, variable)| variable.plan(plan))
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
    fn new(name: &str, in_quotes: bool) -> Self {
        let input = match path::without_root(name) {
            "inputs" => None,
            _ => Some(FieldPath::of_input(name)),
        };
        Self { input, in_quotes }
    }

    fn plan(&self, plan: Plan) -> Plan {
        match &self.input {
            Some(input) => input.plan(plan),
            None => plan.needs("inputs"),
        }
    }

    /// A string as it is or any other value as JSON, and whether it is a string.
    fn read<'a>(&self, row: &'a Row) -> Result<(Cow<'a, str>, bool)> {
        let Some(input) = &self.input else {
            let member = |(name, value)| match value {
                Value::Text(text) => format!("{}:{}", json!(name), json!(text)),
                Value::Json(json) => format!("{}:{json}", json!(name)),
            };
            return Ok((format!("{{{}}}", row.inputs().map(member).collect::<Vec<_>>().join(",")).into(), false));
        };
        Ok(match input.find(row)? {
            Value::Text(text) => (text.into(), true),
            Value::Json(json) if input.is_whole_field() => (json.into(), false),
            part => match part.parse()? {
                serde_json::Value::String(text) => (text.into(), true),
                other => (other.to_string().into(), false),
            },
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
