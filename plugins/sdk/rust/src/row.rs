use serde::Deserialize;
use serde::de::value::MapDeserializer;

use crate::bindings::data;
use crate::{Failure, Result, Value};

/// The fields of one row that the [`Plan`](crate::Plan) asked for, under the same names: `answer`, `outputs`,
/// `inputs.question`, `expectations.expected_response`, `tool_calls` and so on.
#[derive(Clone, Debug)]
pub struct Row(pub(crate) data::Row);

impl Row {
    /// The field as it came, if the row has it.
    #[inline]
    pub fn find(&self, field: &str) -> Option<Value<'_>> {
        let (fields, name) = if let Some(name) = field.strip_prefix("expectations.") {
            (&self.0.expectations, name)
        } else if let Some(name) = field.strip_prefix("inputs.") {
            (&self.0.inputs, name)
        } else if field == "outputs" {
            return self.0.outputs.as_ref().map(Value::from);
        } else {
            (&self.0.context, field)
        };
        fields.iter().find(|field| field.name == name).map(|field| Value::from(&field.value))
    }

    /// The field as it came, or `MISSING_FIELD`.
    #[inline]
    pub fn value(&self, field: &str) -> Result<Value<'_>> {
        self.find(field).ok_or_else(|| missing(field))
    }

    /// The field as text, or `MISSING_FIELD`. Anything but a string gives its JSON.
    #[inline]
    pub fn text(&self, field: &str) -> Result<&str> {
        self.value(field).map(Value::text)
    }

    /// The field as a `T`, or `MISSING_FIELD`. `inputs` and `expectations` read as objects.
    #[inline]
    pub fn get<'a, T: Deserialize<'a>>(&'a self, field: &str) -> Result<T> {
        self.optional(field)?.ok_or_else(|| missing(field))
    }

    /// The field as a `T`, unless it is absent or null.
    #[inline]
    pub fn optional<'a, T: Deserialize<'a>>(&'a self, field: &str) -> Result<Option<T>> {
        let parsed = match field {
            "inputs" => parse_object(&self.0.inputs),
            "expectations" => parse_object(&self.0.expectations),
            _ => self.find(field).map_or(Ok(None), Option::deserialize),
        };
        parsed.map_err(|error| Failure::new(format!("cannot read `{field}`: {error}")))
    }

    /// The inputs, by name.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, Value<'_>)> {
        pairs(&self.0.inputs)
    }

    /// The expectations, by name.
    pub fn expectations(&self) -> impl Iterator<Item = (&str, Value<'_>)> {
        pairs(&self.0.expectations)
    }

    /// Adds a field, for tests: `Row::default().with("answer", "Paris").with("expectations.cities", json!(["Paris"]))`.
    pub fn with(mut self, field: &str, value: impl Into<serde_json::Value>) -> Self {
        let value = value.into().into();
        let (fields, name) = match field.split_once('.') {
            Some(("inputs", name)) => (&mut self.0.inputs, name),
            Some(("expectations", name)) => (&mut self.0.expectations, name),
            _ if field == "outputs" => return Self(data::Row { outputs: Some(value), ..self.0 }),
            _ => (&mut self.0.context, field),
        };
        fields.push(data::Field { name: name.to_owned(), value });
        self
    }
}

impl Default for Row {
    fn default() -> Self {
        Self(data::Row { inputs: Vec::new(), outputs: None, expectations: Vec::new(), context: Vec::new() })
    }
}

fn pairs(fields: &[data::Field]) -> impl Iterator<Item = (&str, Value<'_>)> {
    fields.iter().map(|field| (field.name.as_str(), Value::from(&field.value)))
}

fn parse_object<'a, T: Deserialize<'a>>(fields: &'a [data::Field]) -> serde_json::Result<Option<T>> {
    let entries = pairs(fields).map(|(name, value)| (Value::Text(name), value));
    (!fields.is_empty()).then(|| T::deserialize(MapDeserializer::new(entries))).transpose()
}

#[cold]
fn missing(field: &str) -> Failure {
    Failure::missing(format!("the row has no `{field}`"))
}
