//! One conversation with the app: what has been said, and what the app is given of it.

use scorebox_data::{OwnedArguments, View};
use scorebox_model::conversation::{HISTORY_INPUT, SESSION_INPUTS, WHOLE_INPUTS, is_supplied};
use scorebox_model::{DerivedField, Failure, Field, Fields, Json, Need, Row, RowField, Value as Argument, code};
use serde_json::{Value, json};

use crate::backend::{Partner, Runner};

pub struct Dialogue<'a> {
    adapter: &'a Runner,
    answer_path: Option<&'a str>,
    pub session_id: String,
    /// In OpenAI's chat form.
    pub messages: Vec<Value>,
    /// How many of them came before the turn under way.
    history: usize,
    partner: Partner,
}

/// What the app is given in one turn.
pub struct Given {
    pub arguments: OwnedArguments,
    pub inputs: Json<'static>,
}

impl<'a> Dialogue<'a> {
    /// An app may remember an id from an earlier play, so the id is new unless this `is_first_play` of one that the
    /// row's own inputs give.
    pub fn new(adapter: &'a Runner, answer_path: Option<&'a str>, first: &Row<'_>, is_first_play: bool) -> Self {
        let own = SESSION_INPUTS.iter().find_map(|name| first.inputs.get(name)).map(|id| id.to_text().into_owned());
        let session_id = match own {
            Some(own) if is_first_play => own,
            own => {
                let tag = own.or_else(|| Some(scorebox_data::session_of(first)?.0));
                format!("{}-{:012x}", tag.as_deref().unwrap_or("session"), fastrand::u64(..1 << 48))
            }
        };
        Self { adapter, answer_path, session_id, messages: Vec::new(), history: 0, partner: Partner::default() }
    }

    /// Who must answer, unless the app is told all that it needs each time.
    pub fn partner(&self) -> Option<Partner> {
        (!self.takes_history()).then(|| self.partner.clone())
    }

    /// Whether the adapter can be given a message that is not among the `own` inputs.
    pub fn can_be_told(adapter: &Runner, own: &Fields<'_>) -> bool {
        let is_open = |(name, is_required): (&str, bool)| {
            WHOLE_INPUTS.contains(&name) || (is_required && own.get(name).is_none() && !is_supplied(name))
        };
        named_inputs(adapter).next().is_none() || named_inputs(adapter).any(is_open)
    }

    /// The turn of a row of its own, whose inputs hold what the user says.
    pub fn ask_row(&mut self, row: &Row<'_>) -> Result<Given, Failure> {
        let mut inputs = row.inputs.clone();
        let listed = WHOLE_INPUTS.iter().find_map(|name| Some((*name, messages_in(inputs.get(name)?)?)));
        match listed {
            // The row brings its own history.
            Some((_, own)) if own.iter().any(|message| message["role"] == "assistant") => {
                self.history = own.len() - 1;
                self.messages = own;
            }
            Some((name, own)) => {
                self.history = self.messages.len();
                let is_first = self.messages.is_empty();
                self.messages.extend(own.into_iter().filter(|message| is_first || message["role"] != "system"));
                inputs.set(name, Json::of(&self.messages));
            }
            None => {
                let (source, text) = question_in(&row.inputs);
                self.add_question(json!({ "role": "user", "content": text }));
                // A function that takes the question within `messages` would refuse it as an argument of its own.
                let names = || named_inputs(self.adapter);
                if names().any(|(name, is_required)| {
                    is_required && WHOLE_INPUTS.contains(&name) && row.inputs.get(name).is_none()
                }) && let Some(source) = source.filter(|source| names().all(|(name, _)| name != source))
                {
                    inputs.0.retain(|(name, _)| *name != source);
                }
            }
        }
        self.given(inputs, &row.tags)
    }

    /// A turn in which the user says `message`, whose text is `text`. The app gets the `own` inputs too.
    pub fn ask(&mut self, message: Value, text: &str, own: &Fields<'_>, tags: &Fields<'_>) -> Result<Given, Failure> {
        self.add_question(message);
        let mut inputs = own.clone();
        inputs.0.retain(|(name, value)| !WHOLE_INPUTS.contains(&name.as_ref()) || messages_in(value).is_none());
        let is_open =
            |(name, is_required): &(&str, bool)| *is_required && own.get(name).is_none() && !is_supplied(name);
        match Vec::from_iter(named_inputs(self.adapter).filter(is_open))[..] {
            [(name, _)] => inputs.set(name, Json::of(text)),
            [] if Self::can_be_told(self.adapter, own) => {}
            _ => {
                let message = "it is not clear which input of the adapter takes the user's message; give it one named \
                               `messages`, or exactly one that the row does not fill";
                return Err(Failure::new(code::MISSING_FIELD, message));
            }
        }
        self.given(inputs, tags)
    }

