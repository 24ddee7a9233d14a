//! A whole conversation within one slot: a row's `messages` replayed, or a simulated user's. It is stored only when it
//! has ended, so none is ever continued.

use indexmap::IndexMap;
use scorebox_data::{OwnedArguments, Role, View, read_messages};
use scorebox_model::text::excerpt;
use scorebox_model::{Failure, Fields, Json, Played, Price, Row, Span, Status, Trace, Usage, code};
use scorebox_store::{Answer, Prediction, Slot};
use serde_json::{Value, json};

use super::dialogue::{Dialogue, Given};
use crate::backend::{Attempt, Question, Runner, new_span_id, new_trace_id};

const DEFAULT_TURNS: u32 = 10;
/// The inputs that are the simulated user's, and that the app must not see.
const USERS_INPUTS: [&str; 3] = ["goal", "persona", "simulation_guidelines"];

pub struct Play<'a> {
    pub adapter: &'a Runner,
    pub dialogue: Dialogue<'a>,
    pub prices: &'a IndexMap<String, Price>,
    pub attempt: Attempt,
    pub slot: Slot,
    pub so_far: SoFar,
}

#[derive(Default)]
pub struct SoFar {
    played: Played,
    traces: Vec<Trace>,
    usage: Usage,
    last_answer: Option<String>,
    /// The size of all that the app was given.
    pub argument_bytes: usize,
}

