//! The data behind the top of the page.

use indexmap::IndexMap;
use scorebox_model::text::{counted, grouped};
use scorebox_store::{Column, EntryValue, Manifest, Run, ScoreEntry, TagColumn};
use serde_json::{Value, json};

use crate::markdown::number;
use crate::{FeedbackSummary, Summary, Verdict};

const HISTOGRAM_BINS: usize = 20;
/// The most values that get a bar each.
const BARS: usize = 6;

pub fn build(
    manifest: &Manifest,
    columns: &[Column],
    baseline: Option<&Run>,
    summary: &Summary,
    omission: Option<String>,
) -> Value {
    let warnings = summary.baseline.iter().flat_map(|comparison| comparison.warnings.clone());
    let rare_changes = summary.baseline.as_ref().and_then(|comparison| comparison.rare.sentence());
    let notes = summary
        .incomplete
        .clone()
        .into_iter()
        .chain(summary.remarks())
        .chain(rare_changes)
        .chain(warnings)
        .chain(omission);
    let gates = summary.gates.iter().map(
        |gate| json!({ "gate": gate.gate, "verdict": badge(gate.verdict.word(), gate.verdict), "reason": gate.reason }),
    );
    let columns = columns.iter().filter(|column| !column.is_rare && summary.feedback.contains_key(&column.name));
    let cards = columns.clone().map(|column| card(summary, column, &manifest.scorers[column.scorer].name));
    json!({
        "title": manifest.name.as_ref().unwrap_or(&manifest.id),
        "verdict": badge(summary.outcome(), summary.verdict()),
        "facts": facts(manifest, baseline, summary),
        "notes": Vec::from_iter(notes),
        "gates": Vec::from_iter(gates),
        "cards": Vec::from_iter(cards),
        "changes": summary.baseline.as_ref().map(|comparison| comparison.listed(&comparison.feedback)),
        "slices": slices(summary, &Vec::from_iter(columns)),
        "errors": summary.errors,
        "untagged": TagColumn::UNTAGGED,
    })
}

fn badge(word: &str, verdict: Verdict) -> Value {
    let tone = match verdict {
        Verdict::Passed => "good",
        Verdict::GateFailed => "bad",
        Verdict::Incomplete => "error",
    };
    json!([word.to_lowercase(), tone])
}

fn facts(manifest: &Manifest, baseline: Option<&Run>, summary: &Summary) -> Vec<(String, String)> {
    let started = chrono::DateTime::from_timestamp_millis(manifest.started_ms);
    let base = baseline.map(Run::manifest).zip(summary.baseline.as_ref());
    let facts = [
        ("Run", Some(manifest.id.clone())),
        ("Started", started.map(|time| time.format("%Y-%m-%d %H:%M UTC").to_string())),
        ("Commit", manifest.git_commit.as_ref().map(|commit| commit.chars().take(10).collect())),
        ("App", manifest.predict.as_ref().map(|step| step.access.model.as_ref().unwrap_or(&step.name).clone())),
        ("Data", Some(manifest.dataset.source.rsplit(['/', '\\']).next().unwrap_or_default().to_owned())),
        ("Results", Some(summary.row_counts())),
        (
            "Baseline",
            base.map(|(base, changes)| format!("{}, {}", base.name.as_ref().unwrap_or(&base.id), changes.pairing())),
        ),
    ];
    facts.into_iter().filter_map(|(term, text)| Some((term.to_owned(), text?))).chain(manifest.tags.clone()).collect()
}

fn card(summary: &Summary, column: &Column, scorer: &str) -> Value {
    let FeedbackSummary { scored, unaveraged, skipped, errors, ci95, mean, .. } = summary.feedback[&column.name];
    let mut coverage =
        format!("{} scored, {} skipped, {}", grouped(scored), grouped(skipped), counted(errors, "error"));
    if unaveraged > 0 {
        coverage += &format!(", {} not averaged", grouped(unaveraged));
    }
    let others = summary.metrics_of(&column.name).filter(|(name, _)| *name != "mean" && !name.starts_with("share/"));
    let mut metrics: Vec<(&str, String)> = others.map(|(name, value)| (name, number(value))).collect();
    if let Some(usage) = summary.usage.get(scorer) {
        metrics.push(("tokens", grouped(usage.input_tokens.saturating_add(usage.output_tokens))));
        metrics.extend(usage.cost.map(|cost| ("cost", number(cost))));
    }
    json!({
        "name": column.name,
        "scorer": scorer,
        "mean": mean,
        "ci95": ci95,
        "coverage": coverage,
        "metrics": metrics,
        "isCheck": column.entries.iter().any(|entry| entry.passed.is_some()),
        "chart": histogram(column).unwrap_or_else(|| bars(column)),
    })
}

