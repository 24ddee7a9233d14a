//! Asking a model for a better prompt, given the rows on which the best one so far did worst.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use scorebox_model::text::excerpt;
use scorebox_model::{Direction, Json};
use scorebox_store::{Run, ScoreEntry, Slot};
use scorebox_syntax::template::placeholders;
use serde_json::{Value, json};

use super::goal::Trial;
use super::metric::Metric;

const SHOWN_ROWS: usize = 8;
const SHOWN_CHARS: usize = 2000;

/// The part of a prompt that is rewritten: all of a text prompt, or a chat prompt's system message, else its last.
pub fn editable(prompt: &mut Value) -> Option<&mut String> {
    match prompt {
        Value::String(text) => Some(text),
        Value::Array(messages) => {
            let system = messages.iter().position(|message| message["role"] == "system");
            let position = system.or(messages.len().checked_sub(1))?;
            editable(messages[position].get_mut("content")?)
        }
        _ => None,
    }
}

/// The `chat` request for a rewrite of the prompt that `run` used.
pub fn request(best: &Trial, run: &Run, metric: &Metric, tried: &[Trial]) -> Result<String> {
    let text_of = |trial: &Trial| editable(&mut trial.prompt.clone()).cloned();
    let others = tried.iter().filter(|trial| trial.number != best.number);
    let material = json!({
        "metric": metric.name,
        "better": metric.direction,
        "current_prompt": text_of(best),
        "current_score": best.score,
        "whole_conversation": best.prompt.as_array(),
        "weak_cases": weak_cases(run, &metric.name, metric.direction)?,
        "already_tried": others.map(|trial| json!({ "prompt": text_of(trial), "score": trial.score, "problem": trial.problem })).collect::<Value>(),
    });
    let text = json!({ "type": "string" });
    let schema = json!({
        "type": "object",
        "properties": { "diagnosis": text, "prompt": text },
        "required": ["diagnosis", "prompt"],
        "additionalProperties": false,
    });
    let messages = [("system", include_str!("instructions.md").to_owned()), ("user", material.to_string())];
    let messages = messages.map(|(role, content)| json!({ "role": role, "content": content }));
    Ok(json!({ "messages": messages, "response_schema": schema }).to_string())
}

fn weak_cases(run: &Run, metric: &str, direction: Direction) -> Result<Vec<Value>> {
    let scores = run.scores()?;
    let column = scores.column(metric).context("the metric has no values")?;
    let goodness =
        |entry: &ScoreEntry| entry.number().unwrap_or(0.0) * if direction == Direction::Lower { -1.0 } else { 1.0 };
    let mut weak: Vec<&ScoreEntry> = column.entries.iter().filter(|entry| entry.passed != Some(true)).collect();
    weak.sort_by(|left, right| goodness(left).total_cmp(&goodness(right)));
    let index = run.index()?;
    let mut reader = index.reader()?;
    let shown = |json: Json<'_>| excerpt(&json.to_text(), SHOWN_CHARS);
    let describe = |entry: &&ScoreEntry| {
        let evaluation = reader.evaluation(Slot::at(entry.slot as usize, scores.repeat))?;
        let feedback = evaluation.calls[column.scorer].iter().flat_map(|call| call.feedback());
        let rationales: Vec<String> =
            feedback.flat_map(|one| &one.rationale).map(|text| excerpt(text, SHOWN_CHARS)).collect();
        Ok(json!({
            "inputs": shown(Json::of(&evaluation.row.inputs)),
            "expectations": shown(Json::of(&evaluation.row.expectations)),
            "outputs": evaluation.row.outputs.map(shown),
            "score": entry.number(),
            "rationales": rationales,
        }))
    };
    weak.iter().take(SHOWN_ROWS).map(describe).collect()
}

/// `prompt` with the text from the `chat` reply in place of its editable part.
pub fn apply(prompt: &Value, reply: &str) -> Result<Value> {
    let reply: Value = serde_json::from_str(reply)?;
    let content = reply["content"].as_str().unwrap_or_default();
    // Some models put words or a code fence around the object.
    let object = content.find('{').zip(content.rfind('}')).and_then(|(start, end)| content.get(start..=end));
    let parsed: Value = object.and_then(|object| serde_json::from_str(object).ok()).unwrap_or_default();
    let new_text = parsed["prompt"].as_str().filter(|text| !text.trim().is_empty());
    let new_text = new_text.with_context(|| format!("the model's reply has no prompt: {}", excerpt(content, 100)))?;

    let mut rewritten = prompt.clone();
    let text = editable(&mut rewritten).context("the prompt has no text")?;
    ensure!(variables(text) == variables(new_text), "the rewrite does not have the same {{{{variables}}}}");
    new_text.clone_into(text);
    Ok(rewritten)
}

fn variables(template: &str) -> BTreeSet<&str> {
    placeholders(template).map(|placeholder| placeholder.name).collect()
}
