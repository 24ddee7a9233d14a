//! The rules that span rows and scorers, applied as results go into the run folder.

use std::collections::HashMap;

use scorebox_model::{Failure, Step, code};
use scorebox_store::{Call, CallStatus, Prediction, Records, Scores, Slot, Writer};

/// After this many limit errors in a row, a scorer is not called again.
pub const ABANDON_AFTER: usize = 20;
const MAX_NAMES_PER_SCORER: usize = 256;

pub struct Recorder {
    pub writer: Writer,
    records: Records,
    /// The position of the scorer that each feedback name belongs to.
    owners: HashMap<String, usize>,
    name_counts: Vec<usize>,
    /// Each scorer's current run of limit errors.
    pub streaks: Vec<usize>,
}

impl Recorder {
    pub fn new(writer: Writer, scores: &Scores) -> Self {
        let scorers = &writer.run().manifest().scorers;
        let own_names = scorers.iter().enumerate().map(|(position, step)| (step.name.clone(), position));
        let owners =
            scores.columns.iter().map(|column| (column.name.clone(), column.scorer)).chain(own_names).collect();
        let mut name_counts = vec![0; scorers.len()];
        let further_names = scores.columns.iter().filter(|column| column.name != scorers[column.scorer].name);
        further_names.for_each(|column| name_counts[column.scorer] += 1);
        Self { streaks: vec![0; scorers.len()], records: Records::default(), owners, name_counts, writer }
    }

    pub fn has_abandoned(&self, scorer: usize) -> bool {
        self.streaks[scorer] >= ABANDON_AFTER
    }

    /// Queues a call for [`Recorder::flush`].
    #[inline]
    pub fn add_call(&mut self, slot: Slot, scorer: usize, mut call: Call) {
        let mut names = call.feedback().iter().filter_map(|feedback| feedback.name.as_deref());
        if let Err(cause) = names.try_for_each(|name| self.claim(name, scorer)) {
            call.result = Call::from(Err(Failure::new(code::INVALID_SCORER_VALUE, cause))).result;
        }
        if !self.has_abandoned(scorer) {
            self.streaks[scorer] =
                if CallStatus::of(&call) == CallStatus::Limited { self.streaks[scorer] + 1 } else { 0 };
        }
        self.records.push_call(slot, scorer, call);
    }

    pub fn add_prediction(&mut self, slot: Slot, prediction: Prediction) {
        self.records.push_prediction(slot, prediction);
    }

    /// Writes the queued records, all or none.
    pub fn flush(&mut self) -> Result<(), scorebox_store::Error> {
        self.writer.write_results(&mut self.records)
    }

    fn claim(&mut self, name: &str, scorer: usize) -> Result<(), String> {
        let scorers: &[Step] = &self.writer.run().manifest().scorers;
        let above = || name.match_indices('/').find_map(|(slash, _)| self.owners.get(&name[..slash]));
        match self.owners.get(name).or_else(above) {
            Some(&owner) if owner != scorer => Err(format!(
                "its feedback name `{name}` belongs to the scorer `{}`; rename one of them",
                scorers[owner].name
            )),
            _ if self.owners.contains_key(name) => Ok(()),
            _ if self.name_counts[scorer] >= MAX_NAMES_PER_SCORER => Err(format!(
                "it has used more than {MAX_NAMES_PER_SCORER} feedback names; put what varies into the value"
            )),
            _ => {
                self.name_counts[scorer] += 1;
                self.owners.insert(name.to_owned(), scorer);
                Ok(())
            }
        }
    }
}

/// The result of a row that an abandoned scorer never saw.
pub fn abandoned() -> Call {
    let message = format!(
        "not called, as it hit a limit on {ABANDON_AFTER} rows in a row; raise that limit with `scorebox resume --errors`"
    );
    Err(Failure::new(code::ABANDONED, message)).into()
}
