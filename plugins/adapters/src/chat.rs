//! A model and a prompt as the app.

use scorebox_sdk::host;
use scorebox_sdk::{Adapter, Failure, Plan, Prediction, Result, Row, adapter, config, without_reasoning};
use serde_json::{Map, Value, json};

use crate::template::{Syntax, Template};

#[config]
enum Role {
    #[serde(alias = "developer")]
    System,
    User,
    Assistant,
}

#[config]
struct Line {
    role: Role,
    content: String,
}

#[config]
#[serde(
    untagged,
    expecting = "expected text, or a list of { role, content } with the roles system, user and assistant"
)]
enum Prompt {
    Text(String),
    Lines(Vec<Line>),
}

#[config]
pub struct Config {
    /// Text or a list of messages, with `{{ NAME }}` for each input. By default the row's `messages` or only input.
    prompt: Option<Prompt>,
    /// A system message to put first. It may have variables too.
    system: Option<String>,
    /// The JSON Schema of the reply, which then becomes structured outputs.
    response_schema: Option<Map<String, Value>>,
    /// The functions that the model may ask for, each with `name`, `description` and `parameters`. By default the row's.
    tools: Option<Vec<Map<String, Value>>>,
    /// `auto`, `none`, `required` or the name of the tool to call.
    tool_choice: Option<String>,
}

struct Model {
    lines: Vec<(Role, Template)>,
    /// There is no prompt, so the row supplies the messages.
    relays: bool,
    schema: Option<Value>,
    tools: Option<Value>,
    tool_choice: Option<String>,
}

/// Sends each row's inputs to a model, through a prompt with `{{ variables }}`.
#[adapter(llm)]
pub fn chat(config: Config) -> Result<impl Adapter> {
    let relays = config.prompt.is_none();
    let prompt = match config.prompt {
        Some(Prompt::Text(content)) => vec![Line { role: Role::User, content }],
        Some(Prompt::Lines(lines)) => lines,
        None => Vec::new(),
    };
    let system = config.system.map(|content| Line { role: Role::System, content });
    let mut lines = Vec::new();
    for Line { role, content } in system.into_iter().chain(prompt) {
        if content.split_once("{%").is_some_and(|(_, rest)| rest.contains("%}")) {
            return Err(Failure::new("`prompt` has Jinja's `{% … %}`, which is not run; use `{{ variables }}` alone"));
        }
        lines.push((role, Template::new(&content, Syntax::Text)));
    }
    if !relays && !lines.iter().any(|(_, template)| template.has_variables()) {
        return Err(Failure::new(
            "`prompt` is not a file and has no `{{ variable }}`, so every row would send the same; \
             name an input in it, or give it as `system`",
        ));
    }
    let Config { response_schema, tools, tool_choice, .. } = config;
    Ok(Model { lines, relays, schema: response_schema.map(Value::Object), tools: tools.map(Value::from), tool_choice })
}

impl Adapter for Model {
    fn plan(&self) -> Plan {
        let plan = if self.relays { Plan::new().needs("inputs") } else { Plan::new().may_read("history") };
        self.lines.iter().fold(plan, |plan, (_, template)| template.plan(plan))
    }

    fn predict(&mut self, row: &Row) -> Result<Prediction> {
        let rows_tools = row.optional::<Value>("inputs.tools")?.filter(|tools| self.relays && tools.is_array());
        let reply = host::chat(&json!({
            "messages": self.messages(row)?,
            "response_schema": self.schema,
            "tools": self.tools.as_ref().or(rows_tools.as_ref()),
            "tool_choice": self.tool_choice,
        }))?;
        let failed = |message: &str| Err(Failure::with_code("PROVIDER_ERROR", message).details(&reply.content));
        if reply.finish_reason == "filtered" {
            return failed("the provider withheld the reply");
        }
        if reply.content.trim().is_empty() {
            return match reply.tool_calls.is_empty() {
                true => failed("the model's reply was empty"),
                false => Ok(Prediction::new(json!(reply.message()))),
            };
        }
        match self.schema {
            Some(_) => serde_json::from_str::<Value>(without_reasoning(&reply.content)).map_or_else(
                |_| failed("the model's reply is not the JSON that `response_schema` asks for"),
                |json| Ok(Prediction::new(json)),
            ),
            None => Ok(Prediction::new(reply.content)),
        }
    }
}

impl Model {
    fn messages(&self, row: &Row) -> Result<Vec<Value>> {
        let mut messages = Vec::new();
        for (role, template) in &self.lines {
            let role = match role {
                Role::System => "system",
                Role::User => "user",
                Role::Assistant => "assistant",
            };
            match template.only_list(row).filter(|_| role == "user").and_then(|list| as_messages(&list)) {
                Some(given) => messages.extend(given),
                None => messages.push(json!({ "role": role, "content": template.render(row)? })),
            }
        }
        if self.relays {
            messages.extend(relayed(row)?);
        }
        // A prompt that places the earlier turns itself gets them once.
        let has_history = ["inputs.history", "inputs.messages", "inputs.input"].iter().any(|field| {
            row.find(field).is_some_and(|value| as_messages(value.text()).is_some() || value.text() == "[]")
        });
        if let Some(history) = row.optional::<Vec<Value>>("history")?.filter(|_| !has_history) {
            let last_question =
                messages.iter().rposition(|message| message["role"] == "user").unwrap_or(messages.len());
            messages.splice(last_question..last_question, history);
        }
        Ok(messages)
    }
}

/// The messages that the JSON `text` lists, if it does.
fn as_messages(text: &str) -> Option<Vec<Value>> {
    let list: Vec<Value> = serde_json::from_str(text).ok()?;
    let is_message =
        |item: &Value| item["role"].is_string() && item.get("content").or(item.get("tool_calls")).is_some();
    (!list.is_empty() && list.iter().all(is_message)).then_some(list)
}

fn relayed(row: &Row) -> Result<Vec<Value>> {
    if let Some(messages) = row.optional("inputs.messages")? {
        return Ok(messages);
    }
    let is_tools = |name: &str, value: &scorebox_sdk::Value| name == "tools" && value.text().starts_with('[');
    match row.inputs().filter(|(name, value)| !is_tools(name, value)).collect::<Vec<_>>()[..] {
        // Text stays text, whatever it spells.
        [(_, scorebox_sdk::Value::Json(list))] if let Some(messages) = as_messages(list) => Ok(messages),
        [(_, only)] => Ok(vec![json!({ "role": "user", "content": only.text() })]),
        ref several => {
            let variables: Vec<String> = several.iter().map(|(name, _)| format!("{{{{ {name} }}}}")).collect();
            Err(Failure::new(format!(
                "the row has several inputs; give a `prompt` that places {}",
                variables.join(", ")
            )))
        }
    }
}
