//! Scorers of a trace's time, tokens, cost and errors.

use common::excerpt;
use scorebox_sdk::trace::TraceSummary;
use scorebox_sdk::{Failure, Feedback, Result, config, scorer};
use serde::Deserialize;

#[config]
pub struct LatencyConfig {
    /// Fail the rows that take longer.
    max_ms: Option<f64>,
}

/// How long the trace took, in milliseconds.
#[scorer(min = 0, lower_is_better, unit = "ms")]
pub fn latency(trace_summary: TraceSummary, config: &LatencyConfig) -> Result<Feedback> {
    let duration = trace_summary.duration_ms.ok_or_else(|| Failure::missing("the trace records no duration"))?;
    Ok(with_verdict(Feedback::new(duration), config.max_ms.map(|most| duration <= most)))
}

/// How long it took until a streamed answer began, in milliseconds.
#[scorer(min = 0, lower_is_better, unit = "ms")]
pub fn time_to_first_token(trace_summary: TraceSummary, config: &LatencyConfig) -> Result<Feedback> {
    let unstreamed =
        || Failure::missing("the trace records no streamed text; for an app that does not stream, use `latency`");
    let wait = trace_summary.first_token_ms.ok_or_else(unstreamed)?;
    Ok(with_verdict(Feedback::new(wait), config.max_ms.map(|most| wait <= most)))
}

#[config]
pub struct CostConfig {
    /// Fail the rows that cost more.
    max_cost: Option<f64>,
}

/// What the trace's model calls cost. A trace that records no price is an error, not a zero.
#[scorer(min = 0, lower_is_better)]
pub fn cost(trace_summary: TraceSummary, config: &CostConfig) -> Result<Feedback> {
    let usage = trace_summary.usage.ok_or_else(|| Failure::missing("the trace records no token usage"))?;
    let unpriced = || Failure::missing("the trace has a model call without a cost; give the run that model's price");
    let cost = usage.cost.ok_or_else(unpriced)?;
    Ok(with_verdict(Feedback::new(cost), config.max_cost.map(|most| cost <= most)))
}

#[config]
#[derive(Default)]
enum Tokens {
    #[default]
    Total,
    Input,
    Output,
}

#[config]
#[derive(Default)]
#[serde(default)]
pub struct UsageConfig {
    /// Which tokens to count.
    tokens: Tokens,
    /// Fail the rows that use more.
    max_tokens: Option<u64>,
}

/// The tokens that the trace's model calls used. A trace that records none is an error, not a zero.
#[scorer(min = 0, lower_is_better, unit = "tokens")]
pub fn token_usage(trace_summary: TraceSummary, config: &UsageConfig) -> Result<Feedback> {
    let usage = trace_summary.usage.ok_or_else(|| Failure::missing("the trace records no token usage"))?;
    let tokens = match config.tokens {
        Tokens::Total => usage.total_tokens,
        Tokens::Input => usage.input_tokens,
        Tokens::Output => usage.output_tokens,
    };
    Ok(with_verdict(Feedback::new(tokens), config.max_tokens.map(|most| tokens <= most)))
}

fn with_verdict(measurement: Feedback, passed: Option<bool>) -> Feedback {
    passed.into_iter().fold(measurement, Feedback::passed)
}

#[derive(Deserialize)]
pub struct MaybePartial {
    #[serde(flatten)]
    summary: TraceSummary,
    /// Whether the trace's export left spans out.
    #[serde(default)]
    partial: bool,
}

/// True when neither the trace nor any of its spans ended in an error, even one that the app recovered from.
#[scorer(min = 0, max = 1)]
pub fn no_span_errors(trace_summary: MaybePartial) -> Result<Feedback> {
    let MaybePartial { summary, partial } = trace_summary;
    Ok(match summary.errors.first() {
        Some(first) => {
            let (count, spans) = (summary.errors.len(), summary.spans);
            let error = excerpt(&format!("{}: {}", first.name, first.message));
            Feedback::new(false).rationale(format!("{count} of {spans} spans failed. {error}")).span_id(&first.span_id)
        }
        None if summary.state == "ERROR" => Feedback::new(false).rationale("The trace ended in an error."),
        None if partial => {
            return Err(Failure::missing("the export lacks some of this trace's spans; export them all"));
        }
        None => Feedback::new(true),
    })
}
