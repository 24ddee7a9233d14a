//! Unsandboxed code, spoken to in JSON. `docs/guides/command.md` gives the protocol.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use scorebox_model::text::excerpt;
use scorebox_model::{Arguments, Entry, Extra, Failure, Feedback, Field, Json, Kind, Outcome, Plan, Step, Value, code};
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use super::interface::{Backend, Invocation};
use super::prediction::AppReply;
use super::reported::failure_from;

/// One request to a [`Program`].
pub struct ProgramCall {
    /// Whether it asks for feedback or for outputs.
    pub kind: Kind,
    /// A JSON object.
    pub request: String,
    /// How long the program may work on it. Waiting for a turn does not count.
    pub timeout: Duration,
}

/// What came of a [`ProgramCall`].
pub struct Exchanged {
    /// A JSON object with `value`, `feedback`, `outputs` or `error`.
    pub reply: Result<String, Failure>,
    /// How long the program worked on it.
    pub elapsed: Duration,
}

impl From<Failure> for Exchanged {
    fn from(failure: Failure) -> Self {
        Self { reply: Err(failure), elapsed: Duration::ZERO }
    }
}

/// The user's own code, outside the sandbox: a subprocess, or callbacks of the calling program.
#[async_trait]
pub trait Program: Send + Sync {
    /// Its entries of `kind`, each with its plan. `timeout` is that of its calls.
    async fn entries(&self, kind: Kind, timeout: Duration) -> Result<Vec<(Entry, Plan)>, Failure>;

    /// Makes one call to the entry `entry`.
    async fn exchange(&self, entry: &str, call: ProgramCall) -> Exchanged;
}

/// Stands for a program whose results are stored, and which is not at hand.
pub struct Absent;

#[async_trait]
impl Program for Absent {
    async fn entries(&self, _kind: Kind, _timeout: Duration) -> Result<Vec<(Entry, Plan)>, Failure> {
        Ok(Vec::new())
    }

    async fn exchange(&self, _entry: &str, _call: ProgramCall) -> Exchanged {
        Failure::new(code::DENIED, "a run folder cannot start its programs").into()
    }
}

/// A [`Program`] as a step's backend.
pub struct Unsandboxed(pub Arc<dyn Program>);

#[async_trait]
impl Backend for Unsandboxed {
    async fn score(&self, call: &Invocation<'_>, arguments: &Arguments<'_>) -> Result<Vec<Feedback>, Failure> {
        let reply = ask_scorer(&*self.0, call.step, request(arguments)).await?;
        let listed = match reply.feedback {
            Some(listed) => listed,
            None => vec![reply.own],
        };
        listed.into_iter().filter_map(FeedbackReply::into_feedback).collect()
    }

    async fn predict(&self, call: &Invocation<'_>, arguments: &Arguments<'_>) -> (AppReply, Duration) {
        let step = call.step;
        let call = ProgramCall { kind: Kind::Adapter, request: request(arguments), timeout: step.limits.timeout() };
        let Exchanged { reply, elapsed } = self.0.exchange(&step.entry, call).await;
        let reply = match reply {
            Ok(line) => read_prediction(line),
            Err(failure) => AppReply { outputs: Err(failure), extra: None },
        };
        (reply, elapsed)
    }

    async fn aggregate(&self, call: &Invocation<'_>, name: &str, values: &[f64]) -> Result<f64, Failure> {
        let request = serde_json::json!({ "aggregate": name, "values": values }).to_string();
        let value = ask_scorer(&*self.0, call.step, request).await?.own.value.and_then(|value| value.as_f64());
        value.ok_or_else(|| Failure::new(code::SCORER_ERROR, "its `value` is not a number"))
    }
}

async fn ask_scorer(program: &dyn Program, step: &Step, request: String) -> Result<ScorerReply, Failure> {
    let call = ProgramCall { kind: Kind::Scorer, request, timeout: step.limits.timeout() };
    let line = program.exchange(&step.entry, call).await.reply?;
    let reply: ScorerReply = serde_json::from_str(&line).map_err(|cause| Failure {
        details: Some(excerpt(&line, 2000)),
        ..Failure::new(code::INVALID_SCORER_VALUE, format!("its reply cannot be read as feedback: {cause}"))
    })?;
    // An error beside a name is that feedback's alone.
    let is_one_named_feedback = reply.own.name.is_some() && reply.feedback.is_none();
    match failure_from(&reply.own.error) {
        Some(failure) if !is_one_named_feedback => Err(failure),
        _ if reply.feedback.is_some() && reply.own.value.as_ref().is_some_and(|value| !value.is_null()) => {
            Err(Failure::new(code::INVALID_SCORER_VALUE, "its reply has both `value` and `feedback`; give one"))
        }
        _ => Ok(reply),
    }
}

fn read_prediction(line: String) -> AppReply {
    #[derive(Deserialize)]
    struct Line<'a> {
        #[serde(borrow)]
        outputs: Option<Json<'a>>,
        #[serde(default)]
        error: serde_json::Value,
    }
    let reply: Line<'_> = match serde_json::from_str(&line) {
        Ok(reply) => reply,
        Err(cause) => {
            let message = format!("its reply is not JSON ({cause}): {}", excerpt(&line, 200));
            return AppReply { outputs: Err(Failure::new(code::PREDICT_ERROR, message)), extra: None };
        }
    };
    let outputs = match failure_from(&reply.error) {
        Some(failure) => Err(failure),
        None => Ok(reply.outputs.map_or_else(|| Json::of(&()), Json::into_owned)),
    };
    AppReply { outputs, extra: Some(line) }
}

/// Tells a key that holds null from one that is absent.
fn present<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// One feedback, or a list of them.
#[derive(Deserialize)]
struct ScorerReply {
    feedback: Option<Vec<FeedbackReply>>,
    #[serde(flatten)]
    own: FeedbackReply,
}

#[derive(Deserialize)]
struct FeedbackReply {
    name: Option<String>,
    #[serde(default, deserialize_with = "present")]
    value: Option<serde_json::Value>,
    rationale: Option<String>,
    #[serde(default)]
    error: serde_json::Value,
    #[serde(flatten)]
    extra: Extra,
}

impl FeedbackReply {
    fn into_feedback(self) -> Option<Result<Feedback, Failure>> {
        let outcome = match (failure_from(&self.error), self.value) {
            (Some(failure), _) => Outcome::Failed(Box::new(failure)),
            (None, Some(serde_json::Value::Null)) => return None,
            (None, Some(value)) => value.into(),
            (None, None) => {
                return Some(Err(Failure::new(
                    code::INVALID_SCORER_VALUE,
                    "its reply has neither `value` nor `error`",
                )));
            }
        };
        let extra = (self.extra != Extra::default()).then(|| self.extra.encode());
        Some(Ok(Feedback { name: self.name, outcome, rationale: self.rationale, extra, passed: None }))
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
