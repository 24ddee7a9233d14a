//! A file of OTLP exports as a row for each trace. A collector spreads a trace's spans over many exports, and one
//! export can be the whole file, so it is read a span at a time.

use indexmap::IndexSet;

use super::source::{Extent, Layout, Source};
use super::spill::{Piece, Spill};
use super::text::{Text, text};
use super::values::Values;
use crate::error::{Error, Place, listed};
use crate::raw::Object;
use crate::record::Record;
use crate::trace::otlp;

/// The keys that lead from an export to its spans or to its log records. The first of each is what rows get.
struct Signal {
    resources: &'static [&'static str],
    scopes: &'static [&'static str],
    items: &'static [&'static str],
}

const SPANS: Signal = Signal {
    resources: &["resourceSpans", "resource_spans", "batches"],
    scopes: &["scopeSpans", "scope_spans", "instrumentationLibrarySpans"],
    items: &["spans"],
};
const LOGS: Signal = Signal {
    resources: &["resourceLogs", "resource_logs"],
    scopes: &["scopeLogs", "scope_logs"],
    items: &["logRecords", "log_records"],
};
const METRICS: [&str; 2] = ["resourceMetrics", "resource_metrics"];

/// The kinds of piece. A scope or resource follows its spans, as its key may follow theirs.
const SPAN: u8 = 0;
const SCOPE: u8 = 1;
const RESOURCE: u8 = 2;
const LOG: u8 = 3;

fn is_signal(key: &str) -> bool {
    SPANS.resources.contains(&key) || LOGS.resources.contains(&key) || METRICS.contains(&key)
}

/// Whether a text that has this `start` is OTLP. `batches` alone does not show that.
pub fn starts(start: &[u8]) -> bool {
    let mut parts = start.split(|byte| *byte == b'"');
    let (before, key) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let is_first_key = before.iter().all(|byte| byte.is_ascii_whitespace() || b"[{},".contains(byte));
    is_first_key && str::from_utf8(key).is_ok_and(|key| key != "batches" && is_signal(key))
}

pub fn is_export(document: &Object<'_>) -> bool {
    otlp::resources(document).is_some() || document.keys().any(|key| key != "batches" && is_signal(key))
}

pub fn open(text: Text) -> Result<Source, Error> {
    let mut spill = Spill::new();
    read(Values::new(text, Place::Line(1)), &mut spill)?;
    rows(spill)
}

/// The same for exports that are already cut out.
pub fn open_records(exports: impl Iterator<Item = Result<Record, Error>>) -> Result<Source, Error> {
    let mut spill = Spill::new();
    for export in exports {
        let export = export?;
        read(Values::new(text(std::io::Cursor::new(export.text()?.to_owned())), export.place), &mut spill)?;
    }
    rows(spill)
}

fn read(mut values: Values, spill: &mut Spill) -> Result<(), Error> {
    let mut read_all = || {
        while let Some(first) = values.peek()? {
            match first {
                b'[' => values.items(|values| export(values, spill))?,
                _ => export(&mut values, spill)?,
            }
        }
        Ok(())
    };
    read_all().map_err(|error: Error| error.at(values.place()))
}

fn export(values: &mut Values, spill: &mut Spill) -> Result<(), Error> {
    let place = values.place();
    let (mut has_signal, mut other_keys) = (false, Vec::new());
    values.members(|values, key| {
        has_signal |= is_signal(key);
        if SPANS.resources.contains(&key) {
            values.items(|values| resource_spans(values, spill))
        } else if LOGS.resources.contains(&key) {
            values.items(|values| resource_logs(values, spill))
        } else {
            other_keys.push(key.to_owned());
            values.value().map(drop)
        }
    })?;
    // A collector writes `{}` for a batch that its filters emptied.
    if has_signal || other_keys.is_empty() {
        return Ok(());
    }
    let (keys, fix) = (listed(other_keys), "keep other rows in another file");
    Err(Error::new(format!("this is not an OTLP export like the first; its keys are {keys}; {fix}")).at(place))
}

