//! A feedback's card: its metrics, and the spread of its values. Each bar says how to find its rows.

use indexmap::IndexMap;
use scorebox_model::text::{counted, grouped};
use scorebox_store::{Column, EntryValue, ScoreEntry};
use serde_json::{Value, json};

use crate::{FeedbackSummary, Summary};

const HISTOGRAM_BINS: usize = 20;
/// The most values that get a bar each.
const BARS: usize = 6;

pub fn card(summary: &Summary, column: &Column, scorer: &str) -> Value {
    let FeedbackSummary { scored, unaveraged, skipped, errors, ci95, mean, .. } = summary.feedback[&column.name];
    let mut coverage =
        format!("{} scored, {} skipped, {}", grouped(scored), grouped(skipped), counted(errors, "error"));
    if unaveraged > 0 {
        coverage += &format!(", {} not averaged", grouped(unaveraged));
    }
    let others = summary.metrics_of(&column.name).filter(|(name, _)| *name != "mean" && !name.starts_with("share/"));
    let mut metrics: Vec<(&str, f64)> = others.collect();
    if let Some(usage) = summary.usage.get(scorer) {
        metrics.push(("judge tokens", usage.input_tokens.saturating_add(usage.output_tokens) as f64));
        metrics.extend(usage.cost.map(|cost| ("judge cost", cost)));
    }
    let histogram = histogram(column);
    json!({
        "name": column.name,
        "mean": mean,
        "ci95": ci95,
        "coverage": coverage,
        "metrics": metrics,
        "bars": if histogram.is_none() { bars(column) } else { Vec::new() },
        "histogram": histogram,
    })
}

/// The spread of a column's numbers, unless they are few enough for a bar each. A bin has its least and its greatest.
fn histogram(column: &Column) -> Option<Vec<Value>> {
    let entries = column.entries.iter().filter(|entry| entry.value() != EntryValue::Error);
    let numbers = entries.filter_map(ScoreEntry::number);
    let least = numbers.clone().reduce(f64::min)?;
    let most = numbers.clone().reduce(f64::max)?;
    let is_whole = numbers.clone().all(|value| value.fract() == 0.0);
    if (is_whole && most - least < BARS as f64) || least == most {
        return None;
    }
    // Bins of whole numbers must each hold as many of them, or the chart has teeth that the data lacks.
    let width = if is_whole {
        ((most - least + 1.0) / HISTOGRAM_BINS as f64).ceil()
    } else {
        (most - least) / HISTOGRAM_BINS as f64
    };
    let place = |value: f64| (((value - least) / width) as usize).min(HISTOGRAM_BINS - 1);
    let mut bins = vec![(0, most, least); place(most) + 1];
    for value in numbers {
        let (count, low, high) = &mut bins[place(value)];
        *count += 1;
        *low = low.min(value);
        *high = high.max(value);
    }
    Some(bins.into_iter().map(|(count, low, high)| json!({ "count": count, "least": low, "most": high })).collect())
}

fn bars(column: &Column) -> Vec<Value> {
    let mut counts = IndexMap::<(String, Option<bool>), u64>::new();
    for entry in &column.entries {
        let label = match (entry.value(), entry.passed) {
            (EntryValue::Verdict(_), Some(passed)) => if passed { "pass" } else { "fail" }.to_owned(),
            (EntryValue::Verdict(verdict), None) => if verdict { "yes" } else { "no" }.to_owned(),
            (EntryValue::Number(value), _) => value.to_string(),
            (EntryValue::Label(label), _) => column.labels[label].clone(),
            (EntryValue::Json, _) => "structured".to_owned(),
            (EntryValue::Error, Some(_)) => "error".to_owned(),
            (EntryValue::Error, None) => continue,
        };
        *counts.entry((label, entry.passed)).or_default() += 1;
    }
    counts.sort_by(|_, left, _, right| right.cmp(left));
    let others: u64 = counts.drain(counts.len().min(BARS)..).map(|(_, count)| count).sum();
    counts
        .sort_by(|left, _, right, _| right.1.cmp(&left.1).then_with(|| crate::slicing::label_order(&left.0, &right.0)));
    let bars =
        counts.iter().map(|((label, passed), count)| json!({ "value": label, "count": count, "passed": passed }));
    bars.chain((others > 0).then(|| json!({ "value": null, "count": others, "passed": null }))).collect()
}
