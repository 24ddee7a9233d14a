//! What the model is shown of a row, and how it is fenced off from the task.

use std::hash::{DefaultHasher, Hash, Hasher};

use scorebox_sdk::trace::{Document, Span, ToolCall, Trace, Turn};
use scorebox_sdk::{Failure, Plan, Result, Row, config, without_reasoning};
use serde_json::{Value, json};

pub const EXPECTED_RESPONSE: &str = "expectations.expected_response";
pub const EXPECTED_FACTS: &str = "expectations.expected_facts";
const ROW_GUIDELINES: &str = "expectations.guidelines";
const EXPECTED_TOOL_CALLS: &str = "expectations.expected_tool_calls";

/// One thing that a judge is shown.
#[config]
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Request,
    /// The output without its reasoning.
    Response,
    /// All that the app gave out.
    ResponseWithReasoning,
    /// The two that are being compared.
    BothResponses,
    ExpectedResponse,
    /// The expected response, the expected facts, or both.
    GroundTruth,
    /// The same, where the row has any.
    AnyGroundTruth,
    Guidelines,
    RowGuidelines,
    Documents,
    Tools,
    ToolCalls,
    ExpectedToolCalls,
    Conversation,
    ConversationWithTools,
    ConversationWithTiming,
    Inputs,
    Outputs,
    Expectations,
    Trace,
    /// What a simulated user wants.
    Goal,
}

/// What one question is about: a row, and the documents or turns of it that are in view.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub row: &'a Row,
    pub guidelines: &'a [String],
    pub documents: &'a [Document],
    pub turns: &'a [Turn],
}

