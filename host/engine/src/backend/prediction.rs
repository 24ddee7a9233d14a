//! The trace of a prediction: a root span timed by the host, with the model's and the app's spans below it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use scorebox_broker::{CallLog, Exchange};
use scorebox_model::{Failure, Fields, Json, Span, Status, Step, Trace, code};
use scorebox_store::Prediction;
use serde::Deserialize;
use serde_json::json;

use super::reported::error_in_place_of;

/// What an adapter's code returned.
pub struct AppReply {
    pub outputs: Result<Json<'static>, Failure>,
    /// A JSON object that may have `spans` or `trace`.
    pub extra: Option<String>,
}

impl From<Result<scorebox_sandbox::Prediction, Failure>> for AppReply {
    fn from(result: Result<scorebox_sandbox::Prediction, Failure>) -> Self {
        match result {
            Ok(prediction) => Self { outputs: Ok(prediction.outputs), extra: prediction.extra },
            Err(failure) => Self { outputs: Err(failure), extra: None },
        }
    }
}

#[derive(Clone, Copy)]
pub struct Timed {
    pub started: Instant,
    pub elapsed: Duration,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Extra<'a> {
    #[serde(borrow)]
    spans: Option<Vec<ReportedSpan<'a>>>,
    #[serde(borrow)]
    trace: Option<Json<'a>>,
    /// How long a program says that it worked, which leaves out a queue of its own.
    duration_ms: Option<f64>,
}

#[derive(Deserialize)]
struct ReportedSpan<'a> {
    name: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(borrow)]
    inputs: Option<Json<'a>>,
    #[serde(borrow)]
    outputs: Option<Json<'a>>,
    #[serde(borrow)]
    attributes: Option<Fields<'a>>,
    error: Option<String>,
    id: Option<serde_json::Value>,
    parent: Option<serde_json::Value>,
    start_ms: Option<f64>,
    duration_ms: Option<f64>,
}

