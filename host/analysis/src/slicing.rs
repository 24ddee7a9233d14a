//! Dividing a run's rows by a tag.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use rayon::prelude::*;
use scorebox_data::{SESSION_TAG, session_of};
use scorebox_model::text::grouped;
use scorebox_model::{Row, spelled};
use scorebox_store::{Run, StoredChunk, TagColumn};

use crate::Error;

/// A tag with more values than this is an id, and its table would be as large as the run.
const MAX_SLICES: usize = 10_000;

/// The label of each row under each of `tags`. Under `session` that is its conversation, wherever the row names it.
pub fn slice_columns(run: &Run, tags: &[String]) -> Result<Vec<TagColumn>, Error> {
    let mut columns = run.tag_columns(tags)?;
    let lacks_tags = |column: &&mut TagColumn| column.tag == SESSION_TAG && column.labels.contains(TagColumn::UNTAGGED);
    if let Some(column) = columns.iter_mut().find(lacks_tags) {
        let sessions = sessions(run)?;
        let labels = sessions.into_iter().take(column.rows.len());
        column.labels.clear();
        column.rows = labels.map(|label| column.labels.insert_full(label).0 as u32).collect();
    }
    Ok(columns)
}

fn sessions(run: &Run) -> Result<Vec<String>, Error> {
    let chunks = run.chunks()?;
    let label = |row: &Row<'_>| session_of(row).map_or_else(|| TagColumn::UNTAGGED.to_owned(), |(id, _)| id);
    let of_chunk = |chunk: &StoredChunk| -> Result<Vec<String>, Error> {
        let text = chunks.read(chunk)?;
        chunks.parse(chunk, &text).map(|parsed| Ok(label(&parsed?.1))).collect()
    };
    Ok(chunks.list.par_iter().map(of_chunk).collect::<Result<Vec<_>, _>>()?.concat())
}

/// The columns of `tags`, less those that cannot be sliced by, which `notes` then explains.
pub fn read_tags(run: &Run, tags: &[String], notes: &mut Vec<String>) -> Result<Vec<TagColumn>, Error> {
    let mut columns = slice_columns(run, tags)?;
    columns.retain(|TagColumn { tag, labels, .. }| {
        if labels.len() > MAX_SLICES {
            let (found, most) = (grouped(labels.len() as u64), grouped(MAX_SLICES as u64));
            notes.push(format!("The tag `{tag}` is not sliced by: it has {found} values, and the limit is {most}."));
        } else if labels.iter().eq([TagColumn::UNTAGGED]) {
            notes.push(format!(
                "No row has the tag `{tag}`; a column becomes one with `{map}`.",
                map = spelled!("--map tags.{tag}=COLUMN", "map={{\"tags.{tag}\": \"COLUMN\"}}")
            ));
        }
        labels.len() <= MAX_SLICES
    });
    Ok(columns)
}

/// Deals `items` out to the slices of their rows, in order. A slice that gets none is absent, and costs nothing.
pub fn partition<T: Copy>(tag: &TagColumn, items: &[T], row_of: impl Fn(&T) -> usize) -> BTreeMap<usize, Vec<T>> {
    let mut parts = BTreeMap::<usize, Vec<T>>::new();
    for item in items {
        parts.entry(tag.rows[row_of(item)] as usize).or_default().push(*item);
    }
    parts
}

/// How many of `rows` each slice holds.
pub fn sizes(tag: &TagColumn, rows: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut sizes = vec![0; tag.labels.len()];
    rows.for_each(|row| sizes[tag.rows[row] as usize] += 1);
    sizes
}

/// Puts each of `slices` under its label: numbers in order, then text, then the rows without the tag.
pub fn labelled<T>(tag: &TagColumn, slices: Vec<T>) -> IndexMap<String, T> {
    let mut labelled: IndexMap<String, T> = tag.labels.iter().cloned().zip(slices).collect();
    labelled.sort_by(|left, _, right, _| label_order(left, right));
    labelled
}

/// The order in which people expect labels.
pub fn label_order(left: &str, right: &str) -> std::cmp::Ordering {
    let is_untagged = |label| label == TagColumn::UNTAGGED;
    let number = |label: &str| label.parse().unwrap_or(f64::INFINITY);
    is_untagged(left).cmp(&is_untagged(right)).then(number(left).total_cmp(&number(right))).then(left.cmp(right))
}
