//! The trace of a prediction: a root span timed by the host, with the model's and the app's spans below it.

use std::time::{Duration, Instant};

use indexmap::IndexMap;
use scorebox_broker::CallLog;
use scorebox_data::{FIRST_TOKEN_KEY, trace_usage};
use scorebox_model::{Failure, Json, Price, Span, Step, Trace, Usage, code};
use scorebox_store::Prediction;
use serde::Deserialize;

use super::cost::{add_costs, own_usage};
use super::spans::{self, ReportedSpan, new_span_id, new_trace_id, status_of, token_usage};
use super::stream::{Joined, Stream};
use crate::backend::reported::error_in_place_of;

/// What an adapter's code returned.
pub struct AppReply {
    pub outputs: Result<Json<'static>, Failure>,
    /// A JSON object that may have `spans`, `trace` or `stream`.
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

/// Who was asked what.
pub struct Asked<'a> {
    pub step: &'a Step,
    pub inputs: Json<'static>,
    pub prices: &'a IndexMap<String, Price>,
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
    /// The outputs are its chunks.
    stream: Option<Stream>,
}

pub fn traced(asked: Asked<'_>, reply: AppReply, timed: Timed, log: &CallLog) -> Prediction {
    let mut outputs = reply.outputs;
    let extra = reply.extra.as_deref().map_or(Ok(Extra::default()), serde_json::from_str::<Extra<'_>>);
    let extra = extra.map_err(anyhow::Error::from).and_then(|extra| {
        let own_trace = extra.trace.as_ref().map(|trace| scorebox_data::parse_trace(trace.get())).transpose()?;
        Ok((extra, own_trace))
    });
    let (extra, own_trace) = extra.unwrap_or_else(|cause| {
        let failure = Failure::new(code::PREDICT_ERROR, format!("its spans cannot be read: {cause}"));
        outputs = outputs.clone().and(Err(failure));
        Default::default()
    });
    let is_streamed = extra.stream.is_some();
    let (outputs, joined) = settled(outputs, extra.stream.as_ref(), log);

    // The user's own program is believed about its time and its trace, as MLflow would have recorded them.
    let is_believed = !asked.step.runtime.is_contained();
    let told_duration =
        extra.duration_ms.filter(|_| is_believed).and_then(|told| Duration::try_from_secs_f64(told / 1e3).ok());
    // Waiting for a turn is no part of the app's latency, and a cached reply counts as long as it first took.
    let duration = told_duration.unwrap_or(timed.elapsed.saturating_sub(log.waited) + log.served);
    let reported = extra.spans.unwrap_or_default();
    let mut trace = match own_trace {
        Some(trace) if is_believed && reported.is_empty() && trace.root().is_some() => {
            Trace { duration_ms: told_duration.map(milliseconds).or(trace.duration_ms), ..trace }
        }
        own_trace => {
            let mut trace = with_root(&asked, &outputs, timed, duration);
            let root_id = trace.spans[0].id.clone();
            trace.spans.extend(spans::of_exchanges(&log.exchanges, timed.started, &root_id));
            trace.spans.extend(spans::of_reported(reported, &root_id, duration));
            if let Some(Trace { spans, session, .. }) = own_trace {
                let adopt = |span: Span| Span { parent: span.parent.or_else(|| Some(root_id.clone())), ..span };
                trace.spans.extend(spans.into_iter().map(adopt));
                trace.session = session;
            }
            trace
        }
    };
    if is_streamed {
        note_stream(&mut trace, &outputs, &joined, duration);
    }
    add_unrecorded_calls(&mut trace, &joined, log);
    add_costs(&mut trace.spans, asked.prices);

    let recorded = own_usage(&trace);
    if let Some(usage) = recorded {
        let tokens = token_usage(usage.input_tokens, usage.output_tokens);
        trace.metadata.entry("mlflow.trace.tokenUsage".into()).or_insert_with(|| tokens.get().to_owned());
    }
    let usage = Some(log.usage).filter(|paid| *paid != Usage::default()).or(recorded).map(Box::new);
    let trace = serde_json::to_string(&trace).expect("a trace has a JSON form");
    Prediction { answer: outputs.map(|outputs| outputs.get().to_owned()), trace, usage }
}

/// The row's outputs, and what else the reply held.
fn settled(
    outputs: Result<Json<'static>, Failure>,
    stream: Option<&Stream>,
    log: &CallLog,
) -> (Result<Json<'static>, Failure>, Joined) {
    let read = outputs.and_then(|outputs| match stream {
        Some(stream) => stream.join(&outputs).map(|joined| (joined.outputs(), joined)),
        None => checked(outputs, log).map(|outputs| (outputs.clone(), Joined::of_whole(&outputs))),
    });
    match read {
        Ok((outputs, joined)) => (Ok(outputs), joined),
        Err(failure) if failure.code == code::SCORER_ERROR => {
            (Err(Failure { code: code::PREDICT_ERROR.into(), ..failure }), Joined::default())
        }
        Err(failure) => (Err(failure), Joined::default()),
    }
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

fn with_root(asked: &Asked<'_>, outputs: &Result<Json<'static>, Failure>, timed: Timed, duration: Duration) -> Trace {
    let (status, status_message) = status_of(outputs.as_ref().err().map(ToString::to_string));
    let root = Span {
        id: new_span_id(),
        name: asked.step.name.clone(),
        kind: "CHAIN".into(),
        end_ns: Some(duration.as_nanos() as i64),
        status,
        status_message,
        inputs: Some(asked.inputs.clone()),
        outputs: outputs.as_ref().ok().cloned(),
        ..Span::default()
    };
    Trace {
        id: new_trace_id(),
        state: if outputs.is_ok() { "OK" } else { "ERROR" }.into(),
        start_ms: chrono::Utc::now().timestamp_millis() - timed.started.elapsed().as_millis() as i64,
        duration_ms: Some(milliseconds(duration)),
        spans: vec![root],
        ..Trace::default()
    }
}

/// Puts the joined answer on the root, in place of the chunks, with what else they held.
fn note_stream(trace: &mut Trace, outputs: &Result<Json<'static>, Failure>, joined: &Joined, duration: Duration) {
    let Some(root) = trace.spans.iter_mut().find(|span| span.parent.is_none()) else { return };
    root.outputs = outputs.as_ref().ok().cloned();
    if let Some(ms) = joined.first_token_ms {
        root.attributes.set(FIRST_TOKEN_KEY, Json::of(&(ms.clamp(0.0, milliseconds(duration)) / 1e3)));
    }
    if !joined.others.is_empty() {
        root.attributes.set("scorebox.other_chunks", Json::of(&joined.others));
    }
}

/// An app that records no tool calls, or no tokens, gets spans for those that its replies tell of.
fn add_unrecorded_calls(trace: &mut Trace, joined: &Joined, log: &CallLog) {
    let Some(root) = trace.root() else { return };
    let mut added = Vec::new();
    if trace.spans.iter().all(|span| span.kind != "TOOL") {
        let requests = log.exchanges.iter().flat_map(|exchange| &exchange.tool_calls);
        added.extend(requests.map(|request| spans::of_tool_request(request, None, root)));
        if added.is_empty() {
            let calls = joined.calls.iter();
            added.extend(calls.map(|call| spans::of_tool_request(&call.request, call.result.as_ref(), root)));
        }
    }
    if !joined.model_calls.is_empty() && trace_usage(trace).is_none() {
        added.extend(joined.model_calls.iter().map(|call| spans::of_model_call(call, root)));
    }
    trace.spans.extend(added);
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
