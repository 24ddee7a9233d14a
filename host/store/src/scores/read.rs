//! Reading [`Scores`] from the results log.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use scorebox_model::{Failure, Feedback, OnError, Outcome, Spending, Step, Usage};

use super::{CallStatus, Column, ErrorKind, Kind, ScoreEntry, Scores, StepResults, rare};
use crate::log::Frames;
use crate::positioned::Positioned;
use crate::record::{self, Record, RecordKey};
use crate::{Error, RESULTS, Run, Slot, Status, claims};

/// A step's results while the log is being read.
struct Tally {
    results: StepResults,
    versions: Vec<u16>,
    superseded: bool,
    codes: IndexSet<String>,
    /// The code and record offset of each failed slot.
    errors: BTreeMap<u32, (u32, u64)>,
    columns: IndexMap<String, Column>,
}

impl Tally {
    fn new(slots: usize) -> Self {
        Self {
            results: StepResults {
                statuses: vec![CallStatus::Missing; slots],
                errors: Vec::new(),
                usage: Usage::default(),
                cut_off: Default::default(),
                durations_ms: Vec::new(),
                paid: Spending::default(),
            },
            versions: vec![0; slots],
            superseded: false,
            codes: IndexSet::new(),
            errors: BTreeMap::new(),
            columns: IndexMap::new(),
        }
    }

    fn note(&mut self, slot: usize, offset: u64, status: CallStatus, failure: Option<&Failure>, usage: Option<&Usage>) {
        if std::mem::replace(&mut self.results.statuses[slot], status) != CallStatus::Missing {
            self.superseded = true;
            self.versions[slot] = self.versions[slot].wrapping_add(1);
            self.errors.remove(&(slot as u32));
            self.results.cut_off.remove(&slot);
        }
        if let Some(failure) = failure {
            self.errors.insert(slot as u32, (intern(&mut self.codes, &failure.code) as u32, offset));
        }
        if let Some(usage) = usage {
            self.results.usage += *usage;
            self.results.paid += usage.paid();
        }
    }

    fn column(&mut self, name: &str, scorer: usize) -> &mut Column {
        // With one name, which is the rule, `get_index_of` compares and does not hash.
        let position = self.columns.get_index_of(name).unwrap_or_else(|| {
            // The first name is on nearly every row, and growing by doubling would leave as much memory behind.
            let entries = Vec::with_capacity(if self.columns.is_empty() { self.versions.len() } else { 0 });
            self.columns.insert_full(name.to_owned(), Column::new(name, scorer, entries)).0
        });
        &mut self.columns[position]
    }

    fn add(&mut self, slot: usize, scorer: usize, step: &Step, feedback: &Feedback) {
        let version = self.versions[slot];
        let column = self.column(step.feedback_name(&feedback.name), scorer);
        let (kind, number) = match (&feedback.outcome, feedback.outcome.number()) {
            (Outcome::Boolean(_) | Outcome::Label(_), Some(number)) => (Kind::Verdict, number),
            (_, Some(number)) if number.is_finite() => (Kind::Number, number),
            (Outcome::Label(label), _) => (Kind::Label, intern(&mut column.labels, label) as f64),
            (Outcome::Json(_), _) => (Kind::Json, 0.0),
            _ => (Kind::Error, 0.0),
        };
        column.entries.push(ScoreEntry { slot: slot as u32, passed: feedback.passed, kind, version, number });
    }

    /// Puts the columns in an order that does not depend on the order of the records.
    fn take_columns(&mut self, step: &Step, scorer: usize) -> Vec<Column> {
        for declared in &step.plan.feedback {
            self.column(step.feedback_name(&declared.name), scorer);
        }
        for column in self.columns.values_mut() {
            if self.superseded {
                column.entries.retain(|entry| entry.version == self.versions[entry.slot as usize]);
            }
            if !column.entries.is_sorted_by_key(|entry| entry.slot) {
                column.entries.sort_by_key(|entry| entry.slot);
            }
        }
        let declared_at =
            |name: &str| step.plan.feedback.iter().position(|plan| step.feedback_name(&plan.name) == name);
        self.columns.retain(|name, column| !column.entries.is_empty() || declared_at(name).is_some());
        if self.columns.is_empty() {
            self.column(&step.name, scorer);
        }
        let mut columns: Vec<Column> = std::mem::take(&mut self.columns).into_values().collect();
        columns.sort_by_cached_key(|column| {
            let first_use = column.entries.first().map(|entry| entry.slot);
            (declared_at(&column.name).unwrap_or(usize::MAX), first_use, column.name.clone())
        });
        let statuses = &self.results.statuses;
        rare::mark(&mut columns, step, statuses);
        // A failed call is no value of a rare name, but it must fail its row under some name.
        let has_failing_calls = step.on_error == OnError::Fail && statuses.iter().any(|status| status.is_failure());
        if has_failing_calls && columns.iter().all(|column| column.is_rare) {
            columns.insert(0, Column::new(&step.name, scorer, Vec::new()));
        }
        columns
    }

