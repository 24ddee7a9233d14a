//! From a row, or a conversation's rows, to what each scorer asked for.

mod exchange;
mod owned;
mod selector;
mod session;
mod text;

use std::borrow::Cow;
use std::cell::OnceCell;

pub(crate) use exchange::Exchange;
pub use exchange::with_exchange;
pub use owned::OwnedArguments;
use scorebox_model::{Arguments, DerivedField, Failure, Field, Fields, Json, Row, RowField, Trace, Value, code};
use scorebox_syntax::reasoning::without_reasoning;
pub use selector::Selector;
pub(crate) use selector::source_of;
use serde::Serialize;
pub use session::{ConversationId, SESSION_TAG, SessionView, chat_input, conversation_of, session_of};
pub use text::answer_text;

use crate::error::listed;
use crate::raw;
use crate::trace::{extract, searchable, trace_of, with_spans};

/// A derived field, or why the row has none.
type Derivation<'a> = Result<Cow<'a, str>, String>;

/// One row as scorers see it. Whatever has to be decoded or derived is, once, when the first of them asks.
pub struct View<'a> {
    row: &'a Row<'a>,
    answer_path: Option<&'a str>,
    inputs: Decoded<'a>,
    outputs: OnceCell<Option<Cow<'a, str>>>,
    /// How much of the start of a string output is reasoning.
    reasoning_bytes: OnceCell<usize>,
    expectations: Decoded<'a>,
    /// Boxed, as most rows have none and a view is made for each.
    exchange: OnceCell<Option<Box<Exchange>>>,
    derived: [OnceCell<Derivation<'a>>; DerivedField::COUNT],
}

impl<'a> View<'a> {
    /// `answer_path` is where in the outputs the answer text is, if the user said so.
    #[inline]
    pub fn new(row: &'a Row<'a>, answer_path: Option<&'a str>) -> Self {
        let (inputs, expectations) = (Decoded::new(&row.inputs), Decoded::new(&row.expectations));
        Self {
            row,
            answer_path,
            inputs,
            outputs: OnceCell::new(),
            reasoning_bytes: OnceCell::new(),
            expectations,
            exchange: OnceCell::new(),
            derived: Default::default(),
        }
    }

