//! Which paired rows are held to other expectations than before.

use rayon::prelude::*;
use scorebox_model::{Fields, RowField, Step};
use scorebox_store::{Run, StoredChunk};

use super::Pairing;
use super::side::Side;
use crate::Error;

/// The candidate's rows, in order, whose reference differs from their partner's.
pub fn changed(base: Side<'_>, candidate: Side<'_>, pairing: &Pairing) -> Result<Vec<u32>, Error> {
    if base.run.manifest().dataset.has_same_cases(&candidate.run.manifest().dataset) {
        return Ok(Vec::new());
    }
    let scorers = &candidate.run.manifest().scorers;
    let before = hashes(base.run, scorers)?;
    let after = hashes(candidate.run, scorers)?;
    let mut changed = Vec::new();
    for ((row, partner), hash) in (0..).zip(&pairing.partners).zip(after) {
        if partner.is_some_and(|partner| before[partner as usize] != hash) {
            changed.push(row);
        }
    }
    Ok(changed)
}

/// Those of `expectations` that any of `scorers` reads. Others, such as people's labels, have no part in a score.
pub fn read_by<'a>(scorers: &[Step], mut expectations: Fields<'a>) -> Fields<'a> {
    let needs = scorers.iter().flat_map(|step| &step.plan.needs);
    expectations.0.retain(|(name, _)| needs.clone().any(|need| reaches(&need.field, name)));
    expectations
}

fn reaches(field: &RowField, expectation: &str) -> bool {
    let RowField::Expectations(key) = field else { return false };
    let Some(path) = key else { return true };
    let rest = path.strip_prefix(expectation);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

fn hashes(run: &Run, scorers: &[Step]) -> Result<Vec<u64>, Error> {
    let chunks = run.chunks()?;
    let of_chunk = |chunk: &StoredChunk| -> Result<Vec<u64>, Error> {
        let text = chunks.read(chunk)?;
        chunks.parse(chunk, &text).map(|parsed| Ok(read_by(scorers, parsed?.1.expectations).content_hash())).collect()
    };
    Ok(chunks.list.par_iter().map(of_chunk).collect::<Result<Vec<_>, _>>()?.concat())
}
