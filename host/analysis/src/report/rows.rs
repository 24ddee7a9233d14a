//! The rows of the page: text that is ready to show, in compressed blocks.

use std::collections::HashMap;
use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use scorebox_data::{answer_text, trace_of};
use scorebox_model::text::grouped;
use scorebox_model::{Fields, Json, Span, Status, Trace, spelled};
use scorebox_store::{Evaluation, Manifest, Reader, Slot};
use serde_json::{Value, json};

use crate::Error;
use crate::compare::{Pairing, Pairs, Side, pair_rows};
use crate::markdown::shortened;
use crate::rows::{Mark, in_blocks, marks};
use crate::summary::{error_slots, failed_slots};

/// A browser holds all rows in memory, so a page takes no more than these.
const MAX_ROWS: usize = 200_000;
const MAX_BYTES: usize = 400 << 20;
const MAX_TEXT_CHARS: usize = 20_000;

/// The baseline as the rows need it.
struct Base<'a> {
    side: Side<'a>,
    index: scorebox_store::Index,
    pairing: Pairing,
    /// For each row, the feedbacks that changed and which way.
    changes: HashMap<u32, Vec<(&'a str, &'static str)>>,
}

/// Writes the rows, those worth a look first. If they do not all fit, it returns a sentence that says so.
pub fn write(
    side: Side<'_>,
    base: Option<Side<'_>>,
    changed_references: &[u32],
    out: &mut dyn Write,
) -> Result<Option<String>, Error> {
    let (manifest, index) = (side.run.manifest(), side.run.index()?);
    let base = base.map(|base| Base::new(base, side)).transpose()?;
    let mut is_notable = vec![false; side.scores.rows * manifest.repeat as usize];
    failed_slots(side.scores).chain(error_slots(side.scores)).for_each(|slot| is_notable[slot] = true);
    let has_changed = |slot: &Slot| base.as_ref().is_some_and(|base| base.changes.contains_key(&slot.row));
    let mut slots: Vec<Slot> = index.slots().take(is_notable.len()).collect();
    slots.sort_by_cached_key(|slot| !is_notable[slot.position(manifest.repeat)] && !has_changed(slot));

    let render = |reader: &mut Reader<'_>, slots: &[Slot]| {
        let mut base = base.as_ref().map(|base| base.index.reader().map(|reader| (base, reader))).transpose()?;
        let rows = slots.iter().map(|&slot| {
            let mut row = row(manifest, slot, &reader.evaluation(slot)?);
            if let Some((base, reader)) = &mut base {
                row["base"] = json!(base.partner(slot, changed_references.binary_search(&slot.row).is_ok(), reader)?);
                row["changes"] = json!(base.changes.get(&slot.row).map_or(&[][..], Vec::as_slice));
            }
            Ok(row)
        });
        let text = rows.collect::<Result<Value, Error>>()?.to_string();
        let mut packer = GzEncoder::new(Vec::new(), Compression::new(3));
        packer.write_all(text.as_bytes())?;
        Ok((slots.len(), text.len(), BASE64_STANDARD.encode(packer.finish()?)))
    };
    let (mut written, mut bytes) = (0, 0);
    for block in in_blocks(&index, &slots[..slots.len().min(MAX_ROWS)], &render) {
        let (rows, size, packed) = block?;
        writeln!(out, r#"<script class="rows" type="application/gzip">{packed}</script>"#)?;
        (written, bytes) = (written + rows, bytes + size);
        if bytes > MAX_BYTES {
            break;
        }
    }
    Ok((written < slots.len()).then(|| {
        format!(
            "This page lists {} of {} rows, chosen first from those that failed, changed or had an error. \
             The metrics cover all, and {export} all.",
            grouped(written as u64),
            grouped(slots.len() as u64),
            export = spelled!("`scorebox show --format jsonl` prints", "`result.rows()` gives")
        )
    }))
}

impl<'a> Base<'a> {
    fn new(side: Side<'a>, candidate: Side<'a>) -> Result<Self, Error> {
        let pairing = pair_rows(side, candidate)?;
        let mut changes = HashMap::<u32, Vec<_>>::new();
        let base_columns = side.scores.columns_by_name();
        for after in &candidate.scores.columns {
            let Some(&before) = base_columns.get(after.name.as_str()) else { continue };
            let pairs = Pairs::new([(side, before), (candidate, after)], &pairing);
            for (row, gain) in pairs.changed_rows() {
                changes
                    .entry(row)
                    .or_default()
                    .push((after.name.as_str(), if gain > 0.0 { "improved" } else { "regressed" }));
            }
        }
        Ok(Self { side, index: side.run.index()?, pairing, changes })
    }

