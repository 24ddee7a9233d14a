//! Puts the cell of another tool's column into a row.

use std::borrow::Cow;

use scorebox_model::{Json, Row};
use serde::Serialize;

use super::fill::{self, ColumnValue, unreadable_list};
use crate::columns::{JSON_SUFFIX, Part, base_name};
use crate::dialects::promptfoo::Assertion;
use crate::dialects::{Form, Reading};
use crate::record::Cell;
use crate::transcript::{Message, Role, is_conversation, read_calls, read_messages};
use crate::{Error, literal, raw};

/// A cell, and one thing that a tool's table says it gives.
pub struct Translation<'a, 'r> {
    pub column: &'r str,
    pub cell: &'r Cell<'a>,
    pub reading: &'r Reading,
}

#[derive(Serialize)]
struct ExpectedCall<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<Json<'a>>,
}

impl<'a> Translation<'a, '_> {
    /// Returns false if the place is taken. `note` gets what the user should be told.
    pub fn put(&self, row: &mut Row<'a>, note: impl Fn(String)) -> Result<bool, Error> {
        let Some(cell) = self.cell.within(self.reading.path) else { return Ok(true) };
        match self.reading.form {
            Form::Plain => self.put_at_target(row, cell),
            Form::Question | Form::Dialogue => self.put_question(row, cell),
            Form::AgentQuery => {
                let was_put = self.put_question(row, cell)?;
                join_agent_messages(row);
                Ok(was_put)
            }
            Form::System => {
                if let (Some(text), Some(messages)) = (filled_text(&cell), &row.messages) {
                    let system = Message::new(Role::System, Some(Json::of(&text)));
                    row.messages = Some(prepended(&[system], messages)?);
                }
                Ok(true)
            }
            Form::Alternatives => self.put_at_target(row, self.listed(cell)?),
            Form::Piped => {
                let cell = self.listed(cell)?;
                let items = filled_text(&cell).map(|text| Json::of(&Vec::from_iter(text.split('|'))));
                self.put_at_target(row, items.map_or(cell, Cell::Json))
            }
            Form::Calls => match self.listed(cell)? {
                Cell::Json(calls) if calls.get().starts_with('[') => {
                    self.put_at_target(row, Cell::Json(self.expected_calls(&calls)?))
                }
                cell => self.put_at_target(row, cell),
            },
            Form::Assertions => {
                for assertion in assertions(&cell) {
                    note(Assertion::read(&assertion).put(row));
                }
                Ok(true)
            }
            Form::AlsoInTrace if !matches!(cell, Cell::Text(_)) => self.put_at_target(row, cell),
            Form::AlsoInTrace | Form::Unused => Ok(true),
        }
    }

    fn put_at_target(&self, row: &mut Row<'a>, cell: Cell<'a>) -> Result<bool, Error> {
        let target = &self.reading.target;
        self.put_at(row, cell, target.part, target.key.clone().map(Cow::from))
    }

    fn put_at(&self, row: &mut Row<'a>, cell: Cell<'a>, part: Part, key: Option<Cow<'a, str>>) -> Result<bool, Error> {
        ColumnValue { column: self.column, cell, is_json: self.column.ends_with(JSON_SUFFIX) }.put(row, part, key)
    }

    fn put_question(&self, row: &mut Row<'a>, cell: Cell<'a>) -> Result<bool, Error> {
        match cell.structure() {
            Some(messages) if messages.get().starts_with('[') && is_conversation(messages.get()) => {
                let messages = Cell::Json(messages.into_owned());
                if self.reading.form == Form::Dialogue {
                    self.put_at(row, messages, Part::Messages, None)
                } else {
                    self.put_at(row, messages, Part::Inputs, Some("messages".into()))
                }
            }
            _ if matches!(&cell, Cell::Json(json) if json.get().starts_with('{')) => {
                self.put_at(row, cell, Part::Inputs, None)
            }
            _ => self.put_at_target(row, cell),
        }
    }

    /// `cell`, with the list that its text spells in place of that text.
    fn listed(&self, cell: Cell<'a>) -> Result<Cell<'a>, Error> {
        let Some(text) = cell.as_str().filter(|text| literal::starts_as_list(text)) else { return Ok(cell) };
        literal::parse(&text).map(Cell::Json).ok_or_else(|| unreadable_list(self.column, &text))
    }

    fn expected_calls(&self, calls: &Json<'_>) -> Result<Json<'static>, Error> {
        let calls = read_calls(calls.get())
            .map_err(|cause| Error::new(format!("`{}` {cause}; name each tool", base_name(self.column))))?;
        let calls = calls.iter().map(|call| ExpectedCall { name: &call.name, arguments: call.parsed_arguments() });
        Ok(Json::of(&Vec::from_iter(calls)))
    }
}

fn filled_text<'c>(cell: &'c Cell<'_>) -> Option<Cow<'c, str>> {
    cell.as_str().filter(|text| !text.trim().is_empty())
}

fn assertions(cell: &Cell<'_>) -> Vec<Json<'static>> {
    match cell {
        Cell::Json(json) if let Some(items) = raw::items(json.get()) => {
            items.into_iter().map(|item| Json::from(item).into_owned()).collect()
        }
        Cell::Json(json) if !json.is_null() && json.as_str().is_none() => vec![json.clone().into_owned()],
        _ => Vec::from_iter(filled_text(cell).map(|text| Json::of(&text))),
    }
}

fn prepended(first: &[Message<'_>], messages: &Json<'_>) -> Result<Json<'static>, Error> {
    let messages = fill::stored_messages(messages.borrowed())?;
    let mut list: Vec<Json<'_>> = first.iter().map(Json::of).collect();
    list.extend(raw::items(messages.get()).into_iter().flatten().map(Json::from));
    Ok(Json::of(&list))
}

/// Azure gives an agent's work as two lists of messages, which together are the conversation.
fn join_agent_messages(row: &mut Row<'_>) {
    let Some(response) = row.outputs.as_ref().filter(|outputs| outputs.get().starts_with('[')) else { return };
    let asked = match (row.inputs.get("messages"), row.inputs.get("question")) {
        (Some(messages), _) => read_messages(messages.get()).ok(),
        (None, question) => question.map(|question| vec![Message::new(Role::User, Some(question.borrowed()))]),
    };
    if row.messages.is_none()
        && is_conversation(response.get())
        && let Some(whole) = asked.and_then(|asked| prepended(&asked, response).ok())
    {
        row.messages = Some(whole);
        row.outputs = None;
    }
}
