//! A streamed response as chunks, which the host joins.

use scorebox_sdk::Prediction;
use scorebox_sdk::host::Response;
use serde_json::{Value, json};

/// The chunks of `response`, if it is server-sent events or lines of JSON. `answer` is where each has its text.
pub fn chunks(response: &Response, answer: Option<&str>) -> Option<Prediction> {
    let kind = response.headers.get("content-type").map_or("", String::as_str);
    let body = &response.body;
    let is_events = kind.contains("event-stream") || (body.starts_with("data:") && body.ends_with("\n\n"));
    if !is_events && !kind.contains("ndjson") && !kind.contains("jsonl") {
        return None;
    }
    let mut lines = body.split_inclusive('\n');
    let last_ms = response.arrivals.last().map_or(0.0, |(_, ms)| *ms);
    let (mut chunks, mut times) = (Vec::new(), Vec::new());
    for &(count, ms) in response.arrivals.iter().chain(&[(usize::MAX, last_ms)]) {
        let part = lines.by_ref().take(count);
        if is_events {
            chunks.push(String::from_iter(part).into());
        } else {
            let parsed = |line: &str| serde_json::from_str::<Value>(line).unwrap_or_else(|_| json!([line]));
            chunks.extend(part.filter(|line| !line.trim().is_empty()).map(parsed));
        }
        times.resize(chunks.len(), ms);
    }
    Some(Prediction { stream: Some(json!({ "ms": times, "answer": answer })), ..Prediction::new(chunks) })
}
