//! A table with a span in each row, as Phoenix and Langfuse export them, read as their JSON is.

use scorebox_model::{Fields, Json};

use super::export_file;
use super::source::Source;
use crate::mapper::Picks;
use crate::record::{Body, Cell, Record};
use crate::trace::exports;
use crate::{Error, literal};

/// The columns that every such table has one of. They spare other tables a closer look.
const TIME_COLUMNS: [&str; 2] = ["start_time", "startTime"];
/// How the columns end that hold what an app said, which stays text whatever it looks like.
const CONTENT_ENDINGS: [&str; 3] = ["value", "input", "output"];

/// Passes `table` through, unless its first row is a span.
pub fn unpack(mut table: Source, picks: &Picks) -> Result<Source, Error> {
    let header = table.layout.header.clone();
    if !header.iter().any(|column| TIME_COLUMNS.contains(&column.as_str())) {
        return Ok(table);
    }
    let Some(first) = table.records.next().transpose()? else { return Ok(table) };
    let as_span = as_json(&first, &header)?;
    let what = exports::entries(as_span.text()?)?.and_then(|entries| Some(entries.first()?.what()));
    let records = std::iter::once(Ok(first)).chain(table.records);
    match what {
        Some(what) => export_file::open(records.map(|record| as_json(&record?, &header)), what, picks),
        None => Ok(Source { records: Box::new(records), ..table }),
    }
}

fn as_json(record: &Record, header: &[String]) -> Result<Record, Error> {
    let text = record.text()?;
    if !matches!(record.body, Body::Cells { .. }) {
        return Ok(Record::json(record.place, text));
    }
    let mut fields = Fields::default();
    for (column, cell) in record.cells(text, header)? {
        let Cell::Text(text) = cell else { continue };
        if text.is_empty() {
            continue;
        }
        let is_content = CONTENT_ENDINGS.iter().any(|ending| column.ends_with(ending));
        let structure = if is_content { None } else { literal::parse(text) };
        fields.0.push((column, structure.unwrap_or_else(|| Json::of(text))));
    }
    Ok(Record::json(record.place, Json::of(&fields).get()))
}
