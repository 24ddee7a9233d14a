//! The JSON exports of Langfuse, LangSmith and Phoenix. Each has a record for a span, with a dialect's names.

mod dialects;
mod entry;

use std::collections::HashSet;

pub use entry::Entry;
use scorebox_model::{Span, Trace};

use super::assemble::assemble;
use super::conventions::{self, UNKNOWN};
use super::coverage::PARTIAL_KEY;
use super::errors::several;
use crate::error::{Error, listed};
use crate::raw::{self, Object};

/// The keys under which the tools' replies and downloads have their records.
const LIST_KEYS: [&str; 7] = ["records", "observations", "runs", "spans", "traces", "data", "items"];
/// In what a row keeps of an export, this says that the whole file had nothing below a root.
const ONLY_ROOTS: &str = "only_roots";
/// As in `{"traces": [{"trace", "observations": […]}]}`.
const MAX_LIST_DEPTH: usize = 2;
/// Each level of nested runs is read once more than the one above it.
const MAX_RUN_DEPTH: usize = 200;

/// The records that `json` is or lists. Nothing, if it does not start with one.
///
/// # Errors
///
/// If one of its later items is not a record.
pub fn entries(json: &str) -> Result<Option<Vec<Entry<'_>>>, Error> {
    entries_within(json.trim_ascii(), MAX_LIST_DEPTH)
}

/// Whether `document` is itself a record.
pub fn is_entry(document: &Object<'_>) -> bool {
    dialects::DIALECTS.iter().any(|dialect| (dialect.is_record)(document))
}

/// Whether `document` is an export's page with no record on it.
pub fn is_empty_page(document: &Object<'_>) -> bool {
    document.0.is_empty()
        || LIST_KEYS.iter().any(|key| document.get(key).and_then(raw::items).is_some_and(|list| list.is_empty()))
}

fn entries_within(json: &str, depth: usize) -> Result<Option<Vec<Entry<'_>>>, Error> {
    if let Some(entry) = Entry::recognise(json) {
        return Ok(Some(vec![entry]));
    }
    let Some(depth) = depth.checked_sub(1) else { return Ok(None) };
    let document = Object::parse(json).unwrap_or_default();
    // Langfuse's download has the trace beside its observations.
    let header = document.get("observations").and(document.get("trace")).and_then(Entry::recognise);
    let mut found = Vec::from_iter(header);
    let lists = LIST_KEYS.iter().filter_map(|key| document.get(key)).chain([json]).filter_map(raw::items);
    for items in lists {
        let before = found.len();
        for (number, item) in (1..).zip(items) {
            match (entries_within(item.get(), depth)?, found.get(before)) {
                (Some(entries), _) => found.extend(entries),
                (None, Some(first)) => {
                    return Err(unlike(first.what(), item.get(), &format!("item {number} of the list")));
                }
                (None, None) => break,
            }
        }
    }
    Ok(Some(found).filter(|found| !found.is_empty()))
}

/// The error for `json`, called `subject`, in an export whose first record is `what`.
pub fn unlike(what: &str, json: &str, subject: &str) -> Error {
    let keys = listed(Object::parse(json.trim_ascii()).unwrap_or_default().keys());
    Error::new(format!("{subject} is not {what} like the first; its keys are {keys}; keep other rows in another file"))
}

/// The records of one trace as a document that [`entries`] and [`parse`] read.
pub fn document<'a>(records: impl Iterator<Item = &'a str>, has_only_roots: bool) -> String {
    let mark = if has_only_roots { format!(",\"{ONLY_ROOTS}\":true") } else { String::new() };
    format!("{{\"records\":[{}]{mark}}}", Vec::from_iter(records).join(","))
}

/// Reads the trace that `json` holds, or nothing if it is no export.
pub fn parse(json: &str) -> Result<Option<Trace>, Error> {
    let Some(entries) = entries(json)? else { return Ok(None) };
    let ids = entries.iter().map(Entry::trace_id).collect::<Result<HashSet<_>, _>>()?;
    if ids.len() != 1 {
        return Err(several(ids.len()));
    }
    let mut gathered = Gathered::default();
    gathered.trace.id = ids.into_iter().next().unwrap_or_default();
    for entry in &entries {
        gathered.add(entry, None, 0)?;
    }
    Ok(Some(gathered.finish(raw::at(json, ONLY_ROOTS).is_some())))
}

