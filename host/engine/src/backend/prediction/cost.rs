//! What an app's own model calls used and cost.

use std::collections::HashSet;

use indexmap::IndexMap;
use scorebox_data::{span_usage, trace_usage};
use scorebox_model::{Json, Price, Span, Trace, Usage};
use serde_json::json;

const MODEL_KEYS: [&str; 4] = ["mlflow.llm.model", "gen_ai.response.model", "gen_ai.request.model", "llm.model_name"];
const CACHED_KEYS: [&str; 2] = ["gen_ai.usage.cache_read.input_tokens", "llm.token_count.prompt_details.cache_read"];

/// Gives each span of a model that has one of `prices` its cost.
pub fn add_costs(spans: &mut [Span], prices: &IndexMap<String, Price>) {
    if prices.is_empty() {
        return;
    }
    for span in spans {
        let model = MODEL_KEYS.iter().find_map(|key| span.attributes.get(key)?.as_str());
        let Some(price) = model.and_then(|model| price_of(&model, prices)) else { continue };
        if let Some(usage) = span_usage(span) {
            let [input, output] =
                [price.of_input(usage.input_tokens, cached_tokens(span)), price.of_output(usage.output_tokens)];
            let cost = json!({ "input_cost": input, "output_cost": output, "total_cost": input + output });
            span.attributes.set("mlflow.llm.cost", Json::of(&cost));
        }
    }
}

/// How many of the prompt's tokens the provider had cached.
fn cached_tokens(span: &Span) -> u64 {
    let value = |key: &str| span.attributes.get(key)?.to_value();
    let in_usage = value("mlflow.chat.tokenUsage").and_then(|usage| usage["cache_read_input_tokens"].as_u64());
    in_usage.or_else(|| CACHED_KEYS.iter().find_map(|key| value(key)?.as_u64())).unwrap_or(0)
}

/// An app's spans name a model without its provider, and often with a date.
fn price_of<'a>(model: &str, prices: &'a IndexMap<String, Price>) -> Option<&'a Price> {
    let named = |is_it: &dyn Fn(&str) -> bool| {
        prices.iter().find(|(uri, _)| is_it(uri.split_once(":/").map_or(uri, |(_, name)| name))).map(|(_, price)| price)
    };
    let is_dated = |name: &str| model.strip_prefix(name).is_some_and(|rest| rest.starts_with("-20"));
    prices.get(model).or_else(|| named(&|name| name == model)).or_else(|| named(&is_dated))
}

/// The usage that `trace` records.
pub fn own_usage(trace: &Trace) -> Option<Usage> {
    let usage = trace_usage(trace)?;
    let model_spans = || trace.spans.iter().filter(|span| matches!(span.kind.as_str(), "LLM" | "CHAT_MODEL"));
    // A framework's span around a client's is one call.
    let outer: HashSet<&String> = model_spans().filter_map(|span| span.parent.as_ref()).collect();
    let calls = model_spans().filter(|span| !outer.contains(&span.id)).count().max(1) as u64;
    let (input_tokens, output_tokens) = (usage.input_tokens, usage.output_tokens);
    Some(Usage { calls, cached_calls: 0, input_tokens, output_tokens, cost: usage.cost })
}