    fn partner(&self, slot: Slot, reference_changed: bool, reader: &mut Reader<'_>) -> Result<Option<Value>, Error> {
        let manifest = self.side.run.manifest();
        let Some(row) = self.pairing.partners[slot.row as usize] else { return Ok(None) };
        let evaluation = reader.evaluation(Slot { row, repeat: slot.repeat % manifest.repeat })?;
        let mut partner = results(manifest, &evaluation);
        if reference_changed {
            partner["expectations"] = json!(fields(&evaluation.row.expectations));
        }
        Ok(Some(partner))
    }
}

fn fields(fields: &Fields<'_>) -> Vec<Value> {
    fields.iter().map(|(name, value)| json!([name, text(value)])).collect()
}

fn row(manifest: &Manifest, slot: Slot, evaluation: &Evaluation<'_>) -> Value {
    let row = &evaluation.row;
    // Tags are left whole, as slices are found by them.
    let tags = row.tags.iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name, value.to_text()));
    let mut inputs = fields(&row.inputs);
    inputs.extend(row.recordings().map(|(name, value)| json!([name, text(value)])));
    json!({
        "row": slot.row,
        "repeat": (manifest.repeat > 1).then_some(slot.repeat),
        "id": row.id.as_ref().map(text),
        "inputs": inputs,
        "expectations": fields(&row.expectations),
        "tags": Vec::from_iter(tags),
        "run": results(manifest, evaluation),
    })
}

fn results(manifest: &Manifest, evaluation: &Evaluation<'_>) -> Value {
    let short = |text: &str| shortened(text, MAX_TEXT_CHARS);
    let scores = marks(manifest, evaluation).map(|Mark { name, value, passed, rationale }| match value {
        Ok(value) => {
            json!({ "name": name, "value": text(&value), "tone": tone(passed), "rationale": rationale.map(short) })
        }
        Err(failure) => json!({
            "name": name,
            "value": failure.code,
            "tone": "error",
            "fails": passed == Some(false),
            "rationale": short(&failure.message),
            "details": failure.details.as_deref().map(short),
        }),
    });
    let structured = evaluation.row.outputs.as_ref().filter(|outputs| outputs.get().starts_with(['{', '[']));
    let answer = structured.and_then(|outputs| answer_text(outputs, manifest.answer.as_deref()));
    json!({
        "output": scorebox_data::with_exchange(&evaluation.row).outputs.as_ref().map(text),
        "answer": answer.as_deref().map(short),
        "scores": Vec::from_iter(scores),
        "spans": trace_of(&evaluation.row).ok().flatten().map(spans).unwrap_or_default(),
    })
}

pub fn tone(passed: Option<bool>) -> &'static str {
    passed.map_or("", |passed| if passed { "good" } else { "bad" })
}

/// A string bare, and a long list or object indented.
fn text(value: &Json<'_>) -> String {
    let is_long_structure = value.get().starts_with(['{', '[']) && value.get().len() > 80;
    match is_long_structure.then(|| value.to::<Value>()) {
        Some(Ok(parsed)) => shortened(&format!("{parsed:#}"), MAX_TEXT_CHARS),
        _ => shortened(&value.to_text(), MAX_TEXT_CHARS),
    }
}

/// The spans depth first, each once, whatever their parents claim.
fn spans(trace: &Trace) -> Vec<Value> {
    let mut by_time: Vec<&Span> = trace.spans.iter().collect();
    by_time.sort_by_key(|span| std::cmp::Reverse(span.start_ns));
    let mut children = HashMap::<Option<&str>, Vec<usize>>::new();
    by_time.iter().enumerate().for_each(|(at, span)| children.entry(span.parent.as_deref()).or_default().push(at));

    // Roots are on top. Whatever they do not reach, such as orphans and cycles, follows them.
    let roots = children.remove(&None).unwrap_or_default();
    let mut stack: Vec<(usize, usize)> = (0..by_time.len()).chain(roots).map(|at| (at, 0)).collect();
    let mut is_listed = vec![false; by_time.len()];
    let mut listed = Vec::new();
    while let Some((at, depth)) = stack.pop() {
        if !std::mem::replace(&mut is_listed[at], true) {
            listed.push(span(by_time[at], depth));
            stack.extend(
                children.remove(&Some(by_time[at].id.as_str())).into_iter().flatten().map(|child| (child, depth + 1)),
            );
        }
    }
    listed
}

fn span(span: &Span, depth: usize) -> Value {
    let parts = [
        ("error", (!span.status_message.is_empty()).then(|| shortened(&span.status_message, MAX_TEXT_CHARS))),
        ("inputs", span.inputs.as_ref().map(text)),
        ("outputs", span.outputs.as_ref().map(text)),
        ("attributes", (!span.attributes.is_empty()).then(|| text(&Json::of(&span.attributes)))),
    ];
    json!({
        "name": span.name,
        "kind": span.kind,
        "depth": depth,
        "start": span.start_ns as f64 / 1e6,
        "end": span.end_ns.unwrap_or(span.start_ns) as f64 / 1e6,
        "failed": span.status == Status::Error,
        "parts": Vec::from_iter(parts.into_iter().filter_map(|(name, text)| Some((name, text?)))),
    })
}
