use serde::Deserialize;
use serde::de::value::MapDeserializer;

use crate::bindings::data;
use crate::packed::{Packed, Part};
use crate::{Failure, Result, Value};

/// The fields of one row that the [`Plan`](crate::Plan) asked for, under the same names: `answer`, `outputs`,
/// `inputs.question`, `expectations.expected_response`, `tool_calls` and so on.
#[derive(Clone, Debug, Default)]
pub struct Row(pub(crate) Packed);

impl Row {
    /// The field as it came, if the row has it.
    #[inline]
    pub fn find(&self, field: &str) -> Option<Value<'_>> {
        let (part, name) = locate(field);
        self.0.fields(part).find(|(found, _)| *found == name).map(|(_, value)| value)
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
            "inputs" => parse_object(self.inputs()),
            "expectations" => parse_object(self.expectations()),
            _ => self.find(field).map_or(Ok(None), Option::deserialize),
        };
        parsed.map_err(|error| Failure::new(format!("cannot read `{field}`: {error}")))
    }

    /// The inputs, by name.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, Value<'_>)> {
        self.0.fields(Part::Inputs)
    }

    /// The expectations, by name.
    pub fn expectations(&self) -> impl Iterator<Item = (&str, Value<'_>)> {
        self.0.fields(Part::Expectations)
    }

    /// Adds a field, for tests: `Row::default().with("answer", "Paris").with("expectations.cities", json!(["Paris"]))`.
    pub fn with(mut self, field: &str, value: impl Into<serde_json::Value>) -> Self {
        let (part, name) = locate(field);
        self.0.push(part, name, Value::from(&data::Value::from(value.into())));
        self
    }
}

#[inline]
fn locate(field: &str) -> (Part, &str) {
    if let Some(name) = field.strip_prefix("expectations.") {
        (Part::Expectations, name)
    } else if let Some(name) = field.strip_prefix("inputs.") {
        (Part::Inputs, name)
    } else if field == "outputs" {
        (Part::Outputs, "")
    } else {
        (Part::Context, field)
    }
}

fn parse_object<'a, T: Deserialize<'a>>(
    fields: impl Iterator<Item = (&'a str, Value<'a>)>,
) -> serde_json::Result<Option<T>> {
    let mut entries = fields.map(|(name, value)| (Value::Text(name), value)).peekable();
    entries.peek().is_some().then(|| T::deserialize(MapDeserializer::new(entries))).transpose()
}

#[cold]
fn missing(field: &str) -> Failure {
    Failure::missing(format!("the row has no `{field}`"))
}
