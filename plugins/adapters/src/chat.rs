//! A model and a prompt as the app.

use scorebox_sdk::host::{self, Chat, Message};
use scorebox_sdk::{Adapter, Failure, Plan, Prediction, Result, Row, adapter, config, without_reasoning};
use serde_json::{Map, Value};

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
}

struct Model {
    lines: Vec<(Role, Template)>,
    /// There is no prompt, so the row supplies the messages.
    relays: bool,
    schema: Option<Value>,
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
    Ok(Model { lines, relays, schema: config.response_schema.map(Value::Object) })
}

impl Adapter for Model {
    fn plan(&self) -> Plan {
        let plan = if self.relays { Plan::new().needs("inputs") } else { Plan::new() };
        self.lines.iter().fold(plan, |plan, (_, template)| template.plan(plan))
    }

    fn predict(&mut self, row: &Row) -> Result<Prediction> {
        let fill = |(role, template): &(Role, Template)| {
            let content = template.render(row)?;
            Ok(match role {
                Role::System => Message::system(content),
                Role::User => Message::user(content),
                Role::Assistant => Message::assistant(content),
            })
        };
        let mut messages = self.lines.iter().map(fill).collect::<Result<Vec<_>>>()?;
        if self.relays {
            messages.extend(relayed(row)?);
        }
        let reply = host::chat(&Chat { response_schema: self.schema.clone(), ..Chat::new(messages) })?;
        let failed = |message: &str| Err(Failure::with_code("PROVIDER_ERROR", message).details(&reply.content));
        if reply.finish_reason == "filtered" {
            return failed("the provider withheld the reply");
        }
        if reply.content.trim().is_empty() {
            return failed("the model's reply was empty");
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

fn relayed(row: &Row) -> Result<Vec<Message>> {
    if let Some(messages) = row.optional("inputs.messages")? {
        return Ok(messages);
    }
    match row.inputs().collect::<Vec<_>>()[..] {
        [(_, only)] => Ok(vec![Message::user(only.text())]),
        ref several => {
            let variables: Vec<String> = several.iter().map(|(name, _)| format!("{{{{ {name} }}}}")).collect();
            Err(Failure::new(format!(
                "the row has several inputs; give a `prompt` that places {}",
                variables.join(", ")
            )))
        }
    }
}
