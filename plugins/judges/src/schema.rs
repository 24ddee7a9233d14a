//! The part of JSON Schema that a verdict's type may use. Other keywords are refused rather than left unchecked.

use serde_json::{Map, Value, json};

const TYPES: [&str; 7] = ["boolean", "integer", "number", "string", "array", "object", "null"];
const KEYWORDS: &str = "type, enum, const, anyOf, minimum, maximum, items, minItems, maxItems, properties, required, \
                        additionalProperties, title, description";

/// The schema of one of `labels`.
pub fn one_of<'a>(labels: impl IntoIterator<Item = &'a str>) -> Value {
    json!({ "type": "string", "enum": Value::from_iter(labels) })
}

/// The schema of an object with exactly `members`, in their order, as providers' strict modes want it.
pub fn record<'a>(members: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let properties = Map::from_iter(members.into_iter().map(|(key, schema)| (key.to_owned(), schema)));
    let required = Value::from_iter(properties.keys().cloned());
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

/// Checks that [`conform`] can enforce all of `schema`.
pub fn check(schema: &Value) -> Result<(), String> {
    let Value::Object(members) = schema else { return Err(format!("{schema} is not a JSON Schema")) };
    let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
    members.iter().try_for_each(|(keyword, value)| match (keyword.as_str(), value) {
        ("type", name) if is_type(name) => Ok(()),
        ("type", Value::Array(names)) if names.iter().all(is_type) => Ok(()),
        ("enum", Value::Array(labels)) if !labels.is_empty() => Ok(()),
        ("anyOf", Value::Array(choices)) => choices.iter().try_for_each(check),
        ("properties", Value::Object(properties)) => properties.values().try_for_each(check),
        ("items" | "additionalProperties", Value::Object(_)) => check(value),
        ("minimum" | "maximum" | "minItems" | "maxItems", Value::Number(_))
        | ("additionalProperties", Value::Bool(_))
        | ("required", Value::Array(_))
        | ("const" | "title" | "description", _) => Ok(()),
        _ => Err(format!("cannot enforce `{keyword}` = {value}; the keywords are {KEYWORDS}")),
    })
}

/// `value` as `schema` spells it: a label in its own case, and `4.0` as `4` where an integer is due.
/// The error continues a sentence about the value.
pub fn conform(mut value: Value, schema: &Value) -> Result<Value, String> {
    if let Value::Array(choices) = &schema["anyOf"] {
        let fitting = choices.iter().find_map(|choice| conform(value.clone(), choice).ok());
        value = fitting.ok_or_else(|| format!("must fit one of {}", schema["anyOf"]))?;
    }
    if let Some(labels) = schema["enum"].as_array().map(Vec::as_slice).or(schema.get("const").map(std::slice::from_ref))
    {
        let resembles = |label: &&Value| match (label, &value) {
            (Value::String(label), Value::String(text)) => label.to_lowercase() == text.trim().to_lowercase(),
            _ => label.is_number() && label.as_f64() == value.as_f64(),
        };
        let label = labels.iter().find(|label| **label == value).or_else(|| labels.iter().find(resembles));
        value = label.ok_or_else(|| format!("must be one of {}", Value::from(labels)))?.clone();
    }
    if let Some(types) = schema.get("type") {
        let names = types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice);
        value = names
            .iter()
            .find_map(|name| as_type(&value, name.as_str()?))
            .ok_or_else(|| format!("must be of type {types}"))?;
    }
    let within = |size: f64, least: &str, most: &str| {
        let low = schema[least].as_f64().filter(|bound| size < *bound).map(|_| least);
        let broken = low.or(schema[most].as_f64().filter(|bound| size > *bound).map(|_| most));
        broken.map_or(Ok(()), |keyword| Err(format!("must keep to {keyword} {}", schema[keyword])))
    };
    match &mut value {
        Value::Number(number) => within(number.as_f64().unwrap_or_default(), "minimum", "maximum")?,
        Value::Array(items) => {
            within(items.len() as f64, "minItems", "maxItems")?;
            for item in items {
                *item =
                    conform(item.take(), &schema["items"]).map_err(|problem| format!("has an item that {problem}"))?;
            }
        }
        Value::Object(members) => {
            let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            if let Some(key) = required.find(|key| !members.contains_key(*key)) {
                return Err(format!("lacks `{key}`"));
            }
            for (key, member) in members {
                let part = schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
                if *part == false {
                    return Err("has a key that the schema does not list".to_owned());
                }
                *member = conform(member.take(), part).map_err(|problem| format!("has a value that {problem}"))?;
            }
        }
        _ => {}
    }
    Ok(value)
}

