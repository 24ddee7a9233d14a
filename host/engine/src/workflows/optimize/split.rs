//! Dividing a dataset into the rows that candidates are chosen on and the rows that the winner is judged on.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use scorebox_data::session_of;
use scorebox_model::Row;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::plan::Source;

/// One side of the split.
pub struct Part {
    pub path: PathBuf,
    pub rows: u64,
}

/// Writes the selection rows and the held-out rows into `folder`. Rows with the same inputs stay together, so that
/// the winner is judged on questions that played no part in choosing it.
pub fn split(source: &Source, folder: &Path, held_out_share: f64, seed: u64) -> Result<[Part; 2]> {
    let mut rows: Vec<(u64, Vec<u8>)> = Vec::new();
    while let Some((batch, _)) = source.next_batch(rows.len())? {
        for index in 0..batch.len() {
            let (row, mut line) = (source.row(&batch, index)?, Vec::new());
            row.write_line(&mut line);
            rows.push((group_of(&row, seed), line));
        }
    }
    let groups: BTreeSet<u64> = rows.iter().map(|(group, _)| *group).collect();
    ensure!(
        groups.len() >= 4,
        "the data has {} different inputs or conversations; `optimize` needs at least 4, and 50 or more to show a gain",
        groups.len()
    );
    let held_out_count = ((groups.len() as f64 * held_out_share).round() as usize).clamp(1, groups.len() - 1);
    let held_out: BTreeSet<u64> = groups.into_iter().take(held_out_count).collect();

    let write = |name: &str, is_held_out: bool| -> Result<Part> {
        let mut part = Part { path: folder.join(name), rows: 0 };
        let mut file = BufWriter::new(scorebox_store::private::creating().write(true).open(&part.path)?);
        for (_, line) in rows.iter().filter(|(group, _)| held_out.contains(group) == is_held_out) {
            file.write_all(line)?;
            part.rows += 1;
        }
        file.flush()?;
        Ok(part)
    };
    Ok([write("selection.jsonl", false)?, write("held-out.jsonl", true)?])
}

/// A part of a conversation would be predicted and scored without its other turns.
fn group_of(row: &Row<'_>, seed: u64) -> u64 {
    match session_of(row) {
        Some((session, _)) => xxh3_64_with_seed(session.as_bytes(), seed),
        None => xxh3_64_with_seed(&row.inputs_hash().to_le_bytes(), seed),
    }
}
