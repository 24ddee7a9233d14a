//! The one routine behind every judge: ask, check the reply, ask once more, then give up.

use scorebox_sdk::host::{self, Chat, Message};
use scorebox_sdk::{Failure, Result};
use serde_json::{Value, json};

use crate::material::{self, Subject};
use crate::reply::{self, Verdict};
use crate::rubric::Rubric;
use crate::schema::record;

const FRAME: &str = include_str!("../prompts/_frame.txt");

/// The model's verdict on `subject`, whose result fits the JSON Schema `result`.
pub fn ask(rubric: &Rubric, subject: Subject, result: &Value) -> Result<Verdict> {
    let material = material::render(&rubric.shows, subject)?;
    let mut keys = [
        ("rationale", json!({ "type": "string" }), "your reasoning, in a few sentences".to_owned()),
        ("result", result.clone(), in_words(result)),
    ];
    if !rubric.rationale_first {
        keys.reverse();
    }
    let explained = keys.each_ref().map(|(key, _, meaning)| format!("\"{key}\": {meaning}")).join("\n");
    let instructions = FRAME.trim_end().replace("{keys}", &explained).replacen("{task}", &rubric.task, 1);
    let schema = record(keys.map(|(key, schema, _)| (key, schema)));

    let attempt = |instructions: &str| {
        let chat = Chat::new([Message::system(instructions), Message::user(&material)]);
        let reply = host::chat(&Chat { response_schema: Some(schema.clone()), ..chat })?;
        let verdict = match reply.finish_reason.as_str() {
            "length" => Err("it was cut off by `inference_params.max_tokens` or the model's own limit".to_owned()),
            "filtered" => Err("the provider withheld it, or the model refused".to_owned()),
            _ => reply::read(&reply.content, result, &material),
        };
        Ok::<_, Failure>(verdict.map_err(|problem| (problem, reply.content)))
    };
    // The same request would get the same reply at temperature 0, so the second says what was wrong.
    match attempt(&instructions)? {
        Ok(verdict) => Ok(verdict),
        Err((problem, _)) => {
            let reminder =
                format!("{instructions}\n\nAn earlier reply could not be used: {problem}. Keep to the format.");
            attempt(&reminder)?.map_err(|(problem, raw)| {
                Failure::with_code("JUDGE_REPLY", format!("the judge gave no usable reply in two tries: {problem}"))
                    .details(raw)
            })
        }
    }
}

/// Some servers ignore the schema, so the prompt states it too.
fn in_words(schema: &Value) -> String {
    match &schema["enum"] {
        Value::Array(labels) => {
            format!("exactly one of {}", labels.iter().map(Value::to_string).collect::<Vec<_>>().join(", "))
        }
        _ => format!("your verdict, as a value that fits the JSON Schema {schema}"),
    }
}
