//! A judge from the user's own instructions: MLflow's `make_judge`.

use scorebox_sdk::{Failure, Result, Scorer, config, scorer, template};
use serde_json::{Value, json};

use crate::config::{Plain, Settings};
use crate::material::Part;
use crate::rubric::{Gives, Rubric};
use crate::schema;

const VARIABLES: &str = "{{ inputs }}, {{ outputs }}, {{ expectations }}, {{ trace }} or {{ conversation }}";

#[config]
pub struct Config {
    /// What to judge, naming `{{ inputs }}`, `{{ outputs }}`, `{{ expectations }}`, `{{ trace }}` or `{{ conversation }}`.
    instructions: String,
    /// `bool`, `int`, `float`, `str` (the default), a list of labels, or a JSON Schema.
    feedback_value_type: Option<Value>,
    /// Show how long each turn of the conversation took.
    #[serde(default)]
    include_timing_in_conversation: bool,
    /// Have the model reason before it gives its verdict, as it does by default.
    generate_rationale_first: Option<bool>,
    /// Must be left out: conversations are grouped by their session id alone.
    session_level: Option<String>,
    #[serde(flatten)]
    plain: Plain,
}

/// A judge that follows your own `instructions`, and gives a value of `feedback_value_type`.
#[scorer(llm)]
pub fn judge(config: Config) -> Result<impl Scorer> {
    if config.session_level.is_some() {
        return Err(Failure::new("`session_level`: conversations are grouped by their session id alone; remove it"));
    }
    let shows = parts(&config.instructions, config.include_timing_in_conversation)?;
    let schema = schema_of(config.feedback_value_type.unwrap_or("str".into()))
        .map_err(|problem| Failure::new(format!("`feedback_value_type`: {problem}")))?;
    let task = format!(
        "Follow these instructions, in which a name in double braces stands for the material of that name.\n\n{}",
        config.instructions
    );
    let mut rubric = Rubric {
        instructions: Some(config.instructions),
        rationale_first: config.generate_rationale_first.unwrap_or(true),
        ..Rubric::new(task, shows, Gives::Value(schema))
    };
    config.plain.apply(&mut rubric)?;
    Ok(rubric)
}

/// What `instructions` name. They are not substituted, so a row can never rewrite them.
fn parts(instructions: &str, with_timing: bool) -> Result<Vec<Part>> {
    let refuse = |problem: String| Err(Failure::new(format!("`instructions` {problem}")));
    let conversation = if with_timing { Part::ConversationWithTiming } else { Part::Conversation };
    let names = template::variables(instructions).map(|variable| variable.name);
    let mut parts = Vec::new();
    // MLflow's instructions may hold these as plain text.
    for name in names.filter(|name| !name.contains(['-', '[', ']', '$'])) {
        let part = match name {
            "inputs" => Part::Inputs,
            "outputs" => Part::Outputs,
            "expectations" => Part::Expectations,
            "trace" => Part::Trace,
            "conversation" => conversation,
            _ => return refuse(format!("name {{{{ {name} }}}}, which is not one of {VARIABLES}")),
        };
        if !parts.contains(&part) {
            parts.push(part);
        }
    }
    if parts.is_empty() {
        return refuse(format!("show the judge nothing; name {VARIABLES}"));
    }
    if parts.contains(&conversation) && parts.iter().any(|part| ![conversation, Part::Expectations].contains(part)) {
        return refuse("may combine {{ conversation }} with {{ expectations }} only".to_owned());
    }
    Ok(parts)
}

fn schema_of(value_type: Value) -> Result<Value, String> {
    let named = |name: &str| json!({ "type": name });
    let schema = match &value_type {
        Value::String(name) if name == "bool" => named("boolean"),
        Value::String(name) if name == "int" => named("integer"),
        Value::String(name) if name == "float" => named("number"),
        Value::String(name) if name == "str" => named("string"),
        Value::Array(labels) if labels.iter().all(Value::is_string) => json!({ "type": "string", "enum": labels }),
        Value::Array(labels) if labels.iter().all(Value::is_i64) => json!({ "type": "integer", "enum": labels }),
        Value::Array(labels) => json!({ "enum": labels }),
        Value::Object(_) => value_type,
        _ => return Err(r#"write "bool", "int", "float", "str", a list of labels or a JSON Schema"#.to_owned()),
    };
    schema::check(&schema).map(|()| schema)
}