    /// The fields that `selector` names.
    ///
    /// # Errors
    ///
    /// `MISSING_FIELD`, if the row lacks a required one.
    pub fn arguments(&self, selector: &Selector) -> Result<Arguments<'_>, Failure> {
        collect(selector, |wanted, arguments| self.add(wanted, arguments))
    }

    /// The text or JSON of one derived field, if the row has it.
    pub fn derived(&self, field: DerivedField) -> Option<&str> {
        self.get(field).ok().map(Value::as_str)
    }

    fn add<'s>(&'s self, wanted: &RowField, arguments: &mut Arguments<'s>) -> Result<(), MissingField<'s>> {
        match wanted {
            RowField::Inputs(key)
                if self.row.inputs.is_empty()
                    && let Some(exchange) = self.exchange() =>
            {
                if key.as_ref().is_some_and(|key| key != "messages") {
                    return Err(MissingField::NotIn(&self.row.inputs));
                } else if arguments.inputs.is_empty() {
                    arguments
                        .inputs
                        .push(Field { name: "messages", value: Value::Json(exchange.history(self.row).get()) });
                }
            }
            RowField::Inputs(key) => self.inputs.add(key.as_deref(), &mut arguments.inputs)?,
            RowField::Expectations(key) => self.expectations.add(key.as_deref(), &mut arguments.expectations)?,
            RowField::Outputs => arguments.outputs = Some(self.outputs()?),
            RowField::Derived(field) => arguments.context.push(Field { name: field.name(), value: self.get(*field)? }),
        }
        Ok(())
    }

    fn outputs(&self) -> Result<Value<'_>, MissingField<'_>> {
        match &self.row.outputs {
            Some(outputs) => Ok(value(outputs, &self.outputs)),
            None => self.last_reply().map(Value::Text).map_err(MissingField::Because),
        }
    }

    fn exchange(&self) -> Option<&Exchange> {
        self.exchange.get_or_init(|| Exchange::of(self.row).map(Box::new)).as_deref()
    }

    fn last_reply(&self) -> Result<&str, &'static str> {
        // The trace is that of a call whose outputs are missing, and a recorded reply must not pass for them.
        let exchange = self.exchange().filter(|_| self.row.trace.is_none()).ok_or("the row has no `outputs`")?;
        exchange.reply.as_deref().ok_or("the row has no `outputs`, and its `messages` do not end in a reply")
    }

    fn get(&self, field: DerivedField) -> Result<Value<'_>, MissingField<'_>> {
        // The commonest case shares the decoded string with those who ask for `outputs`.
        if matches!(field, DerivedField::Answer | DerivedField::OutputText)
            && let (Value::Text(text), None) = (self.outputs()?, self.answer_path)
        {
            let start = self.reasoning_bytes.get_or_init(|| text.len() - without_reasoning(text).len());
            return Ok(Value::Text(&text[*start..]));
        }
        let derived = self.derived[field as usize].get_or_init(|| self.derive(field));
        let text = derived.as_deref().map_err(|cause| MissingField::Because(cause))?;
        let is_text = matches!(field, DerivedField::Answer | DerivedField::OutputText | DerivedField::InputText);
        Ok(if is_text { Value::Text(text) } else { Value::Json(text) })
    }

    fn derive(&self, field: DerivedField) -> Derivation<'a> {
        let (row, path) = (self.row, self.answer_path);
        let outputs = || row.outputs.as_ref().ok_or("the row has no `outputs`");
        match field {
            DerivedField::Tags => json(&row.tags),
            DerivedField::Answer if row.outputs.is_none() => {
                let reply = Json::of(self.last_reply()?);
                let answer = answer_text(&reply, path).ok_or_else(|| text::no_answer(&reply, path))?;
                Ok(answer.into_owned().into())
            }
            DerivedField::Answer => {
                let outputs = outputs()?;
                answer_text(outputs, path).ok_or_else(|| text::no_answer(outputs, path))
            }
            DerivedField::OutputText => {
                match self.derived[DerivedField::Answer as usize].get_or_init(|| self.derive(DerivedField::Answer)) {
                    Err(_) if path.is_none() => Ok(raw::respaced(outputs()?.get()).into()),
                    answer => answer.clone(),
                }
            }
            DerivedField::InputText
                if row.inputs.is_empty()
                    && let Some(exchange) = self.exchange() =>
            {
                Ok(exchange.question.clone().ok_or("the row's `messages` have no text from the user")?.into())
            }
            DerivedField::InputText => Ok(text::question_text(&row.inputs).ok_or("the row has no `inputs`")?),
            DerivedField::Trace => json(self.trace()?),
            DerivedField::Retrievals => self.traced_retrievals().or_else(|cause| self.own_retrievals(cause)),
            DerivedField::ToolCalls if row.trace.is_none() => {
                json(&exchange::recorded_calls(row).ok_or("the row has no `trace`, `messages` or `tool_calls`")??)
            }
            DerivedField::ToolCalls => json(&extract::tool_calls(self.searchable_trace()?)),
            DerivedField::Tools if row.trace.is_none() => {
                let listed = row.expectations.get("available_tools").filter(|tools| tools.get().starts_with('['));
                Ok(listed
                    .ok_or("the row has no `trace`, and no list under `expectations.available_tools`")?
                    .get()
                    .into())
            }
            DerivedField::Tools => json(&extract::tools(self.searchable_trace()?)),
            DerivedField::TraceSummary => json(&extract::summary(self.trace()?)),
            DerivedField::History => Err("`history` is only for adapters in a conversation".to_owned()),
            DerivedField::Rankings => match (self.derive(DerivedField::Retrievals), self.searchable_trace()) {
                (Err(_), Ok(trace)) => json(&extract::rankings(trace)?),
                (retrievals, _) => retrievals,
            },
            DerivedField::Session | DerivedField::Turns => {
                Err(format!("`{}` is only for scorers of whole sessions", field.name()))
            }
        }
    }

    fn traced_retrievals(&self) -> Derivation<'a> {
        json(&extract::retrievals(self.searchable_trace()?)?)
    }

    /// `cause` is why the trace gives none.
    fn own_retrievals(&self, cause: String) -> Derivation<'a> {
        let documents = match (&self.row.documents, &self.row.trace) {
            (Some(documents), _) => documents,
            (None, Some(_)) => return Err(cause),
            (None, None) => {
                let of_last_turn = self.exchange().and_then(|exchange| exchange.documents.as_ref());
                of_last_turn.ok_or("the row has no `documents` and no `trace`")?
            }
        };
        let query = self.get(DerivedField::InputText).ok().map(Value::as_str);
        json(&exchange::recorded_retrievals(documents, query)?)
    }

    fn trace(&self) -> Result<&'a Trace, &'a str> {
        with_spans(trace_of(self.row)?.ok_or("the row has no `trace`")?)
    }

    fn searchable_trace(&self) -> Result<&'a Trace, &'a str> {
        searchable(self.trace()?)
    }
}

