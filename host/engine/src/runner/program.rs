//! Unsandboxed code, spoken to in JSON. `docs/guides/command.md` gives the protocol.

use std::time::Duration;

use async_trait::async_trait;
use scorebox_model::text::excerpt;
use scorebox_model::{Arguments, Entry, Extra, Failure, Feedback, Field, Json, Kind, Outcome, Plan, Step, Value, code};
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use super::prediction::Reply;

/// The user's own code, outside the sandbox: a subprocess, or callbacks of the calling program.
#[async_trait]
pub trait Program: Send + Sync {
    /// Its entries of `kind`, each with its plan.
    async fn entries(&self, kind: Kind) -> Result<Vec<(Entry, Plan)>, Failure>;

    /// Sends the entry `entry` one JSON request, and returns its JSON reply.
    async fn exchange(&self, entry: &str, request: String, timeout: Duration) -> Result<String, Failure>;

    /// After the last row: a reply that no request was waiting for.
    async fn leftover(&self) -> Option<String> {
        None
    }
}

/// Stands for a program whose results are stored, and which is not at hand.
pub struct Stored;

#[async_trait]
impl Program for Stored {
    async fn entries(&self, _kind: Kind) -> Result<Vec<(Entry, Plan)>, Failure> {
        Ok(Vec::new())
    }

    async fn exchange(&self, _entry: &str, _request: String, _timeout: Duration) -> Result<String, Failure> {
        Err(Failure::new(code::DENIED, "a run folder cannot start its programs"))
    }
}

pub async fn score(program: &dyn Program, step: &Step, arguments: &Arguments<'_>) -> Result<Vec<Feedback>, Failure> {
    let line = program.exchange(&step.entry, request(arguments), step.limits.timeout()).await?;
    let unreadable = |cause: serde_json::Error| Failure {
        details: Some(excerpt(&line, 2000)),
        ..Failure::new(
            code::INVALID_SCORER_VALUE,
            format!("its reply is not a value, a feedback or a list of feedback: {cause}"),
        )
    };
    let replies = match serde_json::from_str(&line).map_err(unreadable)? {
        serde_json::Value::Null => Vec::new(),
        list @ serde_json::Value::Array(_) => serde_json::from_value(list).map_err(unreadable)?,
        object @ serde_json::Value::Object(_) => match serde_json::from_value(object).map_err(unreadable)? {
            FeedbackReply { name: None, error: Some(error), .. } => return Err(error.into_failure(code::SCORER_ERROR)),
            reply => vec![reply],
        },
        value => return Ok(vec![Feedback::new(value.into())]),
    };
    replies.into_iter().filter_map(FeedbackReply::into_feedback).collect()
}

pub async fn predict(program: &dyn Program, step: &Step, arguments: &Arguments<'_>) -> Reply {
    #[derive(Deserialize)]
    struct Envelope<'a> {
        #[serde(borrow, default, deserialize_with = "present")]
        outputs: Option<Json<'a>>,
        error: Option<ErrorReply>,
    }
    let line = match program.exchange(&step.entry, request(arguments), step.limits.timeout()).await {
        Ok(line) => line,
        Err(failure) => return Reply { outputs: Err(failure), extra: None },
    };
    match serde_json::from_str(&line).ok().filter(|_| line.trim_start().starts_with('{')) {
        Some(Envelope { error: Some(error), .. }) => {
            Reply { outputs: Err(error.into_failure(code::PREDICT_ERROR)), extra: Some(line) }
        }
        Some(Envelope { outputs: Some(outputs), .. }) => Reply { outputs: Ok(outputs.into_owned()), extra: Some(line) },
        _ => {
            let unreadable =
                |_| Failure::new(code::PREDICT_ERROR, format!("its reply is not JSON: {}", excerpt(&line, 200)));
            Reply { outputs: Json::parse(&line).map(Json::into_owned).map_err(unreadable), extra: None }
        }
    }
}

pub async fn aggregate(program: &dyn Program, step: &Step, name: &str, values: &[f64]) -> Result<f64, Failure> {
    let request = serde_json::json!({ "aggregate": name, "values": values }).to_string();
    let line = program.exchange(&step.entry, request, step.limits.timeout()).await?;
    serde_json::from_str(&line).map_err(|_| Failure::new(code::SCORER_ERROR, excerpt(&line, 500)))
}

/// Tells a key that holds null from one that is absent.
fn present<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

#[derive(Deserialize)]
struct FeedbackReply {
    name: Option<String>,
    #[serde(default, deserialize_with = "present")]
    value: Option<serde_json::Value>,
    rationale: Option<String>,
    error: Option<ErrorReply>,
    #[serde(flatten)]
    extra: Extra,
}

impl FeedbackReply {
    fn into_feedback(self) -> Option<Result<Feedback, Failure>> {
        let outcome = match (self.error, self.value) {
            (Some(error), _) => Outcome::Failed(Box::new(error.into_failure(code::SCORER_ERROR))),
            (None, Some(serde_json::Value::Null)) => return None,
            (None, Some(value)) => value.into(),
            (None, None) => {
                return Some(Err(Failure::new(
                    code::INVALID_SCORER_VALUE,
                    "its reply has neither `value` nor `error`",
                )));
            }
        };
        let extra = (self.extra != Extra::default()).then(|| Json::of(&self.extra).get().to_owned());
        Some(Ok(Feedback { name: self.name, outcome, rationale: self.rationale, extra, passed: None }))
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an `error` that is text, or an object with `code` and `message`")]
enum ErrorReply {
    Message(String),
    Failure(Failure),
}

impl ErrorReply {
    fn into_failure(self, default_code: &str) -> Failure {
        match self {
            Self::Message(message) => Failure::new(default_code, message),
            Self::Failure(failure) => failure,
        }
    }
}

/// The arguments as one JSON object, with the context's fields at the top.
fn request(arguments: &Arguments<'_>) -> String {
    struct Shown<T>(T);

    impl Serialize for Shown<Value<'_>> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            match self.0 {
                Value::Text(text) => text.serialize(serializer),
                Value::Json(text) => Json::parse(text).map_err(serde::ser::Error::custom)?.serialize(serializer),
            }
        }
    }

    impl Serialize for Shown<&[Field<'_>]> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_map(self.0.iter().map(|field| (field.name, Shown(field.value))))
        }
    }

    impl Serialize for Shown<&Arguments<'_>> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let mut map = serializer.serialize_map(None)?;
            map.serialize_entry("inputs", &Shown(&self.0.inputs[..]))?;
            map.serialize_entry("outputs", &self.0.outputs.map(Shown))?;
            map.serialize_entry("expectations", &Shown(&self.0.expectations[..]))?;
            self.0.context.iter().try_for_each(|field| map.serialize_entry(field.name, &Shown(field.value)))?;
            map.end()
        }
    }

    serde_json::to_string(&Shown(arguments)).expect("arguments hold valid JSON")
}
