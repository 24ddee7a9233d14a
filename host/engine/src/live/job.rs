//! The calls of pure scorers that one thread makes, in this process or in the worker.

use scorebox_data::OwnedArguments;
use scorebox_model::{Failure, Isolation, code};
use scorebox_sandbox::PackedRows;
use scorebox_store::{Call, CallStatus, Slot};
use serde::{Deserialize, Serialize};

use crate::backend::{Attempt, MAX_BATCH_BYTES, ReusedInstance, Runner};
use crate::execute::{ABANDON_AFTER, LimitStreak, StorageQuota, call_bytes};

/// As in a run's chunk.
const ROWS_PER_INSTANCE: usize = 1024;

/// The calls to make of one scorer.
#[derive(Serialize, Deserialize)]
pub struct Lane {
    pub scorer: usize,
    pub seed: u64,
    pub start_ms: i64,
    /// What the first call's randomness derives from. The others count on.
    pub first_number: u32,
    pub arguments: Vec<OwnedArguments>,
}

impl Lane {
    pub fn attempt(&self) -> Attempt {
        Attempt { seed: self.seed, start_ms: self.start_ms, ..Attempt::default() }
    }

    pub fn slot(&self, place: usize) -> Slot {
        Slot { row: self.first_number.wrapping_add(place as u32), repeat: 0 }
    }

    /// Makes the calls on instances that serve no other lane, unless the step lets any do.
    pub fn score(&self, runner: &Runner, is_wanted: &dyn Fn() -> bool) -> Vec<Call> {
        let mut calls = Calls::new(runner, self);
        while calls.made.len() < self.arguments.len() && is_wanted() {
            let mut instance = ReusedInstance::for_chunk(runner);
            calls.make_until(calls.made.len() + ROWS_PER_INSTANCE, &mut instance, is_wanted);
            instance.retire(runner);
        }
        calls.made
    }

    /// Makes them on the `instance` of a scorer that keeps state.
    pub fn score_on(&self, runner: &Runner, instance: &mut ReusedInstance, is_wanted: &dyn Fn() -> bool) -> Vec<Call> {
        let mut calls = Calls::new(runner, self);
        calls.make_until(self.arguments.len(), instance, is_wanted);
        calls.made
    }
}

/// `call`, or an error if its result does not fit into what is left of `quota`.
pub fn within(quota: &mut StorageQuota, call: Call, argument_bytes: usize) -> Call {
    match quota.take(call_bytes(&call), argument_bytes) {
        Ok(()) => call,
        Err(failure) => Err(failure).into(),
    }
}

struct Calls<'a> {
    runner: &'a Runner,
    lane: &'a Lane,
    made: Vec<Call>,
    streak: LimitStreak,
    quota: StorageQuota,
}

impl<'a> Calls<'a> {
    fn new(runner: &'a Runner, lane: &'a Lane) -> Self {
        let made = Vec::with_capacity(lane.arguments.len());
        Self { runner, lane, made, streak: LimitStreak::default(), quota: StorageQuota::of_scorer(&runner.step) }
    }

    fn make_until(&mut self, end: usize, instance: &mut ReusedInstance, is_wanted: &dyn Fn() -> bool) {
        let Self { runner, lane, .. } = *self;
        let end = end.min(lane.arguments.len());
        let mut may_batch = matches!(runner.step.isolation, Isolation::Chunk | Isolation::Any);
        while self.made.len() < end && is_wanted() {
            let place = self.made.len();
            if self.streak.has_abandoned() {
                let message =
                    format!("not called, as it hit a limit on {ABANDON_AFTER} rows in a row; raise that limit");
                self.made.push(Err(Failure::new(code::ABANDONED, message)).into());
                continue;
            }
            let batch = next_batch(&lane.arguments[place..end], if may_batch { instance.batch_rows() } else { 1 });
            if let [arguments] = batch {
                self.add(instance.score(runner, lane.attempt(), lane.slot(place), &arguments.borrow()));
            } else if let Some(calls) = instance.score_batch(runner, &packed(batch)) {
                for call in calls {
                    self.add(call);
                }
            } else {
                may_batch = false;
            }
        }
    }

    fn add(&mut self, call: Call) {
        let place = self.made.len();
        let call = within(&mut self.quota, call, self.lane.arguments[place].size());
        self.streak.note(place, CallStatus::of(&call));
        self.made.push(call);
    }
}

fn packed(rows: &[OwnedArguments]) -> PackedRows {
    let mut packed = PackedRows::default();
    for row in rows {
        packed.push(&row.borrow());
    }
    packed
}

/// The first of `rows`, and as many more as go into one call.
fn next_batch(rows: &[OwnedArguments], most: usize) -> &[OwnedArguments] {
    let mut count = 1;
    let mut bytes = rows[0].size();
    while count < most.min(rows.len()) && bytes < MAX_BATCH_BYTES {
        bytes += rows[count].size();
        count += 1;
    }
    &rows[..count]
}
