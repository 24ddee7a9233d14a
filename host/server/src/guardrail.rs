//! LiteLLM's generic guardrail API: each text becomes a row, and any failure or error blocks the call.

use std::collections::BTreeSet;

use scorebox_engine::Results;
use scorebox_model::{Json, Step};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// The parts that we read. LiteLLM sends null for what it lacks.
#[derive(Deserialize)]
pub struct GuardrailRequest<'a> {
    input_type: InputType,
    #[serde(borrow)]
    texts: Option<Vec<Json<'a>>>,
    #[serde(borrow)]
    tool_calls: Option<Vec<ToolCall<'a>>>,
    #[serde(borrow)]
    structured_messages: Option<Json<'a>>,
    model: Option<String>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum InputType {
    Request,
    Response,
}

#[derive(Deserialize)]
struct ToolCall<'a> {
    #[serde(borrow)]
    function: Option<Function<'a>>,
}

#[derive(Deserialize)]
struct Function<'a> {
    #[serde(borrow)]
    arguments: Option<Json<'a>>,
}

impl GuardrailRequest<'_> {
    /// What is to be checked, each with the kind of part that it is.
    pub fn parts(&self) -> Vec<(&'static str, &Json<'_>)> {
        let texts = self.texts.iter().flatten().map(|text| ("text", text));
        let arguments = self.tool_calls.iter().flatten().filter_map(|call| call.function.as_ref()?.arguments.as_ref());
        texts.chain(arguments.map(|arguments| ("tool_call", arguments))).collect()
    }

    /// The size of what each of its rows repeats.
    pub fn shared_bytes(&self) -> usize {
        self.messages().map_or(0, |messages| messages.get().len()) + self.model.as_ref().map_or(0, String::len)
    }

    /// A request's texts are its messages, so only a response has them as its inputs.
    fn messages(&self) -> Option<&Json<'_>> {
        self.structured_messages.as_ref().filter(|_| matches!(self.input_type, InputType::Response))
    }

    pub fn row(&self, (part, text): (&str, &Json<'_>)) -> Vec<u8> {
        let tags = json!({ "input_type": self.input_type, "part": part, "model": self.model });
        let inputs = self.messages().map(|messages| format!("\"messages\":{}", messages.get())).unwrap_or_default();
        format!("{{\"inputs\":{{{inputs}}},\"outputs\":{},\"tags\":{tags}}}", text.get()).into_bytes()
    }
}

/// LiteLLM shows the reason to the end user, so it holds nothing that a scorer wrote: that may quote what is blocked.
pub fn decision(steps: &[Step], results: &Results) -> String {
    let mut reasons = BTreeSet::new();
    for (step, call) in results.rows().flat_map(|calls| steps.iter().zip(calls)) {
        if call.failure().is_some() {
            reasons.insert(format!("{} had an error", step.name));
        } else if call.feedback().iter().any(|feedback| feedback.passed == Some(false)) {
            reasons.insert(format!("{} failed", step.name));
        }
    }
    if reasons.is_empty() {
        return json!({ "action": "NONE" }).to_string();
    }
    json!({ "action": "BLOCKED", "blocked_reason": Vec::from_iter(reasons).join(", ") }).to_string()
}
