//! A scorer's `when`: the values that a row must have to be scored.

use std::borrow::Cow;

use indexmap::IndexMap;
use scorebox_model::text::did_you_mean;
use scorebox_model::{Fields, Json, Object, Row};
use scorebox_syntax::path;
use serde_json::Value;

use crate::columns::{Part, Target};
use crate::error::{Error, listed};
use crate::raw;

/// Fields, each with the values that it may have. The default admits every row.
#[derive(Clone, Debug, Default)]
pub struct Condition(Vec<(Target, Vec<Value>)>);

impl Condition {
    /// Reads a `when` table as the user wrote it, where `tags.kind = …` means the same with or without quotes.
    ///
    /// # Errors
    ///
    /// If a value is not text, a number, a boolean or a list of those.
    pub fn flatten(table: &Object) -> Result<IndexMap<String, Vec<Value>>, Error> {
        let mut flat = IndexMap::new();
        for (field, value) in table {
            let values = match value {
                Value::Object(inner) if !inner.is_empty() => {
                    flat.extend(Self::flatten(inner)?.into_iter().map(|(key, all)| (format!("{field}.{key}"), all)));
                    continue;
                }
                Value::Array(values) => values.clone(),
                one => vec![one.clone()],
            };
            let is_plain = |value: &Value| value.is_string() || value.is_number() || value.is_boolean();
            if values.is_empty() || !values.iter().all(is_plain) {
                let field = listed([field]);
                return Err(Error::new(format!(
                    "`when`: give {field} text, a number, a boolean, or a list of one or more of those"
                )));
            }
            flat.insert(field.clone(), values);
        }
        Ok(flat)
    }

    /// Looks up the fields of a step's `when`.
    ///
    /// # Errors
    ///
    /// If one of them is no place in a row.
    pub fn new(when: &IndexMap<String, Vec<Value>>) -> Result<Self, Error> {
        let clauses = when.iter().map(|(field, values)| Ok((target_of(field)?, values.clone())));
        Ok(Self(clauses.collect::<Result<_, Error>>()?))
    }

    /// Whether `row` is to be scored.
    #[inline]
    pub fn admits(&self, row: &Row<'_>) -> bool {
        self.0.iter().all(|(target, values)| has_any(row, target, values))
    }

    /// The part that can be decided before the app has answered.
    pub fn without_outputs(&self) -> Self {
        Self(self.0.iter().filter(|(target, _)| target.part != Part::Outputs).cloned().collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn targets(&self) -> impl Iterator<Item = &Target> {
        self.0.iter().map(|(target, _)| target)
    }
}

fn target_of(field: &str) -> Result<Target, Error> {
    let (name, rest) = path::split_first(path::without_root(field));
    let key = (!rest.is_empty()).then(|| rest.strip_prefix('.').unwrap_or(rest));
    match (Part::named(name), key) {
        (Some(part @ (Part::Id | Part::Outputs)), None)
        | (Some(part @ (Part::Inputs | Part::Expectations | Part::Tags | Part::Outputs)), Some(_)) => {
            Ok(Target::new(part, key))
        }
        _ => Err(Error::new(format!(
            "`when`: {} is not a field; write tags.KEY, inputs.KEY, expectations.KEY, outputs.KEY, outputs or id, \
             as in when = {{ \"tags.kind\" = \"rag\" }}{}",
            listed([field]),
            did_you_mean(name, ["tags", "inputs", "expectations", "outputs"])
        ))),
    }
}

/// The JSON text that `row` has at `target`.
pub(crate) fn value_at<'r>(row: &'r Row<'_>, target: &Target) -> Option<&'r str> {
    let key = target.key.as_deref().unwrap_or_default();
    let within = |json: &'r Option<Json<'_>>| raw::at(json.as_ref()?.get(), key);
    match target.part {
        Part::Id => within(&row.id),
        Part::Outputs => within(&row.outputs),
        Part::Messages => within(&row.messages),
        Part::Documents => within(&row.documents),
        Part::ToolCalls => within(&row.tool_calls),
        Part::Trace => within(&row.trace),
        Part::Inputs => field_at(&row.inputs, key),
        Part::Expectations => field_at(&row.expectations, key),
        Part::Tags => field_at(&row.tags, key),
    }
}

fn field_at<'r>(fields: &'r Fields<'_>, path: &str) -> Option<&'r str> {
    // A key may itself hold dots, as MLflow's tags do.
    if let Some(whole) = fields.get(path) {
        return Some(whole.get());
    }
    path::splits(path).find_map(|(key, rest)| raw::at(fields.get(key)?.get(), rest))
}

/// A field that holds a list has each of its items.
fn has_any(row: &Row<'_>, target: &Target, values: &[Value]) -> bool {
    let Some(json) = value_at(row, target) else { return false };
    let is_wanted = |json: &str| values.iter().any(|value| is_same(value, json));
    match raw::items(json) {
        Some(items) => items.iter().any(|item| is_wanted(item.get())),
        None => is_wanted(json),
    }
}

/// People type a label in any case. A sheet's cells are all text, so `2` and `true` are found there as they are in JSON.
fn is_same(wanted: &Value, json: &str) -> bool {
    let text = raw::string(json).unwrap_or(Cow::Borrowed(json));
    let text = text.trim();
    match wanted {
        Value::String(wanted) => text.to_lowercase() == wanted.trim().to_lowercase(),
        Value::Bool(wanted) => text.eq_ignore_ascii_case(if *wanted { "true" } else { "false" }),
        Value::Number(wanted) => match (wanted.as_i64(), text.parse::<i64>()) {
            (Some(wanted), Ok(found)) => wanted == found,
            _ => text.parse().ok() == wanted.as_f64(),
        },
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn condition(when: Value) -> Result<Condition, Error> {
        Condition::new(&Condition::flatten(when.as_object().unwrap())?)
    }

    #[test]
    fn a_value_is_found_however_the_file_typed_it() {
        let row = r#"{"id":7,"inputs":{"user":{"lang":"pt"}},"outputs":{"ok":true},
            "tags":{"kind":["rag","hard"],"level":"2.0","gold":"TRUE","a.b":"c","big":9007199254740993}}"#;
        let row = Row::parse(row).unwrap();
        let admits = |when| condition(when).unwrap().admits(&row);
        assert!(admits(json!({"tags.kind": "rag", "tags.level": 2, "tags.gold": true, "tags.a.b": "c"})));
        assert!(admits(json!({"inputs": {"user": {"lang": ["es", "pt"]}}, "id": "7", "outputs.ok": true})));
        assert!(!admits(json!({"tags.kind": "rag", "tags.level": 3})));
        assert!(!admits(json!({"tags.missing": "rag"})));
        assert!(!admits(json!({"tags.big": 9_007_199_254_740_992_u64})));
    }

    #[test]
    fn what_could_match_no_row_is_refused() {
        let error = |when| condition(when).unwrap_err().to_string();
        assert!(error(json!({"tag.kind": "rag"})).contains("did you mean `tags`"));
        assert!(error(json!({"kind": "rag"})).contains("tags.KEY"));
        assert!(error(json!({"tags.kind": []})).contains("one or more"));
    }
}
