//! What `verify` found, and how it compares calls.

use anyhow::Result;
use scorebox_store::{Call, CallResult, Run, Slot};
use serde::Serialize;

const LISTED_DIFFERENCES: usize = 20;

/// What `verify` found.
#[derive(Debug, Default, Serialize)]
pub struct Verification {
    /// The scorers that were run again.
    pub verified: Vec<String>,
    /// The scorers whose results depend on something outside the run.
    pub not_verifiable: Vec<String>,
    /// The calls that were compared.
    pub calls: u64,
    /// How many calls and records came out differently.
    pub different: u64,
    /// How many of those are records: metrics, tags and settings.
    pub different_records: u64,
    /// The first of them all.
    pub differences: Vec<Difference>,
}

/// One call or record that came out differently.
#[derive(Debug, Serialize)]
pub struct Difference {
    /// The call's row.
    pub row: Option<u32>,
    /// The call's scorer.
    pub scorer: Option<String>,
    /// The record, where it is no call.
    pub record: Option<String>,
    /// What the run holds.
    pub stored: String,
    /// What it gave now.
    pub now: String,
}

impl Verification {
    pub(super) fn compare_calls(&mut self, stored: &Run, again: &Run, repeatable: &[bool]) -> Result<()> {
        let mut pure = Vec::new();
        for (position, step) in stored.manifest().scorers.iter().enumerate() {
            if repeatable[position] {
                self.verified.push(step.name.clone());
                pure.push((position, &step.name));
            } else {
                self.not_verifiable.push(step.name.clone());
            }
        }
        let stored_index = stored.index()?;
        let new_index = again.index()?;
        let mut stored = stored_index.reader()?;
        let mut new = new_index.reader()?;
        for slot in stored_index.slots() {
            for &(position, name) in &pure {
                self.compare_call(slot, name, stored.call(slot, position)?, new.call(slot, position)?);
            }
        }
        Ok(())
    }

    fn compare_call(&mut self, slot: Slot, scorer: &str, stored: Option<Call>, now: Option<Call>) {
        let stored = describe(stored);
        let now = describe(now);
        self.calls += 1;
        if stored != now {
            self.add(Difference { row: Some(slot.row), scorer: Some(scorer.to_owned()), record: None, stored, now });
        }
    }

    pub(super) fn add(&mut self, difference: Difference) {
        self.different += 1;
        if self.differences.len() < LISTED_DIFFERENCES {
            self.differences.push(difference);
        }
    }
}

/// Everything in a call that must repeat. The wording of an error need not.
fn describe(call: Option<Call>) -> String {
    let feedback = match call.map(|call| call.result) {
        Some(CallResult::Feedback(feedback)) if !feedback.is_empty() => feedback,
        Some(CallResult::Failed(failure)) => return failure.code,
        Some(_) => return "skipped".into(),
        None => return "nothing".into(),
    };
    let describe_one = |one: &scorebox_model::Feedback| {
        let value = one
            .outcome
            .to_json()
            .map(|value| value.get().to_owned())
            .or(one.outcome.failure().map(|failure| failure.code.clone()));
        let verdict =
            one.passed.filter(|passed| one.outcome.verdict() != Some(*passed)).map(|passed| format!("passed={passed}"));
        let extra = one.extra.as_ref().map(|extra| extra.json().to_owned());
        [one.name.clone(), value, verdict, one.rationale.clone(), extra]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" ")
    };
    feedback.iter().map(describe_one).collect::<Vec<_>>().join("; ")
}