fn resource_spans(values: &mut Values, spill: &mut Spill) -> Result<(), Error> {
    let (mut traces, mut resource) = (IndexSet::new(), String::new());
    values.members(|values, key| {
        if SPANS.scopes.contains(&key) {
            return values.items(|values| scope_spans(values, spill).map(|found| traces.extend(found)));
        }
        let value = values.value()?;
        if key == "resource" {
            resource = value.text()?.to_owned();
        }
        Ok(())
    })?;
    traces.into_iter().try_for_each(|trace| spill.add(trace, RESOURCE, &resource))
}

/// Returns the traces that the spans belong to.
fn scope_spans(values: &mut Values, spill: &mut Spill) -> Result<IndexSet<usize>, Error> {
    let (mut traces, mut scope) = (IndexSet::new(), String::new());
    values.members(|values, key| {
        if SPANS.items.contains(&key) {
            return values.items(|values| {
                let span = values.value()?;
                let id = otlp::trace_id(span.text()?).map_err(|error| error.at(span.place))?;
                let trace = spill.trace(&id.unwrap_or_default(), true);
                traces.insert(trace);
                spill.add(trace, SPAN, span.text()?)
            });
        }
        let value = values.value()?;
        if matches!(key, "scope" | "instrumentationLibrary") {
            scope = value.text()?.to_owned();
        }
        Ok(())
    })?;
    traces.iter().try_for_each(|trace| spill.add(*trace, SCOPE, &scope))?;
    Ok(traces)
}

fn resource_logs(values: &mut Values, spill: &mut Spill) -> Result<(), Error> {
    values.items_under(LOGS.scopes, |values| {
        values.items_under(LOGS.items, |values| {
            let record = values.value()?;
            let json = record.text()?;
            if otlp::is_gen_ai_event(json)
                && let Some(id) = otlp::trace_id(json)?
            {
                let trace = spill.trace(&id, false);
                spill.add(trace, LOG, json)?;
            }
            Ok(())
        })
    })
}

fn rows(spill: Spill) -> Result<Source, Error> {
    let (count, traces) = spill.into_traces()?;
    if count == 0 {
        return Err(Error::new("this OTLP file has no spans; export the traces, not only logs or metrics"));
    }
    let records = (1..).map(Place::Row).zip(traces).map(|(place, pieces)| match pieces {
        Ok(pieces) => Ok(Record::json(place, row(&pieces))),
        Err(error) => Err(error.at(place)),
    });
    let mut source = Source::streaming(records, Layout { is_of_spans: true, ..Layout::default() });
    source.extent = Extent::Rows(count);
    Ok(source)
}

/// A row whose trace is one export.
fn row(pieces: &[Piece]) -> String {
    let (mut spans, mut scopes, mut resources, mut logs) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for Piece { kind, json } in pieces {
        match *kind {
            SPAN => spans.push(json.as_str()),
            SCOPE => scopes.push(object("scope", json, SPANS.items[0], &std::mem::take(&mut spans).join(","))),
            RESOURCE => {
                resources.push(object("resource", json, SPANS.scopes[0], &std::mem::take(&mut scopes).join(",")))
            }
            _ => logs.push(json.as_str()),
        }
    }
    let logs = match logs.join(",") {
        none if none.is_empty() => none,
        logs => format!(r#","resourceLogs":[{{"scopeLogs":[{{"logRecords":[{logs}]}}]}}]"#),
    };
    format!(r#"{{"trace":{{"resourceSpans":[{}]{logs}}}}}"#, resources.join(","))
}

/// A list of `items`, after the `value` that they share if there is one.
fn object(key: &str, value: &str, list_key: &str, items: &str) -> String {
    match value {
        "" => format!(r#"{{"{list_key}":[{items}]}}"#),
        _ => format!(r#"{{"{key}":{value},"{list_key}":[{items}]}}"#),
    }
}
