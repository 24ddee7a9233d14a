//! Reading the user's tables into typed settings, with errors that name the key and the nearest right one.

use anyhow::{Result, anyhow};
use schemars::JsonSchema;
use scorebox_model::Object;
use scorebox_model::text::did_you_mean;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The keys that `T` has.
pub fn keys_of<T: DeserializeOwned + JsonSchema>() -> Vec<String> {
    let schema = schemars::schema_for!(T);
    schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Object::keys).cloned().collect()
}

/// Reads `table` as a `T`, all of whose keys must have defaults.
pub fn from_object<T: DeserializeOwned>(table: Object) -> Result<T> {
    T::deserialize(&table).map_err(|cause| {
        let fails_alone = |(key, value): &(&String, &Value)| {
            T::deserialize(Object::from_iter([((*key).clone(), (*value).clone())])).is_err()
        };
        match table.iter().find(fails_alone) {
            Some((key, _)) => anyhow!("`{key}`: {}", explain(&cause.to_string())),
            None => anyhow!(cause),
        }
    })
}

/// Adds the nearest name to serde's ``unknown field `a`, expected one of `b`, `c` ``.
pub fn explain(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next() {
        Some(unknown) if message.starts_with("unknown ") => format!("{message}{}", did_you_mean(unknown, quoted)),
        _ => message.to_owned(),
    }
}

/// `value` as JSON. Dates, and numbers that JSON lacks, become text.
pub fn from_toml(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) if number.is_finite() => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Array(items) => items.into_iter().map(from_toml).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, value)| (key, from_toml(value))).collect(),
        other => other.to_string().into(),
    }
}
