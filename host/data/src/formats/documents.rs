//! JSON documents that hold many rows: exports of traces, and an object around a list of rows.

use serde_json::value::RawValue;

use super::source::{Layout, Source};
use crate::columns::{Part, Target};
use crate::error::{Error, Place};
use crate::mapper::Picks;
use crate::raw::{self, Object};
use crate::record::Record;
use crate::trace::{jaeger, otlp};

/// The keys that files keep their list of rows under. The last is the path in promptfoo's results.
const LIST_KEYS: [&str; 13] = [
    "data",
    "rows",
    "records",
    "examples",
    "items",
    "cases",
    "tests",
    "results",
    "traces",
    "goldens",
    "test_cases",
    "testCases",
    "results.results",
];

/// Passes `records` through, unless the first shows that they are such documents.
pub fn unpack(
    mut records: impl Iterator<Item = Result<Record, Error>> + Send + 'static,
    picks: &Picks,
) -> Result<Source, Error> {
    let start: Vec<Record> = records.by_ref().take(1).collect::<Result<_, _>>()?;
    let mut records = records.peekable();
    let first = start.first().map(Record::text).transpose()?.and_then(|text| Object::parse(text.trim_start()));
    let first = first.unwrap_or_default();

    if otlp::resources(&first).is_some() {
        // A collector spreads one trace's spans over many lines.
        let exports: Vec<Record> = start.into_iter().map(Ok).chain(records).collect::<Result<_, _>>()?;
        let mut traces = otlp::Regrouped::default();
        for export in &exports {
            traces.add(export.text()?).map_err(|error| error.at(export.place))?;
        }
        return Ok(Source::in_memory(numbered(traces.into_json()), Layout::default()));
    }
    if jaeger::traces(&first).is_some() {
        let mut traces = Vec::new();
        for reply in start.into_iter().map(Ok).chain(records) {
            let reply = reply?;
            let listed = Object::parse(reply.text()?.trim_start()).and_then(|reply| jaeger::traces(&reply));
            let listed =
                listed.ok_or_else(|| Error::new("this is not a Jaeger export like the first").at(reply.place))?;
            traces.extend(listed.into_iter().map(|trace| trace.get().to_owned()));
        }
        return Ok(Source::in_memory(numbered(traces), Layout::default()));
    }
    if records.peek().is_none() {
        if let Some((key, rows)) = inner_rows(&first, picks) {
            let layout = Layout { notes: vec![format!("Reading the rows under `{key}`")], ..Layout::default() };
            return Ok(Source::in_memory(numbered(rows.into_iter().map(RawValue::get)), layout));
        }
        if is_by_column(&first) {
            let fix = "write one object per row, as pandas does with to_json(orient=\"records\")";
            return Err(Error::new(format!("the file holds a table column by column; {fix}")));
        }
    }
    Ok(Source::streaming(start.into_iter().map(Ok).chain(records), Layout::default()))
}

fn numbered(rows: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Vec<Record> {
    (1..).zip(rows).map(|(number, json)| Record::json(Place::Row(number), json)).collect()
}

/// The one list of objects in a document that is not itself a row.
fn inner_rows<'a>(document: &Object<'a>, picks: &Picks) -> Option<(&'static str, Vec<&'a RawValue>)> {
    let is_content = |(target, _): (Target, usize)| !matches!(target.part, Part::Id | Part::Tags);
    if document.keys().any(|key| Target::of_column(key).is_some_and(is_content) || picks.reads(key)) {
        return None;
    }
    let list = |path: &str| {
        let (key, rest) = path.split_once('.').unwrap_or((path, ""));
        raw::items(raw::at(document.get(key)?, rest)?)
    };
    let lists = LIST_KEYS.into_iter().filter_map(|path| Some((path, list(path)?)));
    let mut lists = lists.filter(|(_, rows)| rows.iter().all(|row| row.get().starts_with('{')));
    lists.next().filter(|_| lists.next().is_none())
}

/// Whether this is what pandas writes by default: each column an object keyed by row number.
fn is_by_column(document: &Object<'_>) -> bool {
    let is_numbered = |column: Object| !column.0.is_empty() && column.keys().all(|key| key.parse::<u64>().is_ok());
    !document.0.is_empty() && document.0.iter().all(|(_, column)| Object::parse(column.get()).is_some_and(is_numbered))
}
