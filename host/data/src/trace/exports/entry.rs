//! One record of an export, read through its dialect.

use std::borrow::Cow;

use chrono::{DateTime, NaiveDateTime};
use scorebox_model::text::excerpt;
use scorebox_model::{Event, Fields, Json, Span, Status};
use scorebox_syntax::path;
use serde_json::value::RawValue;

use super::dialects::{DIALECTS, Dialect};
use crate::error::{Error, listed};
use crate::raw::{self, Object};
use crate::trace::attributes::unpacked;
use crate::trace::wire;

/// Deep enough for `llm.input_messages.0.message.tool_calls.0.tool_call.function.name`.
const MAX_FLATTENED_DEPTH: usize = 10;
/// Attributes whose values are content, and so are not flattened further. Most are known by their last word.
const WHOLE_VALUES: [&str; 8] =
    ["value", "metadata", "arguments", "result", "json_schema", "messages", "definitions", "invocation_parameters"];

/// A span, a run, an observation, or Langfuse's record of a trace.
pub struct Entry<'a> {
    pub json: &'a str,
    pub object: Object<'a>,
    pub(super) dialect: &'static Dialect,
}

impl<'a> Entry<'a> {
    /// Nothing, if `json` is no such record.
    pub(super) fn recognise(json: &'a str) -> Option<Self> {
        let object = Object::parse(json)?;
        let dialect = DIALECTS.into_iter().find(|dialect| (dialect.is_record)(&object))?;
        Some(Self { json, object, dialect })
    }

    /// The kind of record, for messages.
    pub fn what(&self) -> &'static str {
        self.dialect.what
    }

    pub fn trace_id(&self) -> Result<String, Error> {
        match self.id_at(self.dialect.trace_id) {
            Some(id) => Ok(id),
            // LangSmith names a trace after its root.
            None if self.dialect.has_all_parents && self.parent().is_none() => self.id(),
            None => Err(self.lacks(self.dialect.trace_id)),
        }
    }

    pub(super) fn id(&self) -> Result<String, Error> {
        self.id_at(self.dialect.id).ok_or_else(|| self.lacks(self.dialect.id))
    }

    pub fn parent(&self) -> Option<String> {
        self.id_at(self.dialect.parent)
    }

    /// The records below this one, or their ids. Nothing, if it does not say.
    pub(super) fn children(&self) -> Option<Vec<&'a RawValue>> {
        let lists = self.dialect.children.iter().filter_map(|key| raw::items(self.object.get(key)?));
        lists.reduce(|first, second| [first, second].concat())
    }

    /// Whether it shows that its export has more than the roots of traces.
    pub fn is_more_than_a_root(&self) -> bool {
        self.parent().is_some() || self.children().into_iter().flatten().any(|child| child.get().starts_with('{'))
    }

    pub(super) fn is_pending(&self) -> bool {
        self.text(self.dialect.status).is_some_and(|status| status.eq_ignore_ascii_case("pending"))
    }

    /// The span, with epoch times and before any convention is applied.
    pub(super) fn span(&self) -> Result<Span, Error> {
        let dialect = self.dialect;
        let error = self.text(dialect.error);
        let status = match self.text(dialect.status) {
            _ if error.is_some() => Status::Error,
            Some(status) if status.eq_ignore_ascii_case("success") => Status::Ok,
            status => wire::status_of(&status.unwrap_or_default()),
        };
        let start = self.find(dialect.start).ok_or_else(|| self.lacks(dialect.start))?;
        Ok(Span {
            id: self.id()?,
            parent: self.parent(),
            name: self.text(&["name"]).unwrap_or_default().into_owned(),
            start_ns: nanoseconds(start)?,
            end_ns: self.find(dialect.end).map(nanoseconds).transpose()?,
            status,
            status_message: error.or_else(|| self.text(dialect.status_message)).unwrap_or_default().into_owned(),
            attributes: self.attributes(),
            events: self.events()?,
            ..Span::default()
        })
    }

    fn attributes(&self) -> Fields<'static> {
        let mut attributes = Fields::default();
        for (path, prefix) in self.dialect.spread {
            let members = self.find(&[path]).and_then(|json| Json::parse(json).ok()).map(|json| unpacked(&json));
            let members = members.as_ref().and_then(|json| Object::parse(json.get())).unwrap_or_default();
            // A table has a column for each, as in `attributes.input.value`.
            let columns = self
                .object
                .0
                .iter()
                .filter_map(|(column, value)| Some((column.strip_prefix(path)?.strip_prefix('.')?, *value)));
            for (key, value) in members.0.iter().map(|(key, value)| (key.as_ref(), *value)).chain(columns) {
                let depth = if prefix.is_empty() { MAX_FLATTENED_DEPTH } else { 0 };
                flatten(format!("{prefix}{key}"), value, depth, &mut attributes);
            }
        }
        for (name, paths) in self.dialect.attributes {
            // The tools write 0 or `{}` for usage that nobody reported.
            let is_usage = name.contains("usage");
            let is_given = |json: &&str| !(is_usage && matches!(*json, "0" | "0.0" | "{}"));
            let value = paths.iter().find_map(|path| self.find(&[path]).filter(is_given));
            if let Some(Ok(value)) = value.filter(|_| attributes.get(name).is_none()).map(Json::parse) {
                attributes.0.push((Cow::Borrowed(name), value.into_owned()));
            }
        }
        attributes
    }

    fn events(&self) -> Result<Vec<Event>, Error> {
        let mut events = Vec::new();
        for event in self.object.get("events").and_then(raw::items).unwrap_or_default() {
            let event = Object::parse(event.get()).unwrap_or_default();
            // LangSmith's have a text under `time`, and only repeat the start, the end and each streamed token.
            let pair = event.get("time").filter(|time| time.starts_with('['));
            let Some(time) = event.get("timestamp").or(pair) else { continue };
            let attributes = event.get("attributes").and_then(|json| serde_json::from_str::<Fields>(json).ok());
            events.push(Event {
                name: raw::first_string(&event, &["name"]).unwrap_or_default().into_owned(),
                time_ns: nanoseconds(time)?,
                attributes: attributes.unwrap_or_default().into_owned(),
            });
        }
        Ok(events)
    }

    fn find(&self, paths: &[&str]) -> Option<&'a str> {
        paths.iter().find_map(|path| {
            let (key, rest) = path::split_first(path);
            self.object.get(path).or_else(|| raw::at(self.object.get(key)?, rest))
        })
    }

    fn text(&self, paths: &[&str]) -> Option<Cow<'a, str>> {
        self.find(paths).and_then(raw::scalar).filter(|text| !text.is_empty())
    }

    fn id_at(&self, paths: &[&str]) -> Option<String> {
        self.text(paths).map(|id| id.strip_prefix("0x").unwrap_or(&id).to_owned())
    }

    fn lacks(&self, paths: &[&str]) -> Error {
        let (what, key) = (self.dialect.what, listed(paths.first()));
        Error::new(format!("this is {what} without {key}; export it with that field"))
    }
}

