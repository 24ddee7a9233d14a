use serde::Serialize;

use crate::bindings::data;
use crate::value::to_json;
use crate::{Failure, Result};

/// What a scorer concluded.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// A pass or a fail.
    Boolean(bool),
    /// A whole number.
    Integer(i32),
    /// A measurement. NaN and infinities become errors.
    Number(f64),
    /// A category. `yes`, `no`, `pass` and `fail` count as verdicts.
    Label(String),
    /// JSON text, which is stored but enters no metric.
    Json(String),
    /// This one feedback failed; the others of the call stand.
    Failed(Failure),
}

/// One result of a scorer on one row.
#[derive(Clone, Debug, PartialEq)]
pub struct Feedback {
    /// The name that metrics are grouped under, if it is not the scorer's.
    pub name: Option<String>,
    /// The value.
    pub outcome: Outcome,
    /// The reason for the value.
    pub rationale: Option<String>,
    /// The remaining parts, as a JSON object.
    pub extra: Option<String>,
}

impl Feedback {
    /// Feedback under the scorer's name.
    #[inline]
    pub fn new(value: impl Into<Outcome>) -> Self {
        Self { name: None, outcome: value.into(), rationale: None, extra: None }
    }

    /// Feedback under a name of its own, which the scorer's [`Plan`](crate::Plan) lists.
    pub fn named(name: impl Into<String>, value: impl Into<Outcome>) -> Self {
        Self { name: Some(name.into()), ..Self::new(value) }
    }

    /// Gives the reason for the value.
    pub fn rationale(self, rationale: impl Into<String>) -> Self {
        Self { rationale: Some(rationale.into()), ..self }
    }

    /// Stores an object with the feedback.
    pub fn metadata(self, metadata: impl Serialize) -> Self {
        self.with_extra("metadata", &to_json(&metadata))
    }

    /// Names the span that the feedback is about.
    pub fn span_id(self, id: &str) -> Self {
        self.with_extra("span_id", &to_json(id))
    }

    /// Says who gave it: `kind` is `CODE`, `LLM_JUDGE` or `HUMAN`.
    pub fn source(self, kind: &str, id: &str) -> Self {
        self.with_extra("source", &to_json(&serde_json::json!({ "type": kind, "id": id })))
    }

    /// Adds numbers that the host sums over all rows and hands to [`Scorer::total`](crate::Scorer::total).
    pub fn counts(self, counts: &[impl Serialize]) -> Self {
        self.with_extra("counts", &to_json(counts))
    }

    /// Passes or fails the row on a value that is not a verdict by itself, such as a number.
    pub fn passed(self, passed: bool) -> Self {
        self.with_extra("passed", if passed { "true" } else { "false" })
    }

    fn with_extra(self, key: &str, json: &str) -> Self {
        let (earlier, separator) = self.extra.as_ref().map_or(("", "{\""), |extra| (&extra[..extra.len() - 1], ",\""));
        Self { extra: Some([earlier, separator, key, "\":", json, "}"].concat()), ..self }
    }
}

/// What a scorer function may return: a value, [`Feedback`], several of them, or an `Option` or `Result` of those.
///
/// `None` and an empty list mean that the scorer does not apply, and the row is skipped.
pub trait IntoFeedback {
    /// The feedback of the call.
    fn into_feedback(self) -> Result<Vec<Feedback>>;
}

macro_rules! outcomes {
    ($($type:ty => $convert:expr),+ $(,)?) => {$(
        impl From<$type> for Outcome {
            #[inline]
            fn from(value: $type) -> Self {
                $convert(value)
            }
        }

        impl IntoFeedback for $type {
            #[inline]
            fn into_feedback(self) -> Result<Vec<Feedback>> {
                Feedback::new(self).into_feedback()
            }
        }
    )+};
}

outcomes! {
    bool => Outcome::Boolean,
    i32 => Outcome::Integer,
    i64 => |value| i32::try_from(value).map_or(Outcome::Number(value as f64), Outcome::Integer),
    u32 => |value| Outcome::from(i64::from(value)),
    u64 => |value| i32::try_from(value).map_or(Outcome::Number(value as f64), Outcome::Integer),
    usize => |value| Outcome::from(value as u64),
    f32 => |value| Outcome::Number(f64::from(value)),
    f64 => Outcome::Number,
    &str => |value| Outcome::Label(String::from(value)),
    String => Outcome::Label,
    serde_json::Value => json_outcome,
    Failure => Outcome::Failed,
}

fn json_outcome(value: serde_json::Value) -> Outcome {
    match value {
        serde_json::Value::Bool(verdict) => verdict.into(),
        serde_json::Value::String(label) => label.into(),
        serde_json::Value::Number(number) => match number.as_i64() {
            Some(integer) => integer.into(),
            None => number.as_f64().unwrap_or(f64::NAN).into(),
        },
        other => Outcome::Json(other.to_string()),
    }
}

impl IntoFeedback for Feedback {
    #[inline]
    fn into_feedback(self) -> Result<Vec<Feedback>> {
        Ok(vec![self])
    }
}

impl IntoFeedback for Vec<Feedback> {
    fn into_feedback(self) -> Result<Vec<Feedback>> {
        Ok(self)
    }
}

impl<const N: usize> IntoFeedback for [Feedback; N] {
    fn into_feedback(self) -> Result<Vec<Feedback>> {
        Ok(self.into())
    }
}

impl<T: IntoFeedback> IntoFeedback for Option<T> {
    fn into_feedback(self) -> Result<Vec<Feedback>> {
        self.map_or(Ok(Vec::new()), T::into_feedback)
    }
}

impl<T: IntoFeedback, E: Into<Failure>> IntoFeedback for Result<T, E> {
    fn into_feedback(self) -> Result<Vec<Feedback>> {
        self.map_err(Into::into)?.into_feedback()
    }
}

impl From<Feedback> for data::Feedback {
    #[inline]
    fn from(Feedback { name, outcome, rationale, extra }: Feedback) -> Self {
        let outcome = match outcome {
            Outcome::Boolean(value) => data::Outcome::Boolean(value),
            Outcome::Integer(value) => data::Outcome::Integer(value),
            Outcome::Number(value) => data::Outcome::Number(value),
            Outcome::Label(value) => data::Outcome::Label(value),
            Outcome::Json(value) => data::Outcome::Json(value),
            Outcome::Failed(failure) => data::Outcome::Failed(failure.into()),
        };
        Self { name, outcome, rationale, extra }
    }
}
