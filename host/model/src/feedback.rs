use serde::{Deserialize, Serialize};

use crate::{Failure, Json, Object};

/// What a scorer concluded.
///
/// Run folders store this type by position: add variants at the end only.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// A pass or a fail.
    Boolean(bool),
    /// A whole number.
    Integer(i32),
    /// A measurement.
    Number(f64),
    /// A category.
    Label(String),
    /// JSON text, which enters no metric.
    Json(String),
    /// No value.
    Failed(Box<Failure>),
}

impl Outcome {
    /// The verdict that this is by itself: a boolean, or `yes`, `no`, `pass` or `fail` in any case.
    pub fn verdict(&self) -> Option<bool> {
        let is_any = |label: &str, words: [&str; 2]| words.iter().any(|word| label.eq_ignore_ascii_case(word));
        match self {
            Self::Boolean(verdict) => Some(*verdict),
            Self::Label(label) if is_any(label, ["yes", "pass"]) => Some(true),
            Self::Label(label) if is_any(label, ["no", "fail"]) => Some(false),
            _ => None,
        }
    }

    /// What this counts as in a mean.
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Integer(value) => Some(f64::from(*value)),
            Self::Number(value) => Some(*value),
            _ => self.verdict().map(f64::from),
        }
    }

    /// The value as JSON, unless this is a failure.
    pub fn to_json(&self) -> Option<Json<'_>> {
        match self {
            Self::Boolean(value) => Some(Json::of(value)),
            Self::Integer(value) => Some(Json::of(value)),
            Self::Number(value) => Some(Json::of(value)),
            Self::Label(value) => Some(Json::of(value)),
            Self::Json(text) => Json::parse(text).ok(),
            Self::Failed(_) => None,
        }
    }

    /// The failure, if this is one.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) => Some(failure),
            _ => None,
        }
    }
}

impl From<serde_json::Value> for Outcome {
    fn from(value: serde_json::Value) -> Self {
        match value {
            serde_json::Value::Bool(verdict) => Self::Boolean(verdict),
            serde_json::Value::String(label) => Self::Label(label),
            serde_json::Value::Number(number) => match number.as_i64().map(i32::try_from) {
                Some(Ok(integer)) => Self::Integer(integer),
                _ => Self::Number(number.as_f64().unwrap_or(f64::NAN)),
            },
            other => Self::Json(other.to_string()),
        }
    }
}

/// One result of a scorer on one row.
///
/// Run folders store this type by position: whatever is new goes into `extra`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    /// The name that metrics are grouped under, if it is not the scorer's.
    pub name: Option<String>,
    /// The value.
    pub outcome: Outcome,
    /// The reason for the value.
    pub rationale: Option<String>,
    /// Its metadata, source and counts.
    pub extra: Option<EncodedExtra>,
    /// Whether the row passed, which the engine works out from the value and `pass_if`. A measurement has none.
    pub passed: Option<bool>,
}

impl Feedback {
    /// Feedback under the scorer's name, with nothing but a value.
    pub fn new(outcome: Outcome) -> Self {
        Self { name: None, outcome, rationale: None, extra: None, passed: None }
    }

    /// Its `extra`, which is empty if it has none.
    pub fn decode_extra(&self) -> serde_json::Result<Extra> {
        match &self.extra {
            Some(encoded) => serde_json::from_str(&encoded.0),
            None => Ok(Extra::default()),
        }
    }
}

/// An [`Extra`] as the JSON that plugins give and run folders store.
///
/// It is decoded only on demand, as statistics read every feedback of a run and need none of it. The text also keeps
/// the digits and the unknown keys that a plugin wrote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct EncodedExtra(pub(crate) String);

impl EncodedExtra {
    /// What a plugin sent, which may turn out to be malformed when it is decoded.
    #[inline]
    pub fn unchecked(json: String) -> Self {
        Self(json)
    }

    /// The text as it is stored.
    #[inline]
    pub fn json(&self) -> &str {
        &self.0
    }
}

/// The optional parts of a [`Feedback`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Extra {
    /// Free-form notes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
    /// The span that the feedback is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span_id: Option<String>,
    /// Who gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// Numbers to sum for a corpus metric.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub counts: Vec<f64>,
    /// The scorer's own verdict on its value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passed: Option<bool>,
}

impl Extra {
    /// The form in which a [`Feedback`] holds it.
    pub fn encode(&self) -> EncodedExtra {
        EncodedExtra(serde_json::to_string(self).expect("it has a JSON form"))
    }
}

/// Who gave a feedback, in MLflow's terms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// `CODE`, `LLM_JUDGE` or `HUMAN`.
    #[serde(rename = "type")]
    pub kind: String,
    /// A scorer, a model or a person.
    #[serde(default)]
    pub id: String,
}
