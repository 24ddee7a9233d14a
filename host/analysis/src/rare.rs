//! What a summary says in place of a line for each rare feedback name.

use scorebox_model::spelled;
use scorebox_model::text::{counted, excerpt, grouped};
use scorebox_store::{Column, Manifest, Scores};

/// A note for each scorer that has rare names.
pub fn notes(manifest: &Manifest, scores: &Scores) -> Vec<String> {
    let by_scorer = scores.columns.chunk_by(|left, right| left.scorer == right.scorer);
    by_scorer.filter_map(|columns| note(&manifest.scorers[columns[0].scorer].name, columns)).collect()
}

fn note(scorer: &str, columns: &[Column]) -> Option<String> {
    let rare: Vec<&Column> = columns.iter().filter(|column| column.is_rare).collect();
    let example = excerpt(&rare.first()?.name, 40);
    let entries = rare.iter().flat_map(|column| &column.entries);
    let failed = entries.clone().filter(|entry| entry.passed == Some(false)).count();
    Some(format!(
        "`{scorer}` gave {} under {}, such as `{example}`, and {} of them failed. \
         Tables leave these names out; `{whole}` has their metrics.",
        counted(entries.count() as u64, "value"),
        counted(rare.len() as u64, "rare name"),
        grouped(failed as u64),
        whole = spelled!("--json", ".summary")
    ))
}
