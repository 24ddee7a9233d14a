//! What a run needs from at least one row. It is refused as soon as that is certain to be absent: from a header or
//! a small file at once, and otherwise after the last row, so that the size of a dataset changes nothing.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use scorebox_model::Row;

use crate::Condition;
use crate::columns::{Part, Target};
use crate::condition::value_at;

/// A place that some row must fill.
pub struct Demand {
    pub(super) target: Target,
    pub(super) purpose: Purpose,
    /// The rows that count. If there is none, nothing is demanded.
    pub(super) among: Condition,
    pub(super) applies: AtomicBool,
    pub(super) is_met: AtomicBool,
}

pub(super) enum Purpose {
    Argument { step: String },
    Condition { step: String },
    Slice,
}

impl Demand {
    #[inline]
    pub(super) fn observe(&self, row: &Row<'_>) {
        if self.is_met.load(Relaxed) || !self.among.admits(row) {
            return;
        }
        self.applies.store(true, Relaxed);
        if fills(row, &self.target) {
            self.is_met.store(true, Relaxed);
        }
    }
}

fn fills(row: &Row<'_>, target: &Target) -> bool {
    match (target.part, &target.key) {
        (Part::Inputs, None) => !row.inputs.is_empty(),
        (Part::Expectations, None) => !row.expectations.is_empty(),
        _ => value_at(row, target).is_some(),
    }
}