impl Play<'_> {
    /// Puts each of the user's messages in `recorded` to the app. Its replies take the place of the recorded ones.
    pub async fn replay(&mut self, row: &Row<'_>, recorded: &Json<'_>) -> Prediction {
        let outcome = self.replay_turns(row, recorded).await;
        self.conclude(outcome)
    }

    async fn replay_turns(&mut self, row: &Row<'_>, recorded: &Json<'_>) -> Result<(), Failure> {
        let unreadable = |cause| Failure::new(code::MISSING_FIELD, format!("the row's `messages` {cause}"));
        let messages = read_messages(recorded.get()).map_err(unreadable)?;
        let last_question = messages.iter().rposition(|message| message.role == Role::User).unwrap_or(0);
        for message in messages.iter().take(last_question + 1) {
            let plain = json!({ "role": message.role, "content": message.content });
            let is_greeting =
                message.role == Role::Assistant && self.so_far.traces.is_empty() && message.text().is_some();
            if message.role == Role::User {
                let given = self.dialogue.ask(plain, &message.text().unwrap_or_default(), &row.inputs, &row.tags)?;
                self.take_turn(given).await?;
            } else if message.role == Role::System || is_greeting {
                self.dialogue.messages.push(plain);
            }
        }
        Ok(())
    }

    /// Has `user` talk to the app until it is done, or for `max_turns`.
    pub async fn simulate(&mut self, row: &Row<'_>, user: &Runner, max_turns: Option<u32>) -> Prediction {
        self.so_far.played.is_simulated = true;
        let outcome = self.simulate_turns(row, user, max_turns.unwrap_or(DEFAULT_TURNS)).await;
        self.conclude(outcome)
    }

    async fn simulate_turns(&mut self, row: &Row<'_>, user: &Runner, max_turns: u32) -> Result<(), Failure> {
        let own = inputs_for_app(&row.inputs);
        // The user is asked once more, to learn whether the last turn met the goal.
        for turns_taken in 0..=max_turns {
            let of_user =
                |failure: Failure| Failure { message: format!("{}: {}", user.step.name, failure.message), ..failure };
            let Some(text) = self.next_message(row, user).await.map_err(of_user)? else { break };
            if turns_taken < max_turns {
                let given = self.dialogue.ask(json!({ "role": "user", "content": text }), &text, &own, &row.tags)?;
                self.take_turn(given).await?;
            }
        }
        Ok(())
    }

    /// Nothing, when the user is done.
    async fn next_message(&mut self, row: &Row<'_>, user: &Runner) -> Result<Option<String>, Failure> {
        let mut seen = Row { inputs: row.inputs.clone(), tags: row.tags.clone(), ..Row::default() };
        seen.inputs.set("messages", Json::of(&self.dialogue.messages));
        let arguments = OwnedArguments::from(&View::new(&seen, None).arguments(&user.selector)?);
        let question = Question { arguments, inputs: Json::of(&()), partner: None, prices: self.prices };
        let Prediction { answer, usage, .. } = user.predict(question, self.attempt, self.slot).await;
        self.so_far.played.user_usage += usage.map_or_else(Usage::default, |usage| *usage);
        let answer = answer?;
        match serde_json::from_str(&answer).unwrap_or_default() {
            Value::String(text) => Ok(Some(text)),
            said if said["done"] == true => {
                self.so_far.played.ending = Some(said["reason"].as_str().unwrap_or_default().to_owned());
                Ok(None)
            }
            _ => Err(Failure::new(
                code::PREDICT_ERROR,
                format!("it must give its next message as text, or {{\"done\": true}}, not {}", excerpt(&answer, 200)),
            )),
        }
    }

    async fn take_turn(&mut self, Given { arguments, inputs }: Given) -> Result<(), Failure> {
        self.so_far.argument_bytes += arguments.size();
        let question = Question { arguments, inputs, partner: self.dialogue.partner(), prices: self.prices };
        let Prediction { answer, trace, usage } = self.adapter.predict(question, self.attempt, self.slot).await;
        let SoFar { played, traces, .. } = &mut self.so_far;
        played.asked.push(self.dialogue.messages.len());
        traces.push(with_answer(serde_json::from_str(&trace).unwrap_or_default(), &answer));
        let turn = traces.len();
        self.so_far.usage += usage.map_or_else(Usage::default, |usage| *usage);
        let answer =
            answer.map_err(|failure| Failure { message: format!("turn {turn}: {}", failure.message), ..failure })?;
        self.dialogue.hear(&answer);
        self.so_far.last_answer = Some(answer);
        Ok(())
    }

    fn conclude(&mut self, outcome: Result<(), Failure>) -> Prediction {
        let SoFar { played, traces, usage, last_answer, .. } = &mut self.so_far;
        let silent = || Failure::new(code::MISSING_FIELD, "the conversation has no message from the user");
        let answer = outcome.and_then(|()| last_answer.take().ok_or_else(silent));
        played.messages = std::mem::take(&mut self.dialogue.messages);
        let root = Span {
            id: new_span_id(),
            name: "conversation".into(),
            kind: "CHAIN".into(),
            status: if answer.is_ok() { Status::Ok } else { Status::Error },
            status_message: answer.as_ref().err().map(ToString::to_string).unwrap_or_default(),
            inputs: Some(Json::of(
                &json!({ "messages": played.messages[..played.asked.last().map_or(0, |asked| *asked)] }),
            )),
            ..Span::default()
        };
        let session = Some(self.dialogue.session_id.clone());
        let trace = Trace { id: new_trace_id(), session, ..played.join(root, std::mem::take(traces)) };
        let trace = Json::of(&with_answer(trace, &answer)).get().to_owned();
        Prediction { answer, trace, usage: (*usage != Usage::default()).then(|| Box::new(*usage)) }
    }
}

/// `trace` with `answer` as its root's outputs, where scorers of that turn find it.
fn with_answer(mut trace: Trace, answer: &Answer) -> Trace {
    if let Some(root) = trace.spans.iter_mut().find(|span| span.parent.is_none()) {
        root.outputs = answer.as_ref().ok().and_then(|answer| Json::parse(answer).ok()).map(Json::into_owned);
    }
    trace
}

/// The row's other inputs, and as in MLflow those under `context`.
fn inputs_for_app(inputs: &Fields<'_>) -> Fields<'static> {
    let mut own = Fields::default();
    for (name, value) in inputs.iter().filter(|(name, _)| !USERS_INPUTS.contains(name)) {
        match (name, value.to::<Fields<'_>>()) {
            ("context", Ok(context)) => own.0.extend(context.into_owned().0),
            _ => own.set(name.to_owned(), value.clone().into_owned()),
        }
    }
    own
}
