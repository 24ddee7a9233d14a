//! The rows of the page, in compressed blocks. They are those of the first run, each with its partners in the others.

use std::collections::HashMap;
use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use scorebox_model::spelled;
use scorebox_model::text::grouped;
use scorebox_store::{Index, Reader, Slot};
use serde::Serialize;

use crate::Error;
use crate::compare::{Pairing, Pairs, Side, pair_rows, references};
use crate::rows::detail::{Attempt, Case};
use crate::rows::in_blocks;
use crate::rows::shown::{Texts, texts};
use crate::summary::{error_slots, failed_slots};

/// A browser holds all rows in memory, so a page takes no more than these.
const MAX_ROWS: usize = 200_000;
const MAX_BYTES: usize = 400 << 20;

#[derive(Serialize)]
struct PageRow<'a> {
    #[serde(flatten)]
    case: Case,
    sides: Vec<Option<PageSide>>,
    /// The feedbacks that changed since the baseline, each with its gain.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    changes: &'a [(&'a str, f64)],
}

#[derive(Serialize)]
struct PageSide {
    #[serde(flatten)]
    attempt: Attempt,
    /// Only where they differ from the first run's.
    #[serde(skip_serializing_if = "Option::is_none")]
    expectations: Option<Texts>,
}

/// A run other than the first.
struct Partner<'a> {
    side: Side<'a>,
    index: Index,
    pairing: Pairing,
    changed_references: Vec<u32>,
}

/// Writes the rows, those worth a look first. If they do not all fit, it returns a sentence that says so.
pub fn write(sides: &[Side<'_>], has_baseline: bool, out: &mut dyn Write) -> Result<Option<String>, Error> {
    let side = sides[0];
    let (manifest, index) = (side.run.manifest(), side.run.index()?);
    let partners = sides[1..].iter().map(|other| Partner::new(*other, side)).collect::<Result<Vec<_>, _>>()?;
    let changes = partners.first().filter(|_| has_baseline).map(|base| base.changes(side)).unwrap_or_default();
    let mut is_notable = vec![false; side.scores.rows * manifest.repeat as usize];
    for slot in failed_slots(side.scores).chain(error_slots(side.scores)) {
        is_notable[slot] = true;
    }
    let mut slots: Vec<Slot> = index.slots().take(is_notable.len()).collect();
    slots.sort_by_cached_key(|slot| !is_notable[slot.position(manifest.repeat)] && !changes.contains_key(&slot.row));

    let render = |reader: &mut Reader<'_>, slots: &[Slot]| {
        let mut readers = partners.iter().map(|partner| partner.index.reader()).collect::<Result<Vec<_>, _>>()?;
        let mut rows = Vec::new();
        for &slot in slots {
            let evaluation = reader.evaluation(slot)?;
            let mut sides = vec![Some(PageSide { attempt: Attempt::new(manifest, &evaluation), expectations: None })];
            for (partner, reader) in partners.iter().zip(&mut readers) {
                sides.push(partner.side_of(slot, reader)?);
            }
            let changes = changes.get(&slot.row).map_or(&[][..], Vec::as_slice);
            rows.push(PageRow { case: Case::new(manifest, slot, &evaluation.row), sides, changes });
        }
        let text = serde_json::to_vec(&rows).map_err(std::io::Error::from)?;
        let mut packer = GzEncoder::new(Vec::new(), Compression::new(3));
        packer.write_all(&text)?;
        Ok((slots.len(), text.len(), BASE64_STANDARD.encode(packer.finish()?)))
    };
    let mut written = 0;
    let mut bytes = 0;
    for block in in_blocks(&index, &slots[..slots.len().min(MAX_ROWS)], &render) {
        let (rows, size, packed) = block?;
        writeln!(out, r#"<script class="rows" type="application/gzip">{packed}</script>"#)?;
        written += rows;
        bytes += size;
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

impl<'a> Partner<'a> {
    fn new(side: Side<'a>, first: Side<'a>) -> Result<Self, Error> {
        let pairing = pair_rows(side, first)?;
        let changed_references = references::changed(side, first, &pairing)?;
        Ok(Self { side, index: side.run.index()?, pairing, changed_references })
    }

    /// For each row of `candidate`, what it gained over this run.
    fn changes(&self, candidate: Side<'a>) -> HashMap<u32, Vec<(&'a str, f64)>> {
        let mut changes = HashMap::<u32, Vec<_>>::new();
        let base_columns = self.side.scores.columns_by_name();
        for after in &candidate.scores.columns {
            let Some(&before) = base_columns.get(after.name.as_str()) else { continue };
            for (row, gain) in Pairs::new([(self.side, before), (candidate, after)], &self.pairing).changed_rows() {
                changes.entry(row).or_default().push((after.name.as_str(), gain));
            }
        }
        changes
    }

    fn side_of(&self, slot: Slot, reader: &mut Reader<'_>) -> Result<Option<PageSide>, Error> {
        let manifest = self.side.run.manifest();
        let Some(row) = self.pairing.partners[slot.row as usize] else { return Ok(None) };
        let evaluation = reader.evaluation(Slot { row, repeat: slot.repeat % manifest.repeat })?;
        let has_other_reference = self.changed_references.binary_search(&slot.row).is_ok();
        let expectations = has_other_reference.then(|| texts(&evaluation.row.expectations));
        Ok(Some(PageSide { attempt: Attempt::new(manifest, &evaluation), expectations }))
    }
}
