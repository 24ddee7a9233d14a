//! MLflow's `Trace.to_json()`, of versions 2 and 3, and its server's `{trace_info, spans}`.

use std::collections::BTreeMap;

use chrono::DateTime;
use indexmap::IndexMap;
use scorebox_model::{Fields, Json, Trace};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::assemble::assemble;
use super::conventions;
use super::errors::malformed;
use super::wire::{Encoding, WireSpan};
use crate::Error;

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(alias = "trace_info", borrow)]
    info: Fields<'a>,
    data: Option<Data<'a>>,
    spans: Option<Vec<WireSpan<'a>>>,
    #[serde(flatten)]
    other_keys: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Data<'a> {
    #[serde(borrow)]
    spans: Option<Vec<WireSpan<'a>>>,
}

pub fn parse(json: &str) -> Result<Trace, Error> {
    serde_json::from_str(json).and_then(Document::into_trace).map_err(malformed)
}

/// Nothing if `json` is not such a trace, or has further keys.
pub fn parse_bare(json: &str) -> Option<Trace> {
    let document: Document = serde_json::from_str(json).ok()?;
    let has_spans = document.spans.is_some() || document.data.as_ref().is_some_and(|data| data.spans.is_some());
    (has_spans && document.other_keys.is_empty()).then(|| document.into_trace().ok())?
}

impl Document<'_> {
    fn into_trace(self) -> serde_json::Result<Trace> {
        let mut trace = Trace::default();
        for (key, value) in self.info.0 {
            match key.as_ref() {
                _ if value.is_null() => {}
                "trace_id" | "request_id" => trace.id = value.to_text().into_owned(),
                "state" | "status" => trace.state = value.to_text().into_owned(),
                "request_time" | "timestamp_ms" => trace.start_ms = milliseconds(&value.to_text())?,
                "execution_duration_ms" | "execution_time_ms" => trace.duration_ms = Some(value.to()?),
                "execution_duration" => trace.duration_ms = Some(duration_ms(&value.to_text())?),
                "trace_metadata" | "request_metadata" => trace.metadata = texts(&value.to()?),
                "tags" => trace.tags = texts(&value.to()?),
                "assessments" => {
                    trace.assessments = value.to::<Vec<Json>>()?.into_iter().map(Json::into_owned).collect()
                }
                _ => trace.info.0.push((key.into_owned().into(), value.into_owned())),
            }
        }
        let spans = self.data.and_then(|data| data.spans).or(self.spans).unwrap_or_default();
        trace.spans = spans.into_iter().map(|span| conventions::apply(span.into_span(Encoding::Stored))).collect();
        Ok(assemble(trace))
    }
}

pub fn texts(fields: &Fields<'_>) -> IndexMap<String, String> {
    fields.iter().map(|(key, value)| (key.to_owned(), value.to_text().into_owned())).collect()
}

/// A time in RFC 3339, or already in milliseconds.
fn milliseconds(time: &str) -> serde_json::Result<i64> {
    let parsed = time.parse().or_else(|_| DateTime::parse_from_rfc3339(time).map(|time| time.timestamp_millis()));
    parsed.map_err(|error| serde::de::Error::custom(format!("`request_time`: {error}")))
}

/// Protobuf's `0.129s`, or a number of milliseconds.
fn duration_ms(duration: &str) -> serde_json::Result<f64> {
    // Moving the decimal point in the text is exact, where multiplying by 1,000 is not.
    serde_json::from_str(&duration.strip_suffix('s').map_or(duration.to_owned(), |seconds| format!("{seconds}e3")))
}
