//! What a run needs from at least one row. It is refused as soon as that is certain to be absent: from a header or
//! a small file at once, and otherwise after the last row, so that the size of a dataset changes nothing.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use indexmap::IndexSet;
use scorebox_model::Row;

use crate::Condition;
use crate::columns::{Part, Target};
use crate::condition::value_at;
use crate::view::{Exchange, SESSION_TAG, session_of};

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
    /// Whether it is for slices by conversation, which need no column of their own.
    pub(super) fn is_for_sessions(&self) -> bool {
        matches!(self.purpose, Purpose::Slice) && self.target.key.as_deref() == Some(SESSION_TAG)
    }

    #[inline]
    pub(super) fn observe(&self, row: &Row<'_>) {
        if self.is_met.load(Relaxed) || !self.among.admits(row) {
            return;
        }
        self.applies.store(true, Relaxed);
        let is_argument = matches!(self.purpose, Purpose::Argument { .. });
        let has_session = self.is_for_sessions() && session_of(row).is_some();
        let is_derived = has_session || (is_argument && has_stand_in(row, &self.target));
        if is_derived || fills(row, &self.target) {
            self.is_met.store(true, Relaxed);
        }
    }
}

fn fills(row: &Row<'_>, target: &Target) -> bool {
    match (target.part, &target.key) {
        (Part::Inputs, None) => !row.inputs.is_empty(),
        (Part::Expectations, None) => !row.expectations.is_empty(),
        (Part::Trace, None) => row.trace.is_some(),
        _ => value_at(row, target).is_some(),
    }
}

/// Whether a scorer that asks for `target` can be served from another part of `row`.
fn has_stand_in(row: &Row<'_>, target: &Target) -> bool {
    match (target.part, target.key.as_deref()) {
        (Part::Documents, _) => row.trace.is_some() || Exchange::of(row).is_some_and(|last| last.documents.is_some()),
        (Part::ToolCalls, _) => row.trace.is_some() || row.messages.is_some(),
        (Part::Outputs, None) => Exchange::of(row).is_some_and(|last| last.reply.is_some()),
        (Part::Inputs, None | Some("messages")) => row.inputs.is_empty() && row.messages.is_some(),
        _ => false,
    }
}

/// Adds the places that scorers find filled in `row`, by itself or by a stand-in.
pub(super) fn add_stand_ins(row: &Row<'_>, filled: &mut IndexSet<Target>) {
    if row.trace.is_none() && row.recordings().next().is_none() {
        return;
    }
    for place in ["documents", "tool_calls", "outputs", "inputs.messages"].map(Target::of_place) {
        if !filled.contains(&place) && (fills(row, &place) || has_stand_in(row, &place)) {
            filled.insert(place);
        }
    }
}
