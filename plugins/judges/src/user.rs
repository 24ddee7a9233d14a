//! A model in the part of the app's user.

use scorebox_sdk::host::{self, Chat, Message};
use scorebox_sdk::trace::Turn;
use scorebox_sdk::{Adapter, Failure, Plan, Prediction, Result, Row, adapter, config, without_reasoning};
use serde_json::json;

use crate::material::{self, Subject};
use crate::rubric::Rubric;
use crate::schema::one_of;
use crate::verdict;

const PART: &str = include_str!("../prompts/_user.txt");
const DEFAULT_PERSONA: &str = "an ordinary user, polite and to the point.";
/// Most providers want the first message to be the other side's.
const OPENING: &str = "(The chat window is open. Write your first message.)";

#[config]
pub struct Config {
    /// Who the user is, in rows that have no `persona`.
    persona: Option<String>,
}

struct User {
    persona: String,
}

/// Plays a user with the row's `goal` and `persona`, until the goal is met.
#[adapter(llm)]
pub fn simulated_user(config: Config) -> Result<impl Adapter> {
    Ok(User { persona: config.persona.unwrap_or_else(|| DEFAULT_PERSONA.to_owned()) })
}

impl Adapter for User {
    fn plan(&self) -> Plan {
        let plan = Plan::new().needs("inputs.goal").needs("inputs.messages");
        plan.may_read("inputs.persona").may_read("inputs.simulation_guidelines")
    }

    fn predict(&mut self, row: &Row) -> Result<Prediction> {
        let so_far: Vec<Message> = row.get("inputs.messages")?;
        if !so_far.is_empty()
            && let Some(reason) = goal_met(row, &so_far)?
        {
            return Ok(Prediction::new(json!({ "done": true, "reason": reason })));
        }
        let flipped = so_far.into_iter().map(|Message { role, content, .. }| match role.as_str() {
            "user" => Message::assistant(content),
            _ if content.trim().is_empty() => Message::user("(The assistant's reply is empty.)"),
            _ => Message::user(content),
        });
        let messages = [Message::system(self.part(row)?), Message::user(OPENING)].into_iter().chain(flipped);
        let reply = host::chat(&Chat::new(Vec::from_iter(messages)))?;
        let said = without_reasoning(&reply.content).trim();
        if said.is_empty() || reply.finish_reason != "stop" {
            let message = "the model's message was empty, cut off or withheld";
            return Err(Failure::with_code("PROVIDER_ERROR", message).details(&reply.content));
        }
        Ok(Prediction::new(said))
    }
}

impl User {
    fn part(&self, row: &Row) -> Result<String> {
        let persona = row.optional::<String>("inputs.persona")?.filter(|persona| !persona.trim().is_empty());
        let rules = material::items(row, "inputs.simulation_guidelines")?;
        let guidelines: String = rules.iter().map(|rule| format!("\nKeep to this: {rule}\n")).collect();
        // From the last to the first, so that no value is searched for a name.
        let part = PART.trim().replacen("{guidelines}", &guidelines, 1).replacen("{goal}", row.text("inputs.goal")?, 1);
        Ok(part.replacen("{persona}", persona.as_ref().unwrap_or(&self.persona), 1))
    }
}

/// Why the goal counts as met, if it does.
fn goal_met(row: &Row, messages: &[Message]) -> Result<Option<String>> {
    let turn = |pair: &[Message]| Turn {
        user: Some(pair[0].content.clone()),
        assistant: pair.get(1).map(|reply| reply.content.clone()),
        ..Turn::default()
    };
    let turns: Vec<Turn> = messages.chunks(2).map(turn).collect();
    let subject = Subject { row, guidelines: &[], documents: &[], turns: &turns };
    let verdict = verdict::ask(&Rubric::parse(include_str!("../prompts/_goal.txt"))?, subject, &one_of(["yes", "no"]))?;
    Ok((verdict.result == "yes").then(|| verdict.rationale.unwrap_or_default()))
}