    /// Notes the app's reply, as the user would see it.
    pub fn hear(&mut self, outputs: &str) {
        let outputs = Json::parse(outputs).unwrap_or_else(|_| Json::of(outputs));
        let text = scorebox_data::answer_text(&outputs, self.answer_path);
        // Some providers refuse an empty message, which a reply that only calls tools would be.
        let text = text.filter(|text| !text.is_empty()).unwrap_or_else(|| outputs.to_text());
        self.messages.push(json!({ "role": "assistant", "content": text }));
    }

    fn add_question(&mut self, message: Value) {
        self.history = self.messages.len();
        self.messages.push(message);
    }

    fn wants_history_field(&self) -> bool {
        self.adapter.step.plan.needs.iter().any(|need| need.field == RowField::Derived(DerivedField::History))
    }

    fn takes_history(&self) -> bool {
        let names = || named_inputs(self.adapter).map(|(name, _)| name);
        self.wants_history_field() || names().any(|name| name == "messages" || name == HISTORY_INPUT)
    }

    /// An adapter gets what it names. One that names no input gets `messages` and `session_id`.
    fn given(&self, mut inputs: Fields<'_>, tags: &Fields<'_>) -> Result<Given, Failure> {
        let history = Json::of(&self.messages[..self.history]);
        for (name, value) in &mut inputs.0 {
            if SESSION_INPUTS.contains(&name.as_ref())
                && value.as_str().is_some_and(|own| self.session_id.starts_with(&*own))
            {
                *value = Json::of(&self.session_id);
            }
        }
        let mut names = Vec::from_iter(named_inputs(self.adapter).map(|(name, _)| name));
        if names.is_empty() {
            names = vec!["messages", "session_id"];
        }
        for name in names {
            if inputs.get(name).is_some() || !is_supplied(name) {
                continue;
            }
            let value = match name {
                HISTORY_INPUT => history.clone(),
                _ if WHOLE_INPUTS.contains(&name) => Json::of(&self.messages),
                _ => Json::of(&self.session_id),
            };
            inputs.set(name.to_owned(), value);
        }
        let row = Row { inputs, tags: tags.clone(), ..Row::default() };
        let view = View::new(&row, None);
        let mut arguments = view.arguments(&self.adapter.selector)?;
        if self.wants_history_field() {
            arguments.context.push(Field { name: DerivedField::History.name(), value: Argument::Json(history.get()) });
        }
        Ok(Given { arguments: OwnedArguments::from(&arguments), inputs: Json::of(&row.inputs) })
    }
}

/// The inputs that `adapter` names, and whether it requires each.
fn named_inputs(adapter: &Runner) -> impl Iterator<Item = (&str, bool)> {
    adapter.step.plan.needs.iter().filter_map(|Need { field, required }| match field {
        // A Python function's `inputs` and `tags` stand for the row's.
        RowField::Inputs(Some(name)) if *required || (name != "inputs" && name != "tags") => Some((&**name, *required)),
        _ => None,
    })
}

fn messages_in(value: &Json<'_>) -> Option<Vec<Value>> {
    let list: Vec<Value> = value.to().ok()?;
    (!list.is_empty() && list.iter().all(|message| message["role"].is_string())).then_some(list)
}

/// The name and text of the `question`, else of the only input that is not about the conversation, else all as JSON.
fn question_in(inputs: &Fields<'_>) -> (Option<String>, String) {
    let mut said = inputs.clone();
    said.0.retain(|(name, _)| name != HISTORY_INPUT && !SESSION_INPUTS.contains(&name.as_ref()));
    match said.iter().find(|(name, _)| *name == "question" || said.0.len() == 1) {
        Some((name, only)) => (Some(name.to_owned()), only.to_text().into_owned()),
        None => (None, Json::of(&said).get().to_owned()),
    }
}
