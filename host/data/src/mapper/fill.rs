//! Puts one cell into a row.

use std::borrow::Cow;

use scorebox_model::text::excerpt;
use scorebox_model::{Fields, Json, Row, spelled};

use crate::columns::{Part, Target, base_name};
use crate::record::Cell;
use crate::transcript::{is_plain, read_messages};
use crate::{Error, MAX_DEPTH, literal, raw};

/// The expectations whose text may spell a list. For any other, `['a']` could be the very answer that is expected.
pub const LISTS: [&str; 4] = ["expected_facts", "expected_tool_calls", "guidelines", "expected_retrieved_context"];

/// A cell on its way into a row.
pub struct ColumnValue<'a, 'c> {
    pub column: &'c str,
    pub cell: Cell<'a>,
    /// Whether its text is to be read as JSON.
    pub is_json: bool,
}

impl<'a> ColumnValue<'a, '_> {
    /// Returns false, and leaves the row alone, if the place is taken.
    pub fn put(self, row: &mut Row<'a>, part: Part, key: Option<Cow<'a, str>>) -> Result<bool, Error> {
        if part.is_object() && key.is_none() {
            let fields = self.into_fields(part)?;
            return Ok(extend(fields_of(row, part), fields));
        }
        let column = self.column;
        let Some(value) = self.into_value(part)? else { return Ok(true) };
        if let Some(key) = &key
            && key.matches('.').nth(MAX_DEPTH).is_some()
        {
            return Err(too_deep());
        }
        Ok(match (part, key) {
            (Part::Id, _) => set(&mut row.id, value),
            (Part::Trace, _) => set(&mut row.trace, value),
            (Part::Messages, _) => set(&mut row.messages, stored_messages(value)?),
            (Part::Documents, _) => set(&mut row.documents, as_list(column, value)?),
            (Part::ToolCalls, _) => set(&mut row.tool_calls, spelled_list(column, &value)?.unwrap_or(value)),
            (Part::Outputs, None) => set(&mut row.outputs, value),
            (Part::Outputs, Some(key)) => nest(&mut row.outputs, &key, value),
            // Tags are flat, and MLflow's have dots in their names.
            (Part::Tags, key) => add(&mut row.tags, key.unwrap_or_default(), value),
            (_, key) => insert(fields_of(row, part), key.unwrap_or_default(), value),
        })
    }

    /// Nothing for a null, or for a blank where that cannot be meant as a value.
    fn into_value(self, part: Part) -> Result<Option<Json<'a>>, Error> {
        let value = match self.cell {
            Cell::Text(text) if text.trim().is_empty() && !matches!(part, Part::Inputs | Part::Outputs) => None,
            ref cell if let Some(text) = self.is_json.then(|| cell.as_str()).flatten() => {
                if text.trim().is_empty() {
                    return Ok(None);
                }
                let json = parsed(self.column, &text)?;
                // An input that is spelled out as null is one.
                return Ok(Some(json).filter(|json| !json.is_null() || part == Part::Inputs));
            }
            Cell::Text(text) => Some(Json::of(text)),
            Cell::Json(json) => Some(json),
            Cell::Object(fields) => (!fields.is_empty()).then(|| Json::of(&fields)),
        };
        let needs_content = matches!(part, Part::Trace | Part::Messages | Part::Documents | Part::ToolCalls);
        Ok(value.filter(|value| !value.is_null() && (!needs_content || value.get() != "\"\"")))
    }

    fn into_fields(self, part: Part) -> Result<Fields<'a>, Error> {
        let text = match self.cell {
            Cell::Object(fields) => return Ok(fields),
            Cell::Json(ref json) if json.is_null() => return Ok(Fields::default()),
            Cell::Json(ref json) => json.to_text(),
            Cell::Text(text) => Cow::Borrowed(text),
        };
        let column = base_name(self.column);
        match text.trim_start().as_bytes().first() {
            None => Ok(Fields::default()),
            Some(b'{') => {
                parsed(column, &text)?.to().map(Fields::into_owned).map_err(|error| not_json(column, &text, &error))
            }
            Some(_) if part == Part::Inputs && matches!(self.cell, Cell::Text(_)) && !self.is_json => {
                Ok(Fields(vec![("question".into(), Json::of(&text))]))
            }
            Some(_) => {
                let key = match part {
                    Part::Inputs => "question",
                    Part::Expectations => "expected_response",
                    _ => "NAME",
                };
                let part = part.name();
                let map = spelled!("--map '{part}.{key}={column}'", "map={{\"{part}.{key}\": {column:?}}}");
                Err(Error::new(format!(
                    "`{column}` must be an object, not `{}`; write {{\"{key}\": …}}, or add {map}",
                    excerpt(&text, 40),
                )))
            }
        }
    }
}

/// A cell that has to be JSON, or what pandas writes in its place.
fn parsed(column: &str, text: &str) -> Result<Json<'static>, Error> {
    Json::parse(text)
        .map(Json::into_owned)
        .or_else(|error| literal::parse(text).ok_or_else(|| not_json(column, text, &error)))
}

/// The list that a string spells, if it starts as one.
fn spelled_list(column: &str, value: &Json<'_>) -> Result<Option<Json<'static>>, Error> {
    let text = value.as_str().filter(|text| literal::starts_as_list(text));
    text.map(|text| literal::parse(&text).ok_or_else(|| unreadable_list(column, &text))).transpose()
}

fn as_list<'a>(column: &str, value: Json<'a>) -> Result<Json<'a>, Error> {
    if value.get().starts_with('[') {
        return Ok(value);
    }
    Ok(spelled_list(column, &value)?.unwrap_or_else(|| Json::of(&[value])))
}