/// Spells nested values as OTLP has them, under dotted names.
fn flatten(name: String, value: &RawValue, depth: usize, attributes: &mut Fields<'static>) {
    let last_word = name.rsplit('.').next().unwrap_or_default();
    let is_whole = depth == 0 || WHOLE_VALUES.contains(&last_word) || name == "gen_ai.retrieval.documents";
    let objects = || raw::items(value.get()).filter(|items| items.iter().any(|item| item.get().starts_with('{')));
    if !is_whole && let Some(object) = Object::parse(value.get()) {
        for (key, member) in object.0 {
            flatten(format!("{name}.{key}"), member, depth - 1, attributes);
        }
    } else if !is_whole && let Some(items) = objects() {
        for (index, item) in items.into_iter().enumerate() {
            flatten(format!("{name}.{index}"), item, depth - 1, attributes);
        }
    } else if value.get() != "null" {
        attributes.0.push((name.into(), Json::from(value).into_owned()));
    }
}

/// A time in ISO 8601, where no zone means UTC, or a count since 1970, or JavaScript's `[seconds, nanoseconds]`.
fn nanoseconds(json: &str) -> Result<i64, Error> {
    let text = raw::scalar(json).unwrap_or_default().replacen(' ', "T", 1);
    let zoned = || DateTime::parse_from_rfc3339(&text).ok()?.timestamp_nanos_opt();
    let naive = || text.parse::<NaiveDateTime>().ok()?.and_utc().timestamp_nanos_opt();
    let pair = || {
        let (seconds, nanos): (u32, u32) = serde_json::from_str(json).ok()?;
        Some(i64::from(seconds) * 1_000_000_000 + i64::from(nanos))
    };
    zoned().or_else(naive).or_else(|| counted(&text)).or_else(pair).ok_or_else(|| {
        Error::new(format!("{} is not a time; write it as in \"2026-01-31T12:00:00Z\"", excerpt(json, 40)))
    })
}

/// Only one of seconds, milliseconds, microseconds and nanoseconds gives a year from 2001 to 2262.
fn counted(number: &str) -> Option<i64> {
    let count: f64 = number.parse().ok()?;
    let unit = [1_000_000_000, 1_000_000, 1_000, 1]
        .into_iter()
        .find(|unit| (1e18..9.2e18).contains(&(count * *unit as f64)))?;
    Some(number.parse::<i64>().map_or((count * unit as f64) as i64, |whole| whole * unit))
}
