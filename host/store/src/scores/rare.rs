//! A scorer may name its feedback after what is in the row, such as each expected fact. Its names then grow with the
//! rows, so nothing may be spent on a name for the rows that lack it.

use std::cmp::Reverse;

use scorebox_model::Step;

use super::{CallStatus, Column};

/// A scorer with no more names than this has no rare ones.
const FEW_NAMES: usize = 50;
/// A name is rare if under one in this many calls give it.
const CALLS_PER_USE: usize = 10;
/// Each of the other names costs something on every failed call and in every slice.
const MAX_COMMON_NAMES: usize = 256;

/// Whether a name that `uses` of a scorer's `calls` gave is rare among its `names`.
pub fn is_rare_name(names: usize, uses: usize, calls: usize) -> bool {
    names > FEW_NAMES && uses * CALLS_PER_USE < calls
}

/// Sets [`Column::is_rare`] on the `columns` of one scorer. Its own name and those that it declared never are.
pub(super) fn mark(columns: &mut [Column], step: &Step, statuses: &[CallStatus]) {
    if columns.len() <= FEW_NAMES {
        return;
    }
    let calls = statuses.iter().filter(|status| **status == CallStatus::Scored || status.has_error()).count();
    let mut by_use = Vec::new();
    for column in columns {
        if column.name != step.name && step.declared(&column.name).is_none() {
            let uses = column.entries.chunk_by(|left, right| left.slot == right.slot).count();
            by_use.push((uses, column));
        }
    }
    by_use.sort_by_key(|(uses, _)| Reverse(*uses));
    let names = by_use.len();
    for (rank, (uses, column)) in by_use.into_iter().enumerate() {
        column.is_rare = rank >= MAX_COMMON_NAMES || is_rare_name(names, uses, calls);
    }
}
