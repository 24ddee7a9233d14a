//! The one routine behind every judge: ask, check the reply, ask once more, then give up.

use scorebox_sdk::Result;
use scorebox_sdk::host::{self, Chat, Message};
use serde_json::{Value, json};

use crate::browse;
use crate::material::{self, Subject};
use crate::reply::{self, Verdict};
use crate::rubric::Rubric;
use crate::schema::record;

const FRAME: &str = include_str!("../prompts/_frame.txt");
/// More than this is browsed without a try. In JSON it may take twice the room, and a request may have 4 MiB.
const MAX_MATERIAL_BYTES: usize = 2_000_000;

/// The model's verdict on `subject`, whose result fits the JSON Schema `result`.
pub fn ask(rubric: &Rubric, subject: Subject, result: &Value) -> Result<Verdict> {
    let sections = material::sections(&rubric.shows, subject)?;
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

    let material = material::fenced(&sections);
    let is_browsable = sections.iter().any(material::has_items);
    if !is_browsable || material.len() <= MAX_MATERIAL_BYTES {
        match ask_about_whole(&instructions, &material, &schema, result) {
            Err(failure) if is_browsable && browse::is_too_long(&failure) => {}
            verdict => return verdict,
        }
    }
    let (shown, items) = material::shelved(sections);
    browse::ask(&instructions, &shown, items, result)
}

fn ask_about_whole(instructions: &str, material: &str, schema: &Value, result: &Value) -> Result<Verdict> {
    let attempt = |instructions: &str| {
        let chat = Chat::new([Message::system(instructions), Message::user(material)]);
        host::chat(&Chat { response_schema: Some(schema.clone()), ..chat })
    };
    reply::verdict_in(&attempt(instructions)?, result, material).or_else(|problem| {
        let second = attempt(&format!("{instructions}{}", reply::reminder(&problem)))?;
        reply::verdict_in(&second, result, material).map_err(|problem| reply::unusable(&problem, &second.content))
    })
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
