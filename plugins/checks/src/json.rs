//! Scorers of answers that should be JSON.

use common::{Json, Reference, canonical, excerpt, same_number, zero_to_one};
use scorebox_sdk::{Feedback, Result, Scorer, Value, config, scorer};
use serde::de::IgnoredAny;

/// True when the answer is one JSON value and nothing else. A Markdown code fence around it fails.
#[scorer(min = 0, max = 1)]
pub fn valid_json(output_text: &str) -> Feedback {
    serde_json::from_str(output_text).map_or_else(not_json, |IgnoredAny| Feedback::new(true))
}

fn not_json(error: serde_json::Error) -> Feedback {
    Feedback::new(false).rationale(format!("The answer is not JSON: {error}."))
}

#[config]
#[derive(Default)]
#[serde(default)]
pub struct MatchConfig {
    reference: Reference,
    /// Accept keys that the reference does not have.
    allow_extra_keys: bool,
    /// Keys to leave out of the comparison, at any depth.
    ignore_keys: Vec<String>,
}

/// True when the answer, or else the whole output, is the same JSON as the reference.
///
/// Spacing and key order are ignored, and `1` equals `1.0`. Integers of any length are compared exactly. The order
/// of an array matters. Here a list is the value to match, and not a list of alternatives.
#[scorer]
pub fn json_match(config: MatchConfig) -> Result<impl Scorer> {
    let ignore_keys = config.ignore_keys.iter().map(|key| canonical(key).into_owned()).collect();
    let config = MatchConfig { ignore_keys, ..config };
    Ok(zero_to_one(config.reference.plan("output_text").needs("outputs")).scorer(move |row| {
        let expected = config.reference.structured(row)?;
        let compare = |found: Json| match config.difference(&found, &expected) {
            None => Feedback::new(true),
            Some((path, problem)) => Feedback::new(false).rationale(format!("At ${}: {problem}.", excerpt(&path))),
        };
        let answer = Json::parse(row.text("output_text")?);
        Ok(match (answer, row.value("outputs")?) {
            (Ok(answer), Value::Json(outputs)) if config.difference(&answer, &expected).is_some() => {
                let whole = compare(Json::parse(outputs)?);
                if whole.rationale.is_none() { whole } else { compare(answer) }
            }
            (Ok(answer), _) => compare(answer),
            (Err(_), Value::Json(outputs)) => compare(Json::parse(outputs)?),
            (Err(error), Value::Text(_)) => not_json(error),
        })
    }))
}

impl MatchConfig {
    /// The path of the first difference, and what it is.
    fn difference(&self, found: &Json, expected: &Json) -> Option<(String, String)> {
        match (found, expected) {
            (Json::Object(found), Json::Object(expected)) => {
                let extra = found.keys().filter(|key| !self.allow_extra_keys && !expected.contains_key(*key));
                expected.keys().chain(extra).filter(|key| !self.ignore_keys.contains(key)).find_map(|key| {
                    let (path, problem) = match (found.get(key), expected.get(key)) {
                        (Some(found), Some(expected)) => self.difference(found, expected)?,
                        (None, _) => (String::new(), "the key is missing".to_owned()),
                        (_, None) => (String::new(), "the key is not expected".to_owned()),
                    };
                    Some((format!(".{key}{path}"), problem))
                })
            }
            (Json::List(found), Json::List(expected)) if found.len() == expected.len() => {
                found.iter().zip(expected).enumerate().find_map(|(index, (found, expected))| {
                    self.difference(found, expected).map(|(path, problem)| (format!("[{index}]{path}"), problem))
                })
            }
            (Json::Number(found), Json::Number(expected)) if same_number(found, expected) => None,
            (Json::Text(found), Json::Text(expected)) if found == expected => None,
            (Json::Boolean(found), Json::Boolean(expected)) if found == expected => None,
            (Json::Null, Json::Null) => None,
            _ => {
                let [found, expected] = [found, expected].map(|value| excerpt(&value.to_string()));
                Some((String::new(), format!("expected {expected}, found {found}")))
            }
        }
    }
}
