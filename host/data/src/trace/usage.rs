//! Token counts, with each model call counted once however many spans report it.

use scorebox_model::{Fields, Span, Trace};
use serde::Serialize;

use super::attributes;
use super::tree::Tree;
use crate::raw::{self, Object};

const INPUT_KEYS: &[&str] = &[
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.prompt_tokens",
    "llm.token_count.prompt",
    "ai.usage.inputTokens",
    "ai.usage.promptTokens",
    "ai.usage.tokens",
];
const OUTPUT_KEYS: &[&str] = &[
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
    "ai.usage.outputTokens",
    "ai.usage.completionTokens",
];
const TOTAL_KEYS: &[&str] =
    &["gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total", "ai.usage.totalTokens"];

/// What the model calls of a trace consumed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct TraceUsage {
    /// Prompt tokens.
    pub input_tokens: u64,
    /// Reply tokens.
    pub output_tokens: u64,
    /// The recorded total, else the sum of the two.
    pub total_tokens: u64,
    /// The price, where it was recorded.
    pub cost: Option<f64>,
}

/// The trace's usage, or nothing if none was recorded.
///
/// A span that reports usage either repeats or sums up that of the spans below it. So it counts in their place,
/// unless they report more, which shows that it does not cover them.
pub fn trace_usage(trace: &Trace) -> Option<TraceUsage> {
    let tree = Tree::of(&trace.spans);
    let mut below = vec![None::<TraceUsage>; trace.spans.len()];
    let mut total = None;
    for &index in tree.order.iter().rev() {
        let candidates = below[index].into_iter().chain(span_usage(&trace.spans[index]));
        let Some(usage) = candidates.max_by_key(|usage| (usage.total_tokens, usage.cost.is_some())) else { continue };
        let sum = tree.parents[index].map_or(&mut total, |parent| &mut below[parent]);
        *sum = Some(sum.map_or(usage, |sum| sum.plus(usage)));
    }
    let stated = |key: &str| trace.metadata.get(key).map(String::as_str);
    total.or_else(|| of_mlflow(stated("mlflow.trace.tokenUsage")?, stated("mlflow.trace.cost")))
}

/// The usage that `span` itself reports.
pub fn span_usage(span: &Span) -> Option<TraceUsage> {
    let attributes = &span.attributes;
    let json = |key: &str| attributes.get(key).map(|value| value.get());
    if let Some(usage) = json("mlflow.chat.tokenUsage").and_then(|usage| of_mlflow(usage, json("mlflow.llm.cost"))) {
        return Some(usage);
    }
    // Most of MLflow's spans have nothing else, and are spared the search.
    if attributes.iter().all(|(name, _)| name.starts_with("mlflow.")) {
        return None;
    }
    let first = |keys: &[&str]| keys.iter().find_map(|key| number(json(key)?));
    let parts = [["gen_ai.usage.input_cost", "llm.cost.prompt"], ["gen_ai.usage.output_cost", "llm.cost.completion"]];
    let cost = first(&["gen_ai.usage.cost", "llm.cost.total"]).or_else(|| sum(parts.map(|keys| first(&keys))));
    let [input_cost, output_cost, total_cost] = of_langfuse(attributes, "langfuse.observation.cost_details");
    let cost = cost.or(total_cost).or(sum([input_cost, output_cost]));
    let langfuse = TraceUsage::new(of_langfuse(attributes, "langfuse.observation.usage_details"), cost);
    // Langfuse's API gives zeros for a span that called no model.
    let langfuse = langfuse.filter(|usage| usage.total_tokens > 0);
    langfuse.or_else(|| TraceUsage::new([INPUT_KEYS, OUTPUT_KEYS, TOTAL_KEYS].map(first), cost))
}

/// The input, output and total of Langfuse's details of tokens or of cost.
///
/// They are OpenAI's usage, or else shares that do not overlap, such as `input` and `input_cached_tokens`.
fn of_langfuse(attributes: &Fields<'_>, key: &str) -> [Option<f64>; 3] {
    let details = attributes::first(attributes, &[key]);
    let details = details.as_ref().and_then(|details| Object::parse(details.get())).unwrap_or_default();
    let stated = |keys: [&str; 3]| keys.iter().find_map(|key| number(details.get(key)?));
    let shares = |word: &str| {
        let is_share = |key: &str| key.split('_').any(|part| part == word) && !key.ends_with("cost");
        let shares = details.0.iter().filter(|(key, _)| is_share(key)).filter_map(|(_, value)| number(value.get()));
        shares.reduce(|sum, share| sum + share)
    };
    [
        stated(["prompt_tokens", "promptTokens", "inputTokens"]).or_else(|| shares("input")),
        stated(["completion_tokens", "completionTokens", "outputTokens"]).or_else(|| shares("output")),
        stated(["total", "total_tokens", "totalTokens"]),
    ]
}

fn of_mlflow(usage: &str, cost: Option<&str>) -> Option<TraceUsage> {
    let usage = Object::parse(usage)?;
    let counts = ["input_tokens", "output_tokens", "total_tokens"].map(|key| number(usage.get(key)?));
    TraceUsage::new(counts, cost.and_then(|cost| number(raw::at(cost, "total_cost")?)))
}

fn number(json: &str) -> Option<f64> {
    raw::scalar(json)?.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
}

fn sum(costs: [Option<f64>; 2]) -> Option<f64> {
    costs.into_iter().flatten().reduce(|sum, cost| sum + cost)
}

impl TraceUsage {
    fn new([input, output, total]: [Option<f64>; 3], cost: Option<f64>) -> Option<Self> {
        let total_tokens = total.or(sum([input, output]))? as u64;
        let [input_tokens, output_tokens] = [input, output].map(|count| count.unwrap_or(0.0) as u64);
        Some(Self { input_tokens, output_tokens, total_tokens, cost })
    }

    fn plus(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            total_tokens: self.total_tokens.saturating_add(other.total_tokens),
            // A part of the cost would pass for the whole.
            cost: self.cost.zip(other.cost).map(|(own, other)| own + other),
        }
    }
}
