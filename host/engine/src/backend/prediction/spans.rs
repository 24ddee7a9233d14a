//! The spans of a prediction, from each of their sources.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use scorebox_broker::Exchange;
use scorebox_model::{Fields, Json, Span, Status, ToolRequest, assistant_message};
use serde::Deserialize;
use serde_json::json;

use super::stream::ModelCall;

#[derive(Deserialize)]
pub struct ReportedSpan<'a> {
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

/// A span for each call that went through the broker, in a prediction that `started` then.
pub fn of_exchanges(exchanges: &[Exchange], started: Instant, root_id: &str) -> Vec<Span> {
    let (mut waited, mut modelled) = (Duration::ZERO, Duration::ZERO);
    let mut spans = Vec::new();
    for exchange in exchanges {
        let start = exchange.started.saturating_duration_since(started).saturating_sub(waited) + modelled;
        waited += exchange.waited;
        modelled += exchange.duration;
        let mut attributes = Fields::default();
        attributes.set("mlflow.llm.model", Json::of(&exchange.model));
        if exchange.is_cut_off {
            attributes.set(scorebox_store::CUT_OFF, Json::of(&true));
        }
        if exchange.reply.is_ok() {
            attributes
                .set("mlflow.chat.tokenUsage", token_usage(exchange.usage.input_tokens, exchange.usage.output_tokens));
        }
        let message = |content: &String| {
            Json::of(
                &json!({ "choices": [{ "index": 0, "message": assistant_message(content, &exchange.tool_calls) }] }),
            )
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

/// The spans that the app `reported`.
pub fn of_reported(reported: Vec<ReportedSpan<'_>>, root_id: &str, duration: Duration) -> Vec<Span> {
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
    spans.collect()
}

/// A span for a tool call that only the reply tells of. It takes no time, at the end of `root`.
pub fn of_tool_request(request: &ToolRequest, result: Option<&serde_json::Value>, root: &Span) -> Span {
    let inputs = Some(Json::of(&request.arguments));
    Span { inputs, outputs: result.map(Json::of), ..at_end_of(root, &request.name, "TOOL") }
}

/// The same for a model call.
pub fn of_model_call(call: &ModelCall, root: &Span) -> Span {
    let mut span = at_end_of(root, "chat", "CHAT_MODEL");
    span.attributes.set("mlflow.chat.tokenUsage", token_usage(call.input_tokens, call.output_tokens));
    if let Some(model) = &call.model {
        span.attributes.set("mlflow.llm.model", Json::of(model));
    }
    span
}

fn at_end_of(root: &Span, name: &str, kind: &str) -> Span {
    let end_ns = root.end_ns.unwrap_or(root.start_ns);
    Span {
        id: new_span_id(),
        parent: Some(root.id.clone()),
        name: name.to_owned(),
        kind: kind.to_owned(),
        start_ns: end_ns,
        end_ns: Some(end_ns),
        status: Status::Ok,
        ..Span::default()
    }
}

pub fn token_usage(input: u64, output: u64) -> Json<'static> {
    Json::of(&json!({ "input_tokens": input, "output_tokens": output, "total_tokens": input.saturating_add(output) }))
}

pub fn status_of(error: Option<String>) -> (Status, String) {
    error.map_or((Status::Ok, String::new()), |message| (Status::Error, message))
}

pub fn new_span_id() -> String {
    format!("{:016x}", fastrand::u64(1..))
}

pub fn new_trace_id() -> String {
    format!("tr-{:032x}", fastrand::u128(1..))
}
