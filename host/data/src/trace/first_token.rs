//! When a streamed answer began.

use scorebox_model::{Played, Span, Trace};

/// The attribute of a span with the seconds from its start to its first token.
pub const FIRST_TOKEN_KEY: &str = "gen_ai.response.time_to_first_chunk";
/// MLflow's and LangSmith's events for a chunk.
const EVENTS: [&str; 2] = ["mlflow.chunk.item.0", "new_token"];

/// Milliseconds from the start of `trace`, by its root or else by the last model call, which wrote the answer. Of a
/// played conversation, its longest wait.
pub fn first_token_ms(trace: &Trace) -> Option<f64> {
    if let Some(played) = Played::of(trace) {
        return played.turn_traces(trace).iter().filter_map(of_one_turn).reduce(f64::max);
    }
    of_one_turn(trace)
}

fn of_one_turn(trace: &Trace) -> Option<f64> {
    let model_calls = trace.spans.iter().filter(|span| matches!(span.kind.as_str(), "LLM" | "CHAT_MODEL"));
    let start_ns = trace.root().map_or(0, |root| root.start_ns);
    let first_ns = trace.root().and_then(first_ns).or_else(|| first_ns(model_calls.max_by_key(|span| span.end_ns)?))?;
    Some((first_ns - start_ns as f64).max(0.0) / 1e6)
}

fn first_ns(span: &Span) -> Option<f64> {
    let stated =
        |key: &str, unit_ns: f64| Some(span.start_ns as f64 + span.attributes.get(key)?.to::<f64>().ok()? * unit_ns);
    let event = || span.events.iter().find(|event| EVENTS.contains(&event.name.as_str()));
    stated(FIRST_TOKEN_KEY, 1e9)
        .or_else(|| stated("ai.response.msToFirstChunk", 1e6))
        .or_else(|| Some(event()?.time_ns as f64))
}
