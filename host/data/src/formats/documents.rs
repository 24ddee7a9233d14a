//! JSON documents that hold many rows: exports of traces, and an object around a list of rows.

use serde_json::value::RawValue;

use super::source::{Layout, Source};
use super::{export_file, otlp_file};
use crate::columns::{Part, Target};
use crate::error::{Error, Place};
use crate::mapper::Picks;
use crate::raw::{self, Object};
use crate::record::Record;
use crate::trace::{self, exports, jaeger};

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

/// How many empty objects are looked past for the first record that shows what a file is.
const MAX_EMPTY_RECORDS: usize = 100_000;

/// Passes `records` through, unless the first shows that they are such documents.
pub fn unpack(
    mut records: impl Iterator<Item = Result<Record, Error>> + Send + 'static,
    picks: &Picks,
) -> Result<Source, Error> {
    // A collector writes `{}` for a batch that its filters emptied, so that shows nothing.
    let mut start = Vec::new();
    while start.len() < MAX_EMPTY_RECORDS
        && let Some(record) = records.next().transpose()?
    {
        let is_empty = record.text()?.trim() == "{}";
        start.push(record);
        if !is_empty {
            break;
        }
    }
    let mut records = records.peekable();
    let first = start.last().map(Record::text).transpose()?.and_then(|text| Object::parse(text.trim_start()));
    let first = first.unwrap_or_default();

    if otlp_file::is_export(&first) {
        return otlp_file::open_records(start.into_iter().map(Ok).chain(records));
    }
    if let Some(record) = start.last()
        && let Some(what) = export_kind(record, &first, picks).map_err(|error| error.at(record.place))?
    {
        return export_file::open(start.into_iter().map(Ok).chain(records), what, picks);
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
    if start.len() == 1 && records.peek().is_none() {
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

/// The kind of record that an export of Langfuse, LangSmith or Phoenix starts with, if `record` is of one.
fn export_kind(record: &Record, document: &Object<'_>, picks: &Picks) -> Result<Option<&'static str>, Error> {
    if trace::is_trace(|key| document.get(key)) {
        return Ok(None);
    }
    // A row may have a list of spans as one of its columns.
    let text = record.text()?;
    let is_download = document.get("trace").is_some() && document.get("observations").is_some();
    if is_row(document, picks) && !is_download && !exports::is_entry(document) {
        return Ok(None);
    }
    Ok(exports::entries(text)?.and_then(|entries| Some(entries.first()?.what())))
}

/// Whether `document` has content of its own, beside any list.
fn is_row(document: &Object<'_>, picks: &Picks) -> bool {
    let is_content = |(target, _): (Target, usize)| !matches!(target.part, Part::Id | Part::Tags);
    document.keys().any(|key| Target::of_column(key).is_some_and(is_content) || picks.reads(key))
}

/// The one list of objects in a document that is not itself a row.
fn inner_rows<'a>(document: &Object<'a>, picks: &Picks) -> Option<(&'static str, Vec<&'a RawValue>)> {
    if is_row(document, picks) {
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
