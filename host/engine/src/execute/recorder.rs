//! The rules that span rows and scorers, applied as results go into the run folder.

use scorebox_model::{Failure, Step, code};
use scorebox_store::{Call, CallResult, CallStatus, Prediction, Records, Scores, Slot, Writer};

use super::owners::NameOwners;
use super::quota::{NameQuota, StorageQuota, call_bytes, prediction_bytes};
use super::streak::LimitStreak;
use crate::trust::{SealedAnswers, redact_call};

/// What one call is about: a row, or a conversation.
#[derive(Clone, Copy)]
pub struct Subject {
    /// Where its result is stored.
    pub slot: Slot,
    /// Its place among the rows, or among the conversations.
    pub place: usize,
}

impl Subject {
    #[inline]
    pub fn row(row: usize, repeat: u32) -> Self {
        Self { slot: Slot { row: row as u32, repeat }, place: row }
    }
}

/// What a stage has for one scorer and one subject.
pub enum Handed {
    /// The folder has the result already.
    Stored(CallStatus),
    /// The scorer was not called: it does not apply, or what it needs is missing.
    Uncalled(Call),
    Called {
        call: Call,
        argument_bytes: usize,
    },
}

impl Handed {
    #[inline]
    pub fn status(&self) -> CallStatus {
        match self {
            Self::Stored(status) => *status,
            Self::Uncalled(call) | Self::Called { call, .. } => CallStatus::of(call),
        }
    }
}

pub struct Recorder {
    pub writer: Writer,
    records: Records,
    owners: NameOwners,
    scorers: Vec<ScorerAccount>,
    /// By [`ScorerAccount::plugin`].
    name_quotas: Vec<NameQuota>,
    adapter_quota: Option<StorageQuota>,
    answers: SealedAnswers,
}

struct ScorerAccount {
    /// The position of the first scorer of its plugin, which would otherwise get more names by having more scorers.
    plugin: usize,
    quota: StorageQuota,
    /// One for each repeat, as a single row that is repeated makes no streak.
    streaks: Vec<LimitStreak>,
}

impl Recorder {
    pub fn new(writer: Writer, scores: &Scores, answers: SealedAnswers) -> Self {
        let manifest = writer.run().manifest();
        let account = |(position, step): (usize, &Step)| ScorerAccount {
            plugin: manifest.scorers.iter().position(|other| share_a_plugin(step, other)).unwrap_or(position),
            quota: StorageQuota::of_scorer(step),
            streaks: vec![LimitStreak::default(); manifest.repeat as usize],
        };
        let scorers: Vec<ScorerAccount> = manifest.scorers.iter().enumerate().map(account).collect();
        let mut name_quotas = vec![NameQuota::default(); scorers.len()];
        let mut owners = NameOwners::default();
        for column in &scores.columns {
            owners.insert(&column.name, column.scorer);
            if column.name != manifest.scorers[column.scorer].name {
                name_quotas[scorers[column.scorer].plugin].count(&column.name);
            }
        }
        for (position, step) in manifest.scorers.iter().enumerate() {
            owners.insert(&step.name, position);
        }
        let adapter_quota = manifest.predict.as_ref().map(StorageQuota::of_adapter);
        Self { writer, records: Records::default(), owners, scorers, name_quotas, adapter_quota, answers }
    }

    /// Whether `scorer` is not to be called on any subject that has yet to be added.
    #[inline]
    pub fn has_abandoned(&self, scorer: usize, repeat: u32) -> bool {
        self.scorers[scorer].streaks[repeat as usize].has_abandoned()
    }

    /// Queues a result for [`Recorder::flush`]. A stage hands in every subject once, stored ones too.
    #[inline]
    pub fn add(&mut self, subject: Subject, scorer: usize, mut handed: Handed) {
        if let Handed::Uncalled(call) | Handed::Called { call, .. } = &mut handed {
            redact_call(call);
        }
        if let Handed::Called { call, argument_bytes } = &mut handed
            && let Err(failure) = self.admit(scorer, call, *argument_bytes)
        {
            call.result = CallResult::Failed(Box::new(failure));
        }
        self.scorers[scorer].streaks[subject.slot.repeat as usize].note(subject.place, handed.status());
        if let Handed::Uncalled(call) | Handed::Called { call, .. } = handed {
            self.records.push_call(subject.slot, scorer, call);
        }
    }

    /// Queues a result that is about no subject, such as that of a conversation's later turn.
    #[inline]
    pub fn add_call(&mut self, slot: Slot, scorer: usize, mut call: Call) {
        redact_call(&mut call);
        self.records.push_call(slot, scorer, call);
    }

    /// Queues a prediction, and returns it as every scorer must see it: as it is stored, with its answer restored.
    pub fn add_prediction(&mut self, slot: Slot, mut prediction: Prediction, argument_bytes: usize) -> Prediction {
        if let Some(quota) = &mut self.adapter_quota
            && let Err(failure) = quota.take(prediction_bytes(&prediction), argument_bytes)
        {
            prediction = Prediction { answer: Err(failure), trace: String::new(), usage: prediction.usage };
        }
        self.answers.redact(&mut prediction);
        self.records.push_prediction(slot, prediction.clone());
        self.answers.restored(prediction)
    }

    /// Writes the queued records, all or none.
    pub fn flush(&mut self) -> Result<(), scorebox_store::Error> {
        self.writer.write_results(&mut self.records)
    }

    #[inline]
    fn admit(&mut self, scorer: usize, call: &Call, argument_bytes: usize) -> Result<(), Failure> {
        self.scorers[scorer].quota.take(call_bytes(call), argument_bytes)?;
        for name in call.feedback().iter().filter_map(|feedback| feedback.name.as_deref()) {
            self.claim(name, scorer).map_err(|cause| Failure::new(code::INVALID_SCORER_VALUE, cause))?;
        }
        Ok(())
    }

    fn claim(&mut self, name: &str, scorer: usize) -> Result<(), String> {
        if self.owners.is_free(name, scorer, &self.writer.run().manifest().scorers)? {
            self.name_quotas[self.scorers[scorer].plugin].take(name)?;
            self.owners.insert(name, scorer);
        }
        Ok(())
    }
}

fn share_a_plugin(step: &Step, other: &Step) -> bool {
    step.digest.is_some() && step.digest == other.digest
}
