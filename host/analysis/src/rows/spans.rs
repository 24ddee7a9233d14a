//! A trace as a tree that is ready to show.

use std::collections::HashMap;

use scorebox_model::{Event, Json, Span, Status, Trace};
use serde::Serialize;

use super::shown::{Texts, short, text};

#[derive(Serialize)]
pub(crate) struct SpanDetail {
    pub name: String,
    pub kind: String,
    pub depth: usize,
    /// In milliseconds from the start of the trace.
    pub start: f64,
    pub end: f64,
    /// Why it failed, with the stack trace of its exception.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub parts: Texts,
}

/// The spans depth first, each once, whatever their parents claim.
pub(super) fn span_tree(trace: &Trace) -> Vec<SpanDetail> {
    let mut by_time: Vec<&Span> = trace.spans.iter().collect();
    by_time.sort_by_key(|span| std::cmp::Reverse(span.start_ns));
    let mut children = HashMap::<Option<&str>, Vec<usize>>::new();
    for (at, span) in by_time.iter().enumerate() {
        children.entry(span.parent.as_deref()).or_default().push(at);
    }

    // Roots are on top. Whatever they do not reach, such as orphans and cycles, follows them.
    let roots = children.remove(&None).unwrap_or_default();
    let mut stack: Vec<(usize, usize)> = (0..by_time.len()).chain(roots).map(|at| (at, 0)).collect();
    let mut is_listed = vec![false; by_time.len()];
    let mut listed = Vec::new();
    while let Some((at, depth)) = stack.pop() {
        if !std::mem::replace(&mut is_listed[at], true) {
            listed.push(SpanDetail::new(by_time[at], depth));
            let own = children.remove(&Some(by_time[at].id.as_str())).unwrap_or_default();
            stack.extend(own.into_iter().map(|child| (child, depth + 1)));
        }
    }
    listed
}

impl SpanDetail {
    fn new(span: &Span, depth: usize) -> Self {
        let (exceptions, events): (Vec<&Event>, Vec<&Event>) =
            span.events.iter().partition(|event| event.name == "exception");
        let parts = [
            ("inputs", span.inputs.as_ref().map(text)),
            ("outputs", span.outputs.as_ref().map(text)),
            ("attributes", (!span.attributes.is_empty()).then(|| text(&Json::of(&span.attributes)))),
            ("events", (!events.is_empty()).then(|| text(&Json::of(&events)))),
        ];
        let mut causes: Vec<String> = exceptions.into_iter().map(exception).collect();
        if !causes.iter().any(|cause| cause.contains(&span.status_message)) && !span.status_message.is_empty() {
            causes.insert(0, short(&span.status_message));
        }
        let has_failed = span.status == Status::Error || !causes.is_empty();
        Self {
            name: span.name.clone(),
            kind: span.kind.clone(),
            depth,
            start: span.start_ns as f64 / 1e6,
            end: span.end_ns.unwrap_or(span.start_ns) as f64 / 1e6,
            error: has_failed.then(|| causes.join("\n")),
            parts: parts.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text?))).collect(),
        }
    }
}

fn exception(event: &Event) -> String {
    let part = |key| event.attributes.get(key).map(text).filter(|part| !part.is_empty());
    let headline = Vec::from_iter(["exception.type", "exception.message"].into_iter().filter_map(part)).join(": ");
    Vec::from_iter([headline].into_iter().chain(part("exception.stacktrace"))).join("\n")
}