#[derive(Default)]
struct Gathered {
    trace: Trace,
    /// Langfuse's record of the trace, as a span.
    header: Option<Span>,
    ids: HashSet<String>,
    /// The spans that some record says there are.
    mentioned: Vec<String>,
    /// Whether some record lists those below it, even if there are none.
    lists_children: bool,
}

impl Gathered {
    fn add(&mut self, entry: &Entry<'_>, outer: Option<&str>, depth: usize) -> Result<(), Error> {
        if depth > MAX_RUN_DEPTH {
            return Err(Error::new(format!("runs nest more than {MAX_RUN_DEPTH} deep; export them as a flat list")));
        }
        let mut span = entry.span()?;
        span.parent = span.parent.or(outer.map(String::from));
        if span.parent.is_none() {
            self.describe(entry);
        } else if entry.dialect.has_all_parents {
            self.mentioned.extend(span.parent.clone());
        }
        let id = (!entry.dialect.is_header).then(|| span.id.clone());
        match &id {
            None => self.header = Some(span),
            // Pages overlap, and a run can be both listed and nested.
            Some(id) if self.ids.insert(id.clone()) => self.trace.spans.push(conventions::apply(span)),
            Some(_) => {}
        }
        let children = entry.children();
        self.lists_children |= children.is_some();
        for child in children.into_iter().flatten() {
            match (raw::string(child.get()), Entry::recognise(child.get())) {
                (Some(id), _) => self.mentioned.push(id.into_owned()),
                (None, Some(child)) => self.add(&child, id.as_deref(), depth + 1)?,
                (None, None) => return Err(unlike("a span", child.get(), "a record within the trace")),
            }
        }
        Ok(())
    }

    /// Takes from a record at the top what it says of the whole trace.
    fn describe(&mut self, entry: &Entry<'_>) {
        let labels = entry.object.get("tags").and_then(raw::items).unwrap_or_default();
        for label in labels.into_iter().filter_map(|label| raw::string(label.get())) {
            self.trace.tags.insert(label.into_owned(), "true".to_owned());
        }
        if entry.is_pending() {
            self.trace.state = "IN_PROGRESS".to_owned();
        }
    }

    fn finish(mut self, has_only_roots: bool) -> Trace {
        let may_have_children = |span: &Span| span.kind != "LLM" && !conventions::is_lookup(span);
        let is_bare = match &self.trace.spans[..] {
            [] => true,
            [root] => has_only_roots && may_have_children(root),
            _ => false,
        };
        if (is_bare && !self.lists_children) || self.mentioned.iter().any(|id| !self.ids.contains(id)) {
            self.trace.metadata.insert(PARTIAL_KEY.to_owned(), "true".to_owned());
        }
        if let Some(header) = self.header {
            place_header(header, &mut self.trace.spans);
        }
        conventions::apply_to_root(&mut self.trace.spans);
        assemble(self.trace)
    }
}

/// Merges Langfuse's record of the trace into the root observation, or makes it the root, as Langfuse shows it.
fn place_header(mut header: Span, spans: &mut Vec<Span>) {
    let mut tops: Vec<&mut Span> = spans.iter_mut().filter(|span| span.parent.is_none()).collect();
    if let [root] = &mut tops[..]
        && !conventions::is_lookup(root)
    {
        for (name, value) in header.attributes.0 {
            root.attributes.set(name, value);
        }
        return;
    }
    // The root observation may have the trace's id.
    header.id.insert_str(0, "trace-");
    for top in tops {
        top.parent = Some(header.id.clone());
    }
    header.kind = UNKNOWN.to_owned();
    header.start_ns = spans.iter().map(|span| span.start_ns).fold(header.start_ns, i64::min);
    header.end_ns = spans.iter().filter_map(|span| span.end_ns).max();
    spans.insert(0, header);
}