fn bin(label: &str, count: u64, passed: Option<bool>) -> Value {
    json!({ "label": label, "count": count, "tone": super::rows::tone(passed) })
}

/// The spread of a column's numbers, unless they are few enough for a bar each.
fn histogram(column: &Column) -> Option<Value> {
    let numbers = column.entries.iter().filter_map(ScoreEntry::number);
    let least = numbers.clone().reduce(f64::min)?;
    let most = numbers.clone().reduce(f64::max)?;
    if most - least < BARS as f64 && numbers.clone().all(|value| value.fract() == 0.0) || least == most {
        return None;
    }
    let is_whole = numbers.clone().all(|value| value.fract() == 0.0);
    // Bins of whole numbers must each hold as many of them, or the chart has teeth that the data lacks.
    let width = if is_whole {
        ((most - least + 1.0) / HISTOGRAM_BINS as f64).ceil()
    } else {
        (most - least) / HISTOGRAM_BINS as f64
    };
    let place = |value: f64| (((value - least) / width) as usize).min(HISTOGRAM_BINS - 1);
    let mut counts = vec![0; place(most) + 1];
    numbers.for_each(|value| counts[place(value)] += 1);
    let text = |value: f64| if is_whole { value.to_string() } else { number(value) };
    let bins =
        (0..).zip(counts).map(|(at, count)| bin(&format!("from {}", text(least + f64::from(at) * width)), count, None));
    Some(json!({ "bins": Vec::from_iter(bins), "range": [text(least), text(most)] }))
}

fn bars(column: &Column) -> Value {
    let mut counts = IndexMap::<(String, Option<bool>), u64>::new();
    for entry in &column.entries {
        let label = match entry.value() {
            EntryValue::Verdict(verdict) => if verdict { "pass" } else { "fail" }.to_owned(),
            EntryValue::Number(value) => value.to_string(),
            EntryValue::Label(label) => column.labels[label].clone(),
            EntryValue::Json => "structured".to_owned(),
            EntryValue::Error if entry.passed.is_some() => "error".to_owned(),
            EntryValue::Error => continue,
        };
        *counts.entry((label, entry.passed)).or_default() += 1;
    }
    counts.sort_by(|_, left, _, right| right.cmp(left));
    let others: u64 = counts.drain(counts.len().min(BARS)..).map(|(_, count)| count).sum();
    counts
        .sort_by(|left, _, right, _| right.1.cmp(&left.1).then_with(|| crate::slicing::label_order(&left.0, &right.0)));
    let bins = counts.iter().map(|((label, passed), count)| bin(label, *count, *passed));
    json!({ "bins": Vec::from_iter(bins.chain((others > 0).then(|| bin("others", others, None)))) })
}

fn slices(summary: &Summary, columns: &[&Column]) -> Vec<Value> {
    let tags = summary.slices.iter().map(|(tag, slices)| {
        let slices = slices.iter().map(|(value, slice)| {
            let changes = summary.baseline.as_ref().map(|comparison| &comparison.slices[tag][value].feedback);
            let estimates = columns.iter().map(|Column { name, .. }| {
                let FeedbackSummary { mean, ci95, errors, .. } = slice.feedback[name];
                let change = changes.and_then(|changes| changes.get(name));
                json!({ "mean": mean, "ci95": ci95, "errors": errors, "change": change })
            });
            json!({ "value": value, "rows": slice.rows, "estimates": Vec::from_iter(estimates) })
        });
        json!({ "tag": tag, "slices": Vec::from_iter(slices) })
    });
    tags.collect()
}
