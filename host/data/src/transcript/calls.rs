//! A tool call, under the names that each tool gives its parts.

use std::borrow::Cow;

use scorebox_model::Json;
use scorebox_model::text::excerpt;
use serde::Serialize;

use crate::literal;
use crate::raw::{self, Object};

/// The keys that hold a call's name and arguments one level down.
const WRAPPERS: [&str; 5] = ["tool_call", "function", "functionCall", "function_call", "toolUse"];
const NAMES: [&str; 3] = ["name", "toolName", "tool_name"];
const ARGUMENTS: [&str; 7] =
    ["arguments", "args", "input", "input_parameters", "inputParameters", "parameters", "kwargs"];
/// In the Responses API, `id` is the item's and `call_id` the call's.
pub(super) const IDS: [&str; 6] = ["call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id"];

/// One call of a tool.
#[derive(Clone, Debug, PartialEq)]
pub struct Call<'a> {
    /// What its result refers to. Those of a conversation all have one.
    pub id: Option<Cow<'a, str>>,
    /// The tool.
    pub name: Cow<'a, str>,
    /// As they were written: an object, or JSON text.
    pub arguments: Option<Json<'a>>,
    /// What the tool returned, where the call itself holds that.
    pub result: Option<Json<'a>>,
}

/// An item of the field `tool_calls`.
#[derive(Serialize)]
pub struct CallRecord<'a> {
    span_id: &'static str,
    name: &'a str,
    arguments: Option<Json<'a>>,
    pub(super) result: Option<Json<'a>>,
    pub(super) error: Option<Cow<'a, str>>,
}

/// A list of calls, or a single one. A bare name is a call too.
pub fn read_calls(json: &str) -> Result<Vec<Call<'_>>, String> {
    match raw::items(json) {
        Some(items) => items.into_iter().map(|item| Call::read(item.get())).collect(),
        None if json.starts_with('{') => Ok(vec![Call::read(json)?]),
        None => Err(format!("has `{}` in place of a list of tool calls", excerpt(json, 40))),
    }
}

impl<'a> Call<'a> {
    pub(super) fn read(json: &'a str) -> Result<Self, String> {
        let named = raw::string(json).map(|name| Self { id: None, name, arguments: None, result: None });
        let call = named.or_else(|| Self::of(&Object::parse(json)?));
        call.ok_or_else(|| format!("has a tool call without a `name`: `{}`", excerpt(json, 60)))
    }

    pub(super) fn of(object: &Object<'a>) -> Option<Self> {
        let mut id = raw::first_string(object, &IDS);
        let mut inner = None;
        // Azure wraps OpenAI's form once more.
        for _ in 0..2 {
            let outer = inner.as_ref().unwrap_or(object);
            let Some(wrapped) = WRAPPERS.iter().find_map(|key| Object::parse(outer.get(key)?)) else { break };
            id = id.or_else(|| raw::first_string(&wrapped, &IDS));
            inner = Some(wrapped);
        }
        let call = inner.as_ref().unwrap_or(object);
        Some(Self {
            id: id.filter(|id| !id.is_empty()),
            name: raw::first_string(call, &NAMES)?,
            arguments: raw::first(call, &ARGUMENTS).map(Json::from),
            result: raw::first(object, &["output", "result"]).map(Json::from),
        })
    }

    pub(super) fn into_owned(self) -> Call<'static> {
        Call {
            id: self.id.map(|id| id.into_owned().into()),
            name: self.name.into_owned().into(),
            arguments: self.arguments.map(Json::into_owned),
            result: self.result.map(Json::into_owned),
        }
    }

    /// The arguments as a value. Text that is not JSON, as a model may write, stays text.
    pub fn parsed_arguments(&self) -> Option<Json<'_>> {
        let arguments = self.arguments.as_ref()?;
        match arguments.as_str() {
            Some(text) if text.trim().is_empty() => None,
            Some(text) => literal::parse(&text).or_else(|| Some(arguments.borrowed())),
            None => Some(arguments.borrowed()),
        }
    }

    pub(crate) fn record(&self) -> CallRecord<'_> {
        let result = self.result.as_ref().map(Json::borrowed);
        CallRecord { span_id: "", name: &self.name, arguments: self.parsed_arguments(), result, error: None }
    }
}
