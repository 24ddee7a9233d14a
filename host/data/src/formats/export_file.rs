//! An export of Langfuse, LangSmith or Phoenix as a row for each trace, whatever the order of its records.

use scorebox_model::{Fields, Json};

use super::source::{Extent, Layout, Source};
use super::spill::{Piece, Spill};
use crate::columns::{Part, Target};
use crate::error::{Error, Place};
use crate::mapper::Picks;
use crate::raw::Object;
use crate::record::Record;
use crate::trace::exports::{self, Entry};

/// The kinds of piece.
const ENTRY: u8 = 0;
const COLUMNS: u8 = 1;

/// `what` is the kind of the file's first record.
pub fn open(records: impl Iterator<Item = Result<Record, Error>>, what: &str, picks: &Picks) -> Result<Source, Error> {
    let mut spill = Spill::new();
    let mut has_only_roots = true;
    for record in records {
        let record = record?;
        let mut add_all = || {
            for entry in entries(&record, what)? {
                has_only_roots &= !entry.is_more_than_a_root();
                let trace = spill.trace(&entry.trace_id()?, true);
                spill.add(trace, ENTRY, entry.json)?;
                let columns = columns(&entry, picks);
                if !columns.is_empty() {
                    spill.add(trace, COLUMNS, Json::of(&columns).get())?;
                }
            }
            Ok(())
        };
        add_all().map_err(|error: Error| error.at(record.place))?;
    }
    let (count, traces) = spill.into_traces()?;
    let records = (1..).map(Place::Row).zip(traces).map(move |(place, pieces)| match pieces {
        Ok(pieces) => Ok(Record::json(place, row(&pieces, has_only_roots))),
        Err(error) => Err(error.at(place)),
    });
    let mut source = Source::streaming(records, Layout { is_of_spans: true, ..Layout::default() });
    source.extent = Extent::Rows(count);
    Ok(source)
}

fn entries<'a>(record: &'a Record, what: &str) -> Result<Vec<Entry<'a>>, Error> {
    let text = record.text()?;
    if let Some(entries) = exports::entries(text)? {
        return Ok(entries);
    }
    let json = Json::parse(text).map_err(|error| Error::syntax(&error, text.as_bytes(), record.place))?;
    match Object::parse(json.get()) {
        Some(page) if exports::is_empty_page(&page) => Ok(Vec::new()),
        _ => Err(exports::unlike(what, text, "this")),
    }
}

/// The expectations that someone added to a root's record, and what `--map` reads of it.
fn columns<'a>(entry: &Entry<'a>, picks: &Picks) -> Fields<'a> {
    if entry.parent().is_some() {
        return Fields::default();
    }
    let is_expectation =
        |key: &str| Target::of_column(key).is_some_and(|(target, _)| target.part == Part::Expectations);
    let wanted = entry.object.0.iter().filter(|(key, _)| key != "trace" && (is_expectation(key) || picks.reads(key)));
    Fields(wanted.map(|(key, value)| (key.clone(), Json::from(*value))).collect())
}

fn row(pieces: &[Piece], has_only_roots: bool) -> String {
    let of_kind = |kind| pieces.iter().filter(move |piece| piece.kind == kind).map(|piece| piece.json.as_str());
    let mut columns = Fields::default();
    for more in of_kind(COLUMNS).filter_map(|json| serde_json::from_str::<Fields>(json).ok()) {
        for (key, value) in more.0 {
            if columns.get(&key).is_none_or(Json::is_null) {
                columns.set(key, value);
            }
        }
    }
    let members = columns.iter().map(|(key, value)| format!("{}:{},", Json::of(key).get(), value.get()));
    let trace = exports::document(of_kind(ENTRY), has_only_roots);
    format!("{{{}\"trace\":{trace}}}", members.collect::<String>())
}
