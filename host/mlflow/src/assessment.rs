//! Feedback and expectations in MLflow's wire form.

use indexmap::IndexMap;
use scorebox_model::{Extra, Failure, Feedback, Json, Object, Outcome, Source, code};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::text::{cut, python_json};

/// The metadata key that says which run gave an assessment.
pub(crate) const SOURCE_RUN: &str = "mlflow.assessment.sourceRunId";
pub(crate) const SCORER_DIGEST: &str = "mlflow.assessment.scorerDigest";
/// The metadata key for a verdict that does not follow from the value, as with `pass_if`.
pub(crate) const PASSED: &str = "scorebox.passed";
/// The metadata key that marks an assessment as scorebox's: the run folder's id, and the id that we gave it.
pub(crate) const ORIGIN: &str = "scorebox.origin";
/// The metadata key that marks an assessment as one of `watch`.
pub(crate) const WATCHED: &str = "scorebox.watch";
/// The metadata key for the assessments that this one replaced, of which their runs still need the values.
const EARLIER: &str = "scorebox.earlier";
/// MySQL holds 64 KiB of metadata, in which these are escaped once more.
const MAX_EARLIER_BYTES: usize = 24 << 10;

/// Protocol buffers refuse a value that nests much deeper.
const DEEPEST_VALUE: usize = 20;
pub(crate) const LONGEST_NAME: usize = 250;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Assessment {
    pub assessment_id: String,
    pub assessment_name: String,
    pub span_id: Option<String>,
    pub source: Giver,
    pub create_time: String,
    pub last_update_time: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub feedback: Option<Content>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expectation: Option<Content>,
    pub rationale: Option<String>,
    pub metadata: IndexMap<String, String>,
    /// False once another assessment has overridden it.
    pub valid: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Giver {
    pub source_type: String,
    pub source_id: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Content {
    /// Every number in it is a double, so `serialized_value` holds whatever that would change.
    value: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    serialized_value: Option<Serialized>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Fault>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Serialized {
    serialization_format: String,
    value: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Fault {
    error_code: String,
    error_message: String,
    stack_trace: Option<String>,
}

impl Assessment {
    /// One with no value, id or time yet.
    pub fn new(name: &str, source_type: &str, source_id: &str) -> Self {
        let source = Giver { source_type: source_type.to_owned(), source_id: cut(source_id, LONGEST_NAME) };
        Self { assessment_name: cut(name, LONGEST_NAME), source, valid: Some(true), ..Self::default() }
    }

    pub fn is_valid(&self) -> bool {
        self.valid != Some(false)
    }

    /// The id that we gave it, which Databricks may have replaced.
    pub fn own_id(&self) -> &str {
        self.origin().map_or(&self.assessment_id, |(_, id)| id)
    }

    /// Whether it is feedback of the same name as `ours`, from another run of scorebox, that nobody has overridden.
    pub fn is_replaced_by(&self, ours: &Self) -> bool {
        let is_from_another_run = self.origin().zip(ours.origin()).is_some_and(|(theirs, ours)| theirs.0 != ours.0);
        let are_feedback = self.feedback.is_some() && ours.feedback.is_some();
        is_from_another_run && are_feedback && self.is_valid() && self.assessment_name == ours.assessment_name
    }

    /// Takes `replaced` and what that had replaced into its metadata, unless there is no room.
    pub fn keep(&mut self, replaced: &Self) -> bool {
        let mut bare = replaced.clone();
        bare.metadata.shift_remove(EARLIER);
        let all = Json::of(&[self.earlier(), replaced.earlier(), vec![bare]].concat());
        let has_room = all.get().len() <= MAX_EARLIER_BYTES;
        if has_room {
            self.metadata.insert(EARLIER.to_owned(), all.get().to_owned());
        }
        has_room
    }

    /// Those that it has kept.
    pub fn earlier(&self) -> Vec<Self> {
        self.metadata.get(EARLIER).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    pub fn is_among(&self, all: &[Self]) -> bool {
        all.iter().any(|other| other.own_id() == self.own_id())
    }

    fn origin(&self) -> Option<(&str, &str)> {
        self.metadata.get(ORIGIN)?.rsplit_once(' ')
    }

    pub fn source_run(&self) -> Option<&str> {
        self.metadata.get(SOURCE_RUN).map(String::as_str)
    }

    /// This as a scorer's result, if it is feedback.
    pub fn to_feedback(&self) -> Option<Feedback> {
        let outcome = self.feedback.as_ref()?.outcome();
        let is_note = |key: &str| !key.starts_with("mlflow.") && ![PASSED, ORIGIN, EARLIER, WATCHED].contains(&key);
        let notes = self.metadata.iter().filter(|(key, _)| is_note(key));
        let notes: Object = notes.map(|(key, value)| (key.clone(), json!(value))).collect();
        let extra = Extra {
            metadata: (!notes.is_empty()).then_some(notes),
            source: Some(Source { kind: self.source.source_type.clone(), id: self.source.source_id.clone() }),
            ..Extra::default()
        };
        Some(Feedback {
            name: Some(self.assessment_name.clone()),
            passed: self.metadata.get(PASSED).and_then(|passed| passed.parse().ok()).or(outcome.verdict()),
            outcome,
            rationale: self.rationale.clone(),
            extra: Some(extra.encode()),
        })
    }
}

impl Content {
    pub fn of_outcome(outcome: &Outcome) -> Self {
        let Some(json) = outcome.to_json() else {
            let unreadable = Failure::new(code::INVALID_SCORER_VALUE, "the value is not JSON");
            let Failure { code, message, details } = outcome.failure().cloned().unwrap_or(unreadable);
            let error = Fault { error_code: code, error_message: message, stack_trace: details };
            return Self { error: Some(error), ..Self::default() };
        };
        let text = python_json(&json);
        match serde_json::from_str(&text).ok().filter(|value| depth(value) <= DEEPEST_VALUE) {
            Some(value) if matches!(outcome, Outcome::Integer(_) | Outcome::Json(_)) => Self::exact(value, text),
            value => Self { value: value.unwrap_or(Value::String(text)), ..Self::default() },
        }
    }

    pub fn of_expectation(json: &Json<'_>) -> Self {
        let text = python_json(json);
        let fits_a_double = |value: &Value| value.as_i64().is_none_or(|integer| integer.unsigned_abs() < 1 << 53);
        match serde_json::from_str(&text).ok().filter(|value| depth(value) == 0 && fits_a_double(value)) {
            Some(value) => Self { value, ..Self::default() },
            None => Self::exact(Value::Null, text),
        }
    }

    fn exact(value: Value, text: String) -> Self {
        let serialized = Serialized { serialization_format: "JSON_FORMAT".to_owned(), value: text };
        Self { value, serialized_value: Some(serialized), error: None }
    }

    pub fn value(&self) -> Value {
        let exact = self.serialized_value.as_ref().and_then(|serialized| serde_json::from_str(&serialized.value).ok());
        exact.unwrap_or_else(|| self.value.clone())
    }

    fn outcome(&self) -> Outcome {
        match self.error.clone() {
            Some(Fault { error_code: code, error_message: message, stack_trace: details }) => {
                Outcome::Failed(Box::new(Failure { code, message, details }))
            }
            None => self.value().into(),
        }
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_outcome_comes_back() {
        let failure = Outcome::Failed(Box::new(Failure::new("TRAP", "it crashed")));
        let list = Outcome::Json("[1,2.5]".to_owned());
        for outcome in [Outcome::Boolean(false), Outcome::Integer(3), Outcome::Number(3.0), failure, list] {
            let wire = serde_json::to_string(&Content::of_outcome(&outcome)).unwrap();
            assert_eq!(serde_json::from_str::<Content>(&wire).unwrap().outcome(), outcome);
        }
    }

    #[test]
    fn a_value_too_deep_for_the_server_goes_as_text() {
        let deep = "[".repeat(40) + &"]".repeat(40);
        assert_eq!(Content::of_outcome(&Outcome::Json(deep.clone())).value(), deep);
    }
}