    fn finish(mut self, run: &Run) -> Result<StepResults, Error> {
        let mut kinds: IndexMap<u32, (u64, u32, u64)> = IndexMap::new();
        for (slot, (code, offset)) in self.errors {
            kinds.entry(code).or_insert((0, slot, offset)).0 += 1;
        }
        for (count, slot, offset) in kinds.into_values() {
            let first = match Positioned::open(&run.folder().join(RESULTS))?.record(offset)? {
                Record::Call { call, .. } => call.failure().cloned(),
                Record::Prediction { prediction, .. } => prediction.answer.err(),
            };
            let slot = Slot::at(slot as usize, run.manifest().repeat);
            self.results.errors.extend(first.map(|first| ErrorKind { count, slot, first }));
        }
        Ok(self.results)
    }
}

fn intern(known: &mut IndexSet<String>, text: &str) -> usize {
    known.get_index_of(text).unwrap_or_else(|| known.insert_full(text.to_owned()).0)
}

/// Below this many slots, a second thread costs more than it saves.
const SLOTS_WORTH_A_THREAD: usize = 20_000;

/// Fills `tallies`, those of the steps from `first` on, where the adapter comes after the scorers. Returns where the
/// whole frames end.
fn fill(run: &Run, frames: Frames, first: usize, tallies: &mut [Tally]) -> Result<u64, Error> {
    let manifest = run.manifest();
    let visit = |offset, encoded: &[u8]| {
        let (slot, step) = match postcard::from_bytes(encoded)? {
            RecordKey::Call { scorer, .. } if scorer as usize >= manifest.scorers.len() => return Ok(()),
            RecordKey::Call { slot, scorer } => (slot.position(manifest.repeat), scorer as usize),
            RecordKey::Prediction { slot } => (slot.position(manifest.repeat), manifest.scorers.len()),
        };
        let tally = step.checked_sub(first).and_then(|own| tallies.get_mut(own));
        let Some(tally) = tally.filter(|tally| slot < tally.versions.len()) else { return Ok(()) };
        match postcard::from_bytes(encoded)? {
            Record::Call { call, .. } => {
                tally.note(slot, offset, CallStatus::of(&call), call.failure(), call.usage.as_deref());
                call.feedback().iter().for_each(|feedback| tally.add(slot, step, &manifest.scorers[step], feedback));
            }
            Record::Prediction { prediction, .. } => {
                let failure = prediction.answer.as_ref().err();
                let status = if failure.is_some() { CallStatus::Failed } else { CallStatus::Scored };
                tally.note(slot, offset, status, failure, prediction.usage.as_deref());
                tally.results.durations_ms.extend(prediction.duration_ms());
                if prediction.is_cut_off() {
                    tally.results.cut_off.insert(slot);
                }
            }
        }
        Ok(())
    };
    record::scan(frames, &run.folder().join(RESULTS), visit)
}

impl Scores {
    fn read(run: &Run) -> Result<Self, Error> {
        let manifest = run.manifest();
        // Rows are written before their results, so this order sees every row that a result is about.
        let frames = Frames::open(&run.folder().join(RESULTS), 0)?;
        let (rows, repeat) = (run.chunks()?.rows(), manifest.repeat);
        let slots = manifest.slots(rows)?;
        let mut scorers: Vec<Tally> = manifest.steps_with_results().map(|_| Tally::new(slots)).collect();

        // Decoding is most of the work, so each thread goes through the log for some of the steps.
        let threads =
            if slots < SLOTS_WORTH_A_THREAD { 1 } else { std::thread::available_parallelism().map_or(1, usize::from) };
        let share = scorers.len().div_ceil(threads).max(1);
        let results_bytes = std::thread::scope(|scope| {
            let mut shares = scorers.chunks_mut(share);
            let own = shares.next().unwrap_or_default();
            let start =
                |(tallies, first)| frames.reopen().map(|frames| scope.spawn(move || fill(run, frames, first, tallies)));
            let others = shares.zip((share..).step_by(share)).map(start).collect::<Result<Vec<_>, _>>()?;
            let results_bytes = fill(run, frames, 0, own)?;
            for other in others {
                other.join().expect("reading does not panic")?;
            }
            Ok::<_, Error>(results_bytes)
        })?;
        if manifest.status == Status::Finished {
            let lacks_rows = manifest.dataset.rows.is_some_and(|all| all != rows as u64);
            let lacks_calls = scorers.iter().any(|tally| tally.results.statuses.contains(&CallStatus::Missing));
            let lacks_retries = manifest.results_bytes.is_some_and(|all| results_bytes < all);
            if lacks_rows || lacks_calls || lacks_retries {
                return Err(Error::damaged(run.folder(), "the run finished, but rows or results are missing"));
            }
        }
        let predictions = manifest.predict.as_ref().and_then(|_| scorers.pop());
        let steps = manifest.scorers.iter().enumerate();
        let mut scores = Self {
            rows,
            repeat,
            columns: scorers
                .iter_mut()
                .zip(steps)
                .flat_map(|(tally, (at, step))| tally.take_columns(step, at))
                .collect(),
            scorers: scorers.into_iter().map(|tally| tally.finish(run)).collect::<Result<_, _>>()?,
            predictions: predictions.map(|tally| tally.finish(run)).transpose()?,
        };
        scores.count_errors_as_failures(&manifest.scorers);
        Ok(scores)
    }
}

impl Run {
    /// Its values and call statuses.
    pub fn scores(&self) -> Result<Scores, Error> {
        claims::check_calls(self)?;
        Scores::read(self)
    }
}
