//! The APIs of models that write no text, but give each choice a probability.

use scorebox_model::Object;
use serde_json::{Value, json};

use super::fields::count;
use crate::prompt::{Decided, Decision, Finish, Reply, Tokens};

const QUESTION: &str = "evaluation";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DecisionWire {
    OpenAi,
    Gemini,
    /// TypeSafe's, which MLflow's gateway and Databricks serve too.
    SystemOne,
}

impl DecisionWire {
    pub fn request(self, model: &str, decision: &Decision, material: &str) -> Value {
        let mut question = json!({ "type": self.kind(decision), "instructions": decision.instructions });
        let labels = decision.choices.iter().map(label);
        match self {
            _ if is_predicate(decision) => {}
            Self::OpenAi => question["choices"] = labels.map(|label| json!({ "value": label })).collect(),
            Self::Gemini => question["criteria"] = labels.map(|label| (label, "")).collect(),
            Self::SystemOne => {
                question["criteria"] =
                    labels.map(|label| (label.clone(), format!("The verdict is {label}."))).collect();
            }
        }
        match self {
            Self::OpenAi => {
                question["name"] = QUESTION.into();
                json!({ "model": model, "input": material, "questions": [question] })
            }
            Self::Gemini => {
                let model = format!("models/{}", model.trim_start_matches("models/"));
                json!({ "model": model, "input": material, "questions": { QUESTION: question } })
            }
            Self::SystemOne => {
                json!({ "model": model, "state": { "material": material }, "questions": { QUESTION: question } })
            }
        }
    }

    /// The reply in `body`, unless it is something else.
    pub fn reply(self, body: &Value, decision: &Decision) -> Option<Reply> {
        let answer = if self == Self::OpenAi { &body["answers"][0] } else { &body["answers"][QUESTION] };
        let counted = |key: &str| count(&body["usage"][key]).max(count(&body["usage"][format!("total_{key}")]));
        let usage = Tokens {
            input_tokens: counted("input_tokens"),
            output_tokens: counted("output_tokens"),
            ..Tokens::default()
        };
        let is_refused = answer["type"] == "refusal" || body["prompt_feedback"]["block_reason"].is_string();
        let decided = if is_refused { None } else { Some(self.decided(body, answer, decision)?) };
        Some(Reply {
            content: decided.as_ref().map(|decided| label(&decided.choice)).unwrap_or_default(),
            tool_calls: Vec::new(),
            finish_reason: if is_refused { Finish::Filtered } else { Finish::Stop },
            usage,
            decision: decided,
        })
    }

    fn decided(self, body: &Value, answer: &Value, decision: &Decision) -> Option<Decided> {
        if answer["type"] != self.kind(decision) {
            return None;
        }
        let probability = answer.get("probability").or(answer.get("noul"));
        let choice = if is_predicate(decision) {
            Value::Bool(probability?.as_f64().filter(|share| (0.0..=1.0).contains(share))? >= 0.5)
        } else {
            decision.choices.iter().find(|choice| answer["choice"] == label(choice))?.clone()
        };
        let prefix = match self {
            Self::OpenAi => "openai.decisions",
            Self::Gemini => "gemini.decisions",
            Self::SystemOne => "typesafe",
        };
        let facts = [
            ("probability", probability),
            ("confidence", answer.get("confidence")),
            ("probabilities", answer.get("probabilities")),
            ("model", body.get("model")),
        ];
        let stated = facts.into_iter().filter_map(|(name, value)| Some((format!("{prefix}.{name}"), value?.clone())));
        Some(Decided { choice, metadata: Object::from_iter(stated) })
    }

    fn kind(self, decision: &Decision) -> &'static str {
        match self {
            _ if !is_predicate(decision) => "choice",
            Self::OpenAi => "predicate",
            Self::Gemini | Self::SystemOne => "noul",
        }
    }
}

fn is_predicate(decision: &Decision) -> bool {
    decision.choices.len() == 2 && decision.choices.iter().all(Value::is_boolean)
}

fn label(choice: &Value) -> String {
    choice.as_str().map_or_else(|| choice.to_string(), String::from)
}
