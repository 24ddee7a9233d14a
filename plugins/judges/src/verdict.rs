//! The one routine behind every judge: ask, check the reply, ask once more, then give up.

use scorebox_sdk::Result;
use scorebox_sdk::host::{self, Chat, Decision, Message};
use serde_json::{Value, json};

use crate::material::{self, Subject};
use crate::reply::{self, Verdict};
use crate::rubric::Rubric;
use crate::schema::{choices, record};
use crate::{browse, images};

const FRAME: &str = include_str!("../prompts/_frame.txt");
/// More than this is browsed without a try. In JSON it may take twice the room, and a request may have 4 MiB.
const MAX_MATERIAL_BYTES: usize = 2_000_000;

/// The model's verdict on `subject`, whose result fits the JSON Schema `result`.
pub fn ask(rubric: &Rubric, subject: Subject, result: &Value) -> Result<Verdict> {
    let mut sections = material::sections(&rubric.shows, subject)?;
    let images = images::take(&mut sections);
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
    let decision = choices(result).map(|choices| Decision {
        instructions: rubric.task.clone(),
        choices,
        required: rubric.needs_decision_api,
    });

    let material = Message { images, ..Message::user(material::fenced(&sections)) };
    let is_browsable = sections.iter().any(material::has_items) && !rubric.needs_decision_api;
    let mut chat =
        Chat { response_schema: Some(schema), decision, ..Chat::new([Message::system(&instructions), material]) };
    if !is_browsable || chat.messages[1].content.len() <= MAX_MATERIAL_BYTES {
        match ask_about_whole(&mut chat, result) {
            Err(failure) if is_browsable && browse::is_too_long(&failure) => {}
            verdict => return verdict,
        }
    }
    let (shown, items) = material::shelved(sections);
    browse::ask(&instructions, &shown, chat.messages.remove(1).images, items, result)
}

/// `chat` has the instructions, and then the material.
fn ask_about_whole(chat: &mut Chat, result: &Value) -> Result<Verdict> {
    reply::verdict_in(&host::chat(chat)?, result, &chat.messages[1].content).or_else(|problem| {
        chat.messages[0].content += &reply::reminder(&problem);
        let second = host::chat(chat)?;
        reply::verdict_in(&second, result, &chat.messages[1].content)
            .map_err(|problem| reply::unusable(&problem, &second.content))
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
