//! What an entry reads of a row. Plugins and manifests name a field in text, which is parsed here and nowhere else.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text::{did_you_mean, excerpt};

/// One field that an entry reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Need {
    /// Written as `answer` or `expectations.expected_response`.
    pub field: RowField,
    /// Whether a row without it is an error.
    #[serde(default = "required_by_default")]
    pub required: bool,
}

fn required_by_default() -> bool {
    true
}

/// A part of a row, or something worked out from one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum RowField {
    /// All inputs, or the one of this name.
    Inputs(Option<String>),
    /// The outputs as the app gave them.
    Outputs,
    /// All expectations, or the one of this name.
    Expectations(Option<String>),
    /// What arrives in a plugin's `context`.
    Derived(DerivedField),
}

/// A field that the host derives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "`docs/reference/interface.md` gives the shape of each")]
pub enum DerivedField {
    Tags,
    Answer,
    OutputText,
    InputText,
    Trace,
    Retrievals,
    ToolCalls,
    Tools,
    TraceSummary,
    Session,
    Turns,
    History,
    Rankings,
}

/// In the enum's order.
const DERIVED: [(DerivedField, &str); 13] = [
    (DerivedField::Tags, "tags"),
    (DerivedField::Answer, "answer"),
    (DerivedField::OutputText, "output_text"),
    (DerivedField::InputText, "input_text"),
    (DerivedField::Trace, "trace"),
    (DerivedField::Retrievals, "retrievals"),
    (DerivedField::ToolCalls, "tool_calls"),
    (DerivedField::Tools, "tools"),
    (DerivedField::TraceSummary, "trace_summary"),
    (DerivedField::Session, "session"),
    (DerivedField::Turns, "turns"),
    (DerivedField::History, "history"),
    (DerivedField::Rankings, "rankings"),
];

impl DerivedField {
    /// The length of a table that is indexed by `field as usize`.
    pub const COUNT: usize = DERIVED.len();

    /// Its key in a plugin's `context`.
    #[inline]
    pub fn name(self) -> &'static str {
        DERIVED[self as usize].1
    }
}

impl FromStr for RowField {
    type Err = UnknownField;

    fn from_str(text: &str) -> Result<Self, UnknownField> {
        let (part, key) = match text.split_once('.') {
            Some((part, key)) => (part, Some(key.to_owned())),
            None => (text, None),
        };
        match part {
            "inputs" => Ok(Self::Inputs(key)),
            "expectations" => Ok(Self::Expectations(key)),
            _ if text == "outputs" => Ok(Self::Outputs),
            _ => match DERIVED.iter().find(|(_, name)| *name == text) {
                Some((field, _)) => Ok(Self::Derived(*field)),
                None => Err(UnknownField(text.to_owned())),
            },
        }
    }
}

impl fmt::Display for RowField {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inputs(None) => formatter.write_str("inputs"),
            Self::Inputs(Some(key)) => write!(formatter, "inputs.{key}"),
            Self::Outputs => formatter.write_str("outputs"),
            Self::Expectations(None) => formatter.write_str("expectations"),
            Self::Expectations(Some(key)) => write!(formatter, "expectations.{key}"),
            Self::Derived(field) => formatter.write_str(field.name()),
        }
    }
}

impl TryFrom<String> for RowField {
    type Error = UnknownField;

    fn try_from(text: String) -> Result<Self, UnknownField> {
        text.parse()
    }
}

impl From<RowField> for String {
    fn from(field: RowField) -> Self {
        field.to_string()
    }
}

/// A name that is no [`RowField`].
#[derive(Debug)]
pub struct UnknownField(String);

impl std::error::Error for UnknownField {}

impl fmt::Display for UnknownField {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = ["inputs", "outputs", "expectations"].into_iter().chain(DERIVED.map(|(_, name)| name));
        let list = known.clone().collect::<Vec<_>>().join("`, `");
        let guess = did_you_mean(&self.0, known);
        write!(formatter, "rows have no field `{}`; the fields are `{list}`{guess}", excerpt(&self.0, 60))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_stored_as_it_was_written() {
        let parts = ["inputs", "inputs.", "inputs.a.b[0]", "outputs", "expectations", "expectations.expected_response"];
        for text in parts.into_iter().chain(DERIVED.map(|(_, name)| name)) {
            let stored = format!(r#"{{"field":"{text}","required":true}}"#);
            assert_eq!(serde_json::to_string(&serde_json::from_str::<Need>(&stored).unwrap()).unwrap(), stored);
        }
    }

    #[test]
    fn an_unknown_field_is_refused_with_a_guess() {
        let error = serde_json::from_str::<Need>(r#"{"field": "tool_call"}"#).unwrap_err();
        assert!(error.to_string().contains("did you mean `tool_calls`"), "{error}");
        assert!("outputs.answer".parse::<RowField>().is_err());
    }
}