/// The least and the most that a value of `schema` can count for in a mean, where it sets them.
pub fn range(schema: &Value) -> (Option<f64>, Option<f64>) {
    let is_verdict = |label: &Value| match label {
        Value::String(label) => ["yes", "no", "pass", "fail"].contains(&label.to_lowercase().as_str()),
        other => other.is_boolean(),
    };
    let kinds = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let kinds: Vec<&Value> = kinds.iter().filter(|kind| *kind != "null").collect();
    let labels: Vec<&Value> =
        schema["enum"].as_array().into_iter().flatten().filter(|label| !label.is_null()).collect();
    let choices: Vec<&Value> =
        schema["anyOf"].as_array().into_iter().flatten().filter(|choice| choice["type"] != "null").collect();
    if let [only] = choices[..] {
        return range(only);
    }
    if kinds == ["boolean"] || (!labels.is_empty() && labels.iter().all(|label| is_verdict(label))) {
        return (Some(0.0), Some(1.0));
    }
    let numbers = labels.iter().filter_map(|label| label.as_f64());
    let least = numbers.clone().reduce(f64::min).or(schema["minimum"].as_f64());
    let most = numbers.reduce(f64::max).or(schema["maximum"].as_f64());
    (least, most)
}

fn as_type(value: &Value, name: &str) -> Option<Value> {
    match (name, value) {
        ("integer", _) => value
            .as_f64()
            .filter(|number| number.fract() == 0.0 && number.abs() < 9e15)
            .map(|number| (number as i64).into()),
        ("number", _) => value.as_f64().map(Value::from),
        ("boolean", Value::Bool(_))
        | ("string", Value::String(_))
        | ("array", Value::Array(_))
        | ("object", Value::Object(_))
        | ("null", Value::Null) => Some(value.clone()),
        _ => None,
    }
}

/// The values that fit `schema`, if they are few enough for a decision model.
pub fn choices(schema: &Value) -> Option<Vec<Value>> {
    match &schema["enum"] {
        Value::Array(labels) => {
            ((2..=255).contains(&labels.len()) && !labels.contains(&Value::Null)).then(|| labels.clone())
        }
        _ => (schema["type"] == "boolean").then(|| vec![true.into(), false.into()]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_keyword_accepts_and_rejects() {
        let closed =
            json!({ "properties": { "a": { "type": "null" } }, "required": ["a"], "additionalProperties": false });
        for (schema, good, bad) in [
            (json!({ "type": "boolean" }), json!(true), json!(["yes", "true", 1])),
            (json!({ "type": "integer", "minimum": 1, "maximum": 5 }), json!(5), json!([0, 6, 4.5, "4"])),
            (json!({ "anyOf": [{ "type": "number" }, { "type": "null" }] }), json!(null), json!(["0.5"])),
            (json!({ "type": ["string", "null"], "const": "a" }), json!("a"), json!(["b", null])),
            (json!({ "enum": ["a", "A", 2] }), json!("A"), json!(["b", "2", null])),
            (
                json!({ "items": { "type": "string" }, "minItems": 1, "maxItems": 1 }),
                json!(["a"]),
                json!([[], [1], ["a", "b"]]),
            ),
            (json!({ "additionalProperties": { "type": "integer" } }), json!({ "a": 1 }), json!([{ "a": "1" }])),
            (closed, json!({ "a": null }), json!([{}, { "a": 1 }, { "a": null, "b": 1 }])),
        ] {
            assert_eq!((check(&schema), conform(good.clone(), &schema)), (Ok(()), Ok(good)));
            for value in bad.as_array().unwrap() {
                assert!(conform(value.clone(), &schema).is_err(), "{value} fits {schema}");
            }
        }
    }

    #[test]
    fn a_keyword_that_would_go_unchecked_is_refused() {
        for schema in [json!({ "items": { "pattern": "a" } }), json!({ "type": "int" }), json!({ "enum": [] })] {
            assert!(check(&schema).is_err(), "{schema}");
        }
    }
}