/// A tag, and the text inside it.
pub type Section = (&'static str, String);

impl Part {
    /// Adds the fields that it is made from.
    pub fn plan(self, plan: Plan) -> Plan {
        match self {
            Self::Request => plan.needs("input_text").may_read("inputs"),
            Self::Response | Self::ResponseWithReasoning | Self::BothResponses | Self::Outputs => plan.needs("outputs"),
            Self::ExpectedResponse => plan.needs(EXPECTED_RESPONSE),
            Self::GroundTruth | Self::AnyGroundTruth => plan.may_read(EXPECTED_RESPONSE).may_read(EXPECTED_FACTS),
            Self::Guidelines => plan,
            Self::RowGuidelines => plan.needs(ROW_GUIDELINES),
            Self::Documents => plan.needs("retrievals"),
            Self::Tools => plan.may_read("tools"),
            Self::ToolCalls => plan.needs("tool_calls"),
            Self::ExpectedToolCalls => plan.may_read(EXPECTED_TOOL_CALLS),
            Self::Conversation | Self::ConversationWithTools | Self::ConversationWithTiming => plan.needs("turns"),
            Self::Inputs => plan.needs("inputs"),
            Self::Expectations => plan.needs("expectations"),
            Self::Trace => plan.needs("trace"),
            Self::Goal => plan.needs("inputs.goal"),
        }
    }

    fn sections(self, subject: Subject) -> Result<Vec<Section>> {
        let Subject { row, guidelines, documents, turns } = subject;
        let one = |tag, text: &str| vec![(tag, text.to_owned())];
        Ok(match self {
            Self::Request => match row.inputs().collect::<Vec<_>>()[..] {
                [] | [(_, scorebox_sdk::Value::Text(_))] => one("request", row.text("input_text")?),
                _ => one("request", &object(row.inputs())),
            },
            Self::Response => one("response", &response(row)?),
            Self::ResponseWithReasoning => one("response", row.text("outputs")?),
            Self::BothResponses => both_responses(row)?,
            Self::ExpectedResponse => one(reference_tag(row), row.text(EXPECTED_RESPONSE)?),
            Self::GroundTruth => required_ground_truth(row)?,
            Self::AnyGroundTruth => ground_truth(row)?,
            Self::Guidelines => guidelines.iter().map(|rule| ("guideline", rule.clone())).collect(),
            Self::RowGuidelines => match items(row, ROW_GUIDELINES)? {
                rules if rules.is_empty() => return Err(Failure::missing("the row's `guidelines` are empty")),
                rules => rules.into_iter().map(|rule| ("guideline", rule)).collect(),
            },
            Self::Documents => documents.iter().map(|document| ("document", document.text.clone())).collect(),
            Self::Tools => items(row, "tools")?.into_iter().map(|tool| ("available_tool", tool)).collect(),
            Self::ToolCalls => one("tool_calls", &calls(&row.get::<Vec<_>>("tool_calls")?).to_string()),
            Self::ExpectedToolCalls => {
                Vec::from_iter(row.optional(EXPECTED_TOOL_CALLS)?.map(|calls| ("expected_tool_calls", calls)))
            }
            Self::Conversation | Self::ConversationWithTools | Self::ConversationWithTiming => {
                if turns.iter().flat_map(|turn| [&turn.user, &turn.assistant]).flatten().all(String::is_empty) {
                    return Err(Failure::missing("the conversation's traces hold no messages"));
                }
                one("conversation", &turns.iter().map(|turn| self.turn(turn)).collect::<Vec<_>>().join("\n"))
            }
            Self::Inputs => one("inputs", &object(row.inputs())),
            Self::Outputs => one("outputs", row.text("outputs")?),
            Self::Expectations => one("expectations", &object(row.expectations())),
            Self::Trace => one("trace", &outline(&row.get("trace")?)),
            Self::Goal => one("goal", row.text("inputs.goal")?),
        })
    }

    /// A turn as a line of JSON, so that neither side can write lines for the other.
    fn turn(self, turn: &Turn) -> String {
        let tool_calls = (self == Self::ConversationWithTools).then(|| calls(&turn.tool_calls));
        let duration = turn.duration_ms.filter(|_| self == Self::ConversationWithTiming);
        let (user, assistant, error) = (&turn.user, &turn.assistant, &turn.error);
        stated(json!({
            "user": user, "tool_calls": tool_calls, "assistant": assistant, "error": error, "duration_ms": duration,
        }))
        .to_string()
    }
}

/// What `parts` show of `subject`.
pub fn sections(parts: &[Part], subject: Subject) -> Result<Vec<Section>> {
    Ok(parts.iter().map(|part| part.sections(subject)).collect::<Result<Vec<_>>>()?.concat())
}

/// Whether a section is of spans, turns or calls, which a judge can browse.
pub fn has_items((tag, _): &Section) -> bool {
    ["trace", "conversation", "tool_calls"].contains(tag)
}

/// Takes the spans, turns and calls out of `sections`, and leaves in their place which items they are.
pub fn shelved(mut sections: Vec<Section>) -> (Vec<Section>, Vec<String>) {
    let mut items = Vec::new();
    for (tag, text) in sections.iter_mut().filter(|section| has_items(section)) {
        let first = items.len() + 1;
        match serde_json::from_str::<Vec<Value>>(text) {
            Ok(calls) if *tag == "tool_calls" => items.extend(calls.iter().map(Value::to_string)),
            _ => items.extend(text.lines().map(String::from)),
        }
        *text = format!("Items {first} to {}, in order. Use the tools to see them.", items.len());
    }
    (sections, items)
}

/// The message that shows `sections`. Each text is passed on unchanged, between tags that it cannot close.
pub fn fenced(sections: &[Section]) -> String {
    // The code follows from the text rather than from chance, so that the same row finds its cached reply.
    let mut hasher = DefaultHasher::new();
    let code = loop {
        sections.hash(&mut hasher);
        let code = format!("{:08x}", hasher.finish() as u32);
        if !sections.iter().any(|(_, text)| text.contains(&code)) {
            break code;
        }
    };
    let fenced = sections.iter().map(|(tag, text)| format!("<{tag}-{code}>\n{text}\n</{tag}-{code}>"));
    fenced.collect::<Vec<_>>().join("\n\n")
}

fn both_responses(row: &Row) -> Result<Vec<Section>> {
    let outputs: Value = row.get("outputs").unwrap_or_default();
    let section = |(tag, key): (&'static str, &str)| match &outputs[key] {
        Value::Null => Err(Failure::missing(format!("the outputs have no `{key}` answer; this judge compares two"))),
        Value::String(text) => Ok((tag, text.clone())),
        other => Ok((tag, other.to_string())),
    };
    [("first_response", "first"), ("second_response", "second")].into_iter().map(section).collect()
}

fn ground_truth(row: &Row) -> Result<Vec<Section>> {
    let response = row.optional::<String>(EXPECTED_RESPONSE)?.filter(|text| !text.trim().is_empty());
    let facts = items(row, EXPECTED_FACTS)?.into_iter().map(|fact| ("expected_fact", fact));
    Ok(response.map(|text| (reference_tag(row), text)).into_iter().chain(facts).collect())
}

/// As for the checks, a list of texts is of alternatives, unless the app itself gave a list.
fn reference_tag(row: &Row) -> &'static str {
    let json_of = |field| match row.find(field) {
        Some(scorebox_sdk::Value::Json(json)) => json,
        _ => "",
    };
    let lists_texts = serde_json::from_str::<Vec<String>>(json_of(EXPECTED_RESPONSE)).is_ok();
    if lists_texts && !json_of("outputs").starts_with('[') {
        "acceptable_responses_of_which_any_one_suffices"
    } else {
        "expected_response"
    }
}