pub fn traced(step: &Step, inputs: Json<'static>, reply: AppReply, timed: Timed, log: &CallLog) -> Prediction {
    let root_id = new_span_id();
    let extra =
        reply.extra.as_deref().map(serde_json::from_str::<Extra<'_>>).transpose().map(Option::unwrap_or_default);
    let told_duration = match &extra {
        Ok(Extra { duration_ms: Some(told), .. }) if !step.runtime.is_contained() => {
            Duration::try_from_secs_f64(told / 1e3).ok()
        }
        _ => None,
    };
    // Waiting for a turn is no part of the app's latency, and a cached reply counts as long as it first took.
    let duration = told_duration.unwrap_or(timed.elapsed.saturating_sub(log.waited) + log.served);
    let mut spans = model_spans(&log.exchanges, timed, &root_id);
    let mut outputs = reply.outputs.and_then(|outputs| checked(outputs, log));
    let mut own_trace = None;
    match extra.map_err(anyhow::Error::from).and_then(|extra| read_extra(extra, &root_id, duration)) {
        // The user's own program is believed about its trace, as MLflow would have recorded it.
        Ok((reported, Some(mut trace)))
            if !step.runtime.is_contained() && reported.is_empty() && trace.root().is_some() =>
        {
            if let Some(told) = told_duration {
                trace.duration_ms = Some(told.as_secs_f64() * 1e3);
            }
            own_trace = Some(trace);
        }
        Ok((reported, trace)) => {
            spans.extend(reported);
            let adopt = |span: Span| Span { parent: span.parent.or_else(|| Some(root_id.clone())), ..span };
            spans.extend(trace.into_iter().flat_map(|trace| trace.spans).map(adopt));
        }
        Err(cause) => {
            outputs = outputs.and(Err(Failure::new(code::PREDICT_ERROR, format!("its spans cannot be read: {cause}"))))
        }
    }
    let outputs = outputs.map_err(|failure| match failure.code.as_str() {
        code::SCORER_ERROR => Failure { code: code::PREDICT_ERROR.into(), ..failure },
        _ => failure,
    });

    let mut trace = own_trace.unwrap_or_else(|| {
        let (status, status_message) = status_of(outputs.as_ref().err().map(ToString::to_string));
        let root = Span {
            id: root_id,
            name: step.name.clone(),
            kind: "CHAIN".into(),
            end_ns: Some(duration.as_nanos() as i64),
            status,
            status_message,
            inputs: Some(inputs),
            outputs: outputs.as_ref().ok().cloned(),
            ..Span::default()
        };
        spans.insert(0, root);
        Trace {
            id: format!("tr-{:032x}", fastrand::u128(1..)),
            state: if outputs.is_ok() { "OK" } else { "ERROR" }.into(),
            start_ms: chrono::Utc::now().timestamp_millis() - timed.started.elapsed().as_millis() as i64,
            duration_ms: Some(duration.as_secs_f64() * 1e3),
            spans,
            ..Trace::default()
        }
    });
    if let Some(usage) = scorebox_data::trace_usage(&trace) {
        let tokens = token_usage(usage.input_tokens, usage.output_tokens);
        trace.metadata.entry("mlflow.trace.tokenUsage".into()).or_insert_with(|| tokens.get().to_owned());
    }
    let trace = serde_json::to_string(&trace).expect("a trace has a JSON form");
    Prediction { answer: outputs.map(|outputs| outputs.get().to_owned()), trace, usage: None }
}

/// Refuses what is no answer, whichever adapter it came from.
fn checked(outputs: Json<'static>, log: &CallLog) -> Result<Json<'static>, Failure> {
    if outputs.is_null() {
        return Err(Failure::new(code::PREDICT_ERROR, "the app returned nothing"));
    }
    // A model may well have been asked to name an error.
    let is_from_a_model = log.exchanges.last().is_some_and(|exchange| exchange.reply.is_ok());
    match error_in_place_of(&outputs) {
        Some(failure) if !is_from_a_model => Err(failure),
        _ => Ok(outputs),
    }
}

fn model_spans(exchanges: &[Exchange], timed: Timed, root_id: &str) -> Vec<Span> {
    let (mut waited, mut modelled) = (Duration::ZERO, Duration::ZERO);
    let mut spans = Vec::new();
    for exchange in exchanges {
        let start = exchange.started.saturating_duration_since(timed.started).saturating_sub(waited) + modelled;
        waited += exchange.waited;
        modelled += exchange.duration;
        let mut attributes = Fields::default();
        attributes.set("mlflow.llm.model", Json::of(&exchange.model));
        if exchange.reply.is_ok() {
            attributes
                .set("mlflow.chat.tokenUsage", token_usage(exchange.usage.input_tokens, exchange.usage.output_tokens));
        }
        let message = |content| {
            Json::of(&json!({ "choices": [{ "index": 0, "message": { "role": "assistant", "content": content } }] }))
        };
        let (status, status_message) = status_of(exchange.reply.as_ref().err().map(ToString::to_string));
        spans.push(Span {
            id: new_span_id(),
            parent: Some(root_id.to_owned()),
            name: "chat".into(),
            kind: "CHAT_MODEL".into(),
            start_ns: start.as_nanos() as i64,
            end_ns: Some((start + exchange.duration).as_nanos() as i64),
            status,
            status_message,
            inputs: Some(exchange.request.clone()),
            outputs: exchange.reply.as_ref().ok().map(message),
            attributes,
            ..Span::default()
        });
    }
    spans
}

fn read_extra(extra: Extra<'_>, root_id: &str, duration: Duration) -> anyhow::Result<(Vec<Span>, Option<Trace>)> {
    let reported = extra.spans.unwrap_or_default();
    let ids: Vec<String> = reported.iter().map(|_| new_span_id()).collect();
    let by_own_id: HashMap<serde_json::Value, &String> =
        reported.iter().zip(&ids).filter_map(|(span, id)| Some((span.id.clone()?, id))).collect();
    // A plugin's clock is not believed beyond the time that the host measured.
    let within = |milliseconds: f64| ((milliseconds * 1e6) as i64).clamp(0, duration.as_nanos() as i64);
    let mut previous_end_ms = 0.0;
    let spans = reported.into_iter().zip(&ids).map(|(span, id)| {
        let start_ms = span.start_ms.unwrap_or(previous_end_ms);
        previous_end_ms = start_ms + span.duration_ms.unwrap_or(0.0).max(0.0);
        let parent = span.parent.and_then(|parent| by_own_id.get(&parent)).filter(|parent| **parent != id);
        let (status, status_message) = status_of(span.error);
        Span {
            id: id.clone(),
            parent: Some(parent.map_or(root_id, |parent| parent).to_owned()),
            name: span.name,
            kind: span.kind.unwrap_or_else(|| "UNKNOWN".into()),
            start_ns: within(start_ms),
            end_ns: Some(within(previous_end_ms)),
            status,
            status_message,
            inputs: span.inputs.map(Json::into_owned),
            outputs: span.outputs.map(Json::into_owned),
            attributes: span.attributes.unwrap_or_default().into_owned(),
            ..Span::default()
        }
    });
    Ok((spans.collect(), extra.trace.map(|trace| scorebox_data::parse_trace(trace.get())).transpose()?))
}

fn token_usage(input: u64, output: u64) -> Json<'static> {
    Json::of(&json!({ "input_tokens": input, "output_tokens": output, "total_tokens": input.saturating_add(output) }))
}

fn status_of(error: Option<String>) -> (Status, String) {
    error.map_or((Status::Ok, String::new()), |message| (Status::Error, message))
}

fn new_span_id() -> String {
    format!("{:016x}", fastrand::u64(1..))
}