/// Why a field is missing. It becomes a message only if the field was required.
enum MissingField<'a> {
    Because(&'a str),
    /// The wanted key is not among these.
    NotIn(&'a Fields<'a>),
}

fn collect<'s>(
    selector: &Selector,
    mut add: impl FnMut(&RowField, &mut Arguments<'s>) -> Result<(), MissingField<'s>>,
) -> Result<Arguments<'s>, Failure> {
    let mut arguments = Arguments::default();
    for (wanted, required) in &selector.0 {
        if let (Err(missing), true) = (add(wanted, &mut arguments), required) {
            return Err(Failure::new(code::MISSING_FIELD, explain(&missing, wanted)));
        }
    }
    Ok(arguments)
}

fn explain(missing: &MissingField<'_>, wanted: &RowField) -> String {
    let (part, key, present) = match (wanted, missing) {
        (_, MissingField::Because(cause)) => return (*cause).to_owned(),
        (RowField::Inputs(key), MissingField::NotIn(present)) => ("inputs", key.as_deref(), present),
        (RowField::Expectations(key), MissingField::NotIn(present)) => ("expectations", key.as_deref(), present),
        (_, MissingField::NotIn(present)) => ("such field", None, present),
    };
    match key {
        None => format!("the row has no `{part}`"),
        Some(key) if present.is_empty() => format!("the row has no `{part}.{key}`"),
        Some(key) => format!("the row has no `{part}.{key}`, only {}", listed(present.iter().map(|(name, _)| name))),
    }
}

fn json<'a>(value: &impl Serialize) -> Derivation<'a> {
    serde_json::to_string(value).map(Cow::Owned).map_err(|error| error.to_string())
}

/// `json` as a plugin receives it. `decoded` keeps a string's text.
#[inline]
fn value<'s, 'a: 's>(json: &'a Json<'a>, decoded: &'s OnceCell<Option<Cow<'a, str>>>) -> Value<'s> {
    decoded.get_or_init(|| json.as_str()).as_deref().map_or(Value::Json(json.get()), Value::Text)
}

/// Fields whose strings are decoded when they are first asked for.
struct Decoded<'a> {
    fields: &'a Fields<'a>,
    texts: OnceCell<Vec<OnceCell<Option<Cow<'a, str>>>>>,
}

impl<'a> Decoded<'a> {
    fn new(fields: &'a Fields<'a>) -> Self {
        Self { fields, texts: OnceCell::new() }
    }

    fn field(&self, index: usize) -> Field<'_> {
        let (name, json) = &self.fields.0[index];
        let texts = self.texts.get_or_init(|| self.fields.0.iter().map(|_| OnceCell::new()).collect());
        Field { name, value: value(json, &texts[index]) }
    }

    /// Adds the field named `key`, or all of them.
    fn add<'s>(&'s self, key: Option<&str>, to: &mut Vec<Field<'s>>) -> Result<(), MissingField<'s>> {
        match key.map(|key| (key, self.fields.0.iter().rposition(|(name, _)| name == key))) {
            None if !self.fields.is_empty() => to.extend((0..self.fields.0.len()).map(|index| self.field(index))),
            Some((key, Some(_))) if to.iter().any(|field| field.name == key) => {}
            Some((_, Some(index))) => to.push(self.field(index)),
            _ => return Err(MissingField::NotIn(self.fields)),
        }
        Ok(())
    }
}
