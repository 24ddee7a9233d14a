use scorebox_model::{Arguments, Field, Value};
use serde::{Deserialize, Serialize};

/// [`Arguments`] that outlive their row, for a call that waits on the network.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OwnedArguments {
    inputs: Vec<(String, OwnedValue)>,
    outputs: Option<OwnedValue>,
    expectations: Vec<(String, OwnedValue)>,
    context: Vec<(String, OwnedValue)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct OwnedValue {
    text: String,
    is_json: bool,
}

impl OwnedValue {
    fn new(value: Value<'_>) -> Self {
        Self { text: value.as_str().to_owned(), is_json: matches!(value, Value::Json(_)) }
    }

    fn get(&self) -> Value<'_> {
        if self.is_json { Value::Json(&self.text) } else { Value::Text(&self.text) }
    }
}

impl From<&Arguments<'_>> for OwnedArguments {
    fn from(arguments: &Arguments<'_>) -> Self {
        let own = |fields: &[Field<'_>]| fields.iter().map(|f| (f.name.to_owned(), OwnedValue::new(f.value))).collect();
        Self {
            inputs: own(&arguments.inputs),
            outputs: arguments.outputs.map(OwnedValue::new),
            expectations: own(&arguments.expectations),
            context: own(&arguments.context),
        }
    }
}

impl OwnedArguments {
    /// As [`Arguments::size`].
    pub fn size(&self) -> usize {
        let fields = self.inputs.iter().chain(&self.expectations).chain(&self.context);
        fields.map(|(_, value)| value).chain(&self.outputs).map(|value| value.text.len()).sum()
    }

    /// The arguments as a call takes them.
    pub fn borrow(&self) -> Arguments<'_> {
        fn lend(fields: &[(String, OwnedValue)]) -> Vec<Field<'_>> {
            fields.iter().map(|(name, value)| Field { name, value: value.get() }).collect()
        }
        Arguments {
            inputs: lend(&self.inputs),
            outputs: self.outputs.as_ref().map(OwnedValue::get),
            expectations: lend(&self.expectations),
            context: lend(&self.context),
        }
    }
}