pub fn unreadable_list(column: &str, text: &str) -> Error {
    let (column, text) = (base_name(column), excerpt(text, 40));
    Error::new(format!(
        "`{column}` holds `{text}`, which starts as a list but is cut short or holds more than plain values; \
         write the cell with json.dumps"
    ))
}

/// A conversation in any tool's form, or text that spells one, as rows store it.
pub fn stored_messages(value: Json<'_>) -> Result<Json<'_>, Error> {
    if is_plain(value.get()) {
        return Ok(value);
    }
    let spelled = value.as_str().map(|text| parsed("messages", &text)).transpose()?;
    let messages = read_messages(spelled.as_ref().unwrap_or(&value).get()).map_err(|cause| {
        let map = spelled!("--map inputs.NAME=COLUMN", "map={{\"inputs.NAME\": \"COLUMN\"}}");
        Error::new(format!("in the conversation, {cause}; correct it, or keep the column as it is with {map}"))
    })?;
    let stored = Json::of(&messages);
    if raw::is_deeper_than(stored.get(), MAX_DEPTH) { Err(too_deep()) } else { Ok(stored) }
}

fn not_json(column: &str, text: &str, error: &serde_json::Error) -> Error {
    let (column, text) = (base_name(column), excerpt(text, 40));
    Error::new(format!("`{column}` holds `{text}`, which is not JSON ({error}); write the cell with json.dumps"))
}

fn too_deep() -> Error {
    Error::new(format!("a value nests more than the limit of {MAX_DEPTH} levels deep; flatten it"))
}

fn fields_of<'r, 'a>(row: &'r mut Row<'a>, part: Part) -> &'r mut Fields<'a> {
    match part {
        Part::Inputs => &mut row.inputs,
        Part::Expectations => &mut row.expectations,
        _ => &mut row.tags,
    }
}

/// Empties a key's place.
pub fn clear(row: &mut Row<'_>, target: &Target) {
    if let Some(key) = target.key.as_ref().filter(|_| target.part.is_object()) {
        fields_of(row, target.part).0.retain(|(name, _)| name != key);
    }
}

fn set<'a>(slot: &mut Option<Json<'a>>, value: Json<'a>) -> bool {
    let is_free = slot.is_none();
    slot.get_or_insert(value);
    is_free
}

fn extend<'a>(fields: &mut Fields<'a>, mut more: Fields<'a>) -> bool {
    let is_free = fields.is_empty() || more.is_empty();
    if fields.is_empty() {
        std::mem::swap(fields, &mut more);
    }
    is_free
}

fn add<'a>(fields: &mut Fields<'a>, name: Cow<'a, str>, value: Json<'a>) -> bool {
    let is_free = fields.get(&name).is_none_or(Json::is_null);
    if is_free {
        fields.set(name, value);
    }
    is_free
}

/// Like [`add`], but the dots in `path` nest.
fn insert<'a>(fields: &mut Fields<'a>, path: Cow<'a, str>, value: Json<'a>) -> bool {
    let Some((name, rest)) = path.split_once('.') else { return add(fields, path, value) };
    let mut inner = fields.get(name).cloned();
    let is_free = nest(&mut inner, rest, value);
    if let Some(inner) = inner {
        fields.set(name.to_owned(), inner);
    }
    is_free
}

/// Inserts into the object that `slot` holds, or makes one.
fn nest(slot: &mut Option<Json<'_>>, path: &str, value: Json<'_>) -> bool {
    let Ok(mut fields) = slot.as_ref().map_or(Ok(Fields::default()), Json::to::<Fields>) else { return false };
    let is_free = insert(&mut fields, Cow::Borrowed(path), value);
    *slot = Some(Json::of(&fields));
    is_free
}

/// Drops blank expectations and null tags, makes lists of the expectations that are lists, and checks the nesting.
pub fn tidy(row: &mut Row<'_>) -> Result<(), Error> {
    row.expectations.0.retain(|(_, value)| !is_blank(value));
    row.tags.0.retain(|(_, value)| !value.is_null());
    for (name, value) in &mut row.expectations.0 {
        if !LISTS.contains(&name.as_ref()) || value.get().starts_with('[') {
            continue;
        }
        let as_json = raw::embedded(&value.to_text()).filter(|json| json.get().starts_with('['));
        match if as_json.is_some() { as_json } else { spelled_list(name, value)? } {
            Some(list) => *value = list,
            None if name == "expected_facts" => *value = Json::of(&[&*value]),
            None => {}
        }
    }
    let fields = [&row.inputs, &row.expectations, &row.tags].into_iter().flat_map(|fields| &fields.0);
    let mut values = fields.map(|(_, value)| value).chain(&row.outputs).chain(&row.id);
    let is_too_deep = |value: &Json<'_>| raw::is_deeper_than(value.get(), MAX_DEPTH);
    if values.any(is_too_deep) || row.documents.iter().chain(&row.tool_calls).any(is_too_deep) {
        return Err(too_deep());
    }
    Ok(())
}

fn is_blank(value: &Json<'_>) -> bool {
    // Most strings show at their first character that they need not be decoded.
    let may_be = value.get().strip_prefix('"').is_some_and(|text| match text.strip_prefix("\\u") {
        Some(digits) => {
            u32::from_str_radix(&digits[..4], 16).ok().and_then(char::from_u32).is_some_and(char::is_whitespace)
        }
        None => text.starts_with(|first: char| first.is_whitespace() || matches!(first, '"' | '\\')),
    });
    value.is_null() || (may_be && value.as_str().is_some_and(|text| text.trim().is_empty()))
}