pub fn required_ground_truth(row: &Row) -> Result<Vec<Section>> {
    let truth = ground_truth(row)?;
    if truth.is_empty() {
        return Err(Failure::missing("the row has neither `expected_response` nor `expected_facts`"));
    }
    Ok(truth)
}

/// The whole output, less the reasoning that leads any text in it.
fn response(row: &Row) -> Result<String> {
    let mut rest = match row.value("outputs")? {
        scorebox_sdk::Value::Text(text) => return Ok(without_reasoning(text).to_owned()),
        scorebox_sdk::Value::Json(json) => json,
    };
    // String by string, so that all else reaches the judge as it was written.
    let mut shown = String::new();
    while let Some(start) = rest.find('"') {
        let mut strings = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<String>();
        let Some(Ok(text)) = strings.next() else { break };
        let end = start + strings.byte_offset();
        let answer = without_reasoning(&text);
        if answer.len() == text.len() {
            shown += &rest[..end];
        } else {
            shown += &rest[..start];
            shown += &json!(answer).to_string();
        }
        rest = &rest[end..];
    }
    Ok(shown + rest)
}

/// The [`texts`] of a field that the row may lack.
pub fn items(row: &Row, field: &str) -> Result<Vec<String>> {
    Ok(texts(row.optional(field)?.unwrap_or_default()))
}

/// The items of a list, or one value, as text. Blank ones are left out.
pub fn texts(value: Value) -> Vec<String> {
    let values = match value {
        Value::Array(values) => values,
        one => vec![one],
    };
    let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    values.into_iter().filter(|value| !value.is_null()).map(text).filter(|text| !text.trim().is_empty()).collect()
}

/// Fields as a JSON object, with every digit as it came.
fn object<'a>(fields: impl Iterator<Item = (&'a str, scorebox_sdk::Value<'a>)>) -> String {
    let member = |(name, value)| match value {
        scorebox_sdk::Value::Text(text) => format!("{}: {}", json!(name), json!(text)),
        scorebox_sdk::Value::Json(json) => format!("{}: {json}", json!(name)),
    };
    format!("{{{}}}", fields.map(member).collect::<Vec<_>>().join(", "))
}

fn calls(calls: &[ToolCall]) -> Value {
    let shown = |ToolCall { name, arguments, result, error, .. }: &ToolCall| {
        stated(json!({ "name": name, "arguments": arguments, "result": result, "error": error }))
    };
    calls.iter().map(shown).collect()
}

/// A line for the trace and one for each span. Its assessments stay out, as they would sway the judge.
fn outline(trace: &Trace) -> String {
    let millis = |nanos: i64| (nanos as f64 / 1e3).round() / 1e3;
    let span = |span: &Span| {
        let events = span.events.iter().map(|event| json!({ "name": event.name, "attributes": event.attributes }));
        json!({
            "span": span.name, "type": span.kind, "id": span.id, "parent": span.parent,
            "start_ms": millis(span.start_ns), "duration_ms": span.end_ns.map(|end| millis(end.saturating_sub(span.start_ns))),
            "status": span.status, "error": Some(&span.status_message).filter(|message| !message.is_empty()),
            "inputs": span.inputs, "outputs": span.outputs,
            "attributes": Some(&span.attributes).filter(|attributes| !attributes.is_empty()),
            "events": (!span.events.is_empty()).then(|| Value::from_iter(events)),
        })
    };
    let head = json!({ "state": trace.state, "duration_ms": trace.duration_ms });
    let lines = std::iter::once(head).chain(trace.spans.iter().map(span));
    lines.map(|line| stated(line).to_string()).collect::<Vec<_>>().join("\n")
}

/// `object` without its nulls, which would cost tokens and say nothing.
fn stated(mut object: Value) -> Value {
    if let Value::Object(members) = &mut object {
        members.retain(|_, value| !value.is_null());
    }
    object
}
