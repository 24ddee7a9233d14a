use std::ops::Range;

use scorebox_store::{CallStatus, Scores, Slot};

/// Which calls a run still needs, going by what its folder held when the work began.
pub struct Todo {
    repeat: u32,
    retry_errors: bool,
    scorers: Vec<Vec<CallStatus>>,
    predictions: Vec<CallStatus>,
}

impl Todo {
    pub fn new(scores: Scores, retry_errors: bool) -> Self {
        Self {
            repeat: scores.repeat,
            retry_errors,
            scorers: scores.scorers.into_iter().map(|results| results.statuses).collect(),
            predictions: scores.predictions.map(|results| results.statuses).unwrap_or_default(),
        }
    }

    #[inline]
    fn status(&self, statuses: &[CallStatus], slot: Slot) -> CallStatus {
        statuses.get(slot.position(self.repeat)).copied().unwrap_or(CallStatus::Missing)
    }

    #[inline]
    pub fn call_status(&self, scorer: usize, slot: Slot) -> CallStatus {
        self.status(&self.scorers[scorer], slot)
    }

    pub fn prediction_status(&self, slot: Slot) -> CallStatus {
        self.status(&self.predictions, slot)
    }

    #[inline]
    pub fn wants_call(&self, scorer: usize, slot: Slot) -> bool {
        match self.call_status(scorer, slot) {
            // A retry of the prediction succeeded just before a kill.
            CallStatus::Unpredicted if self.prediction_status(slot) == CallStatus::Scored => true,
            status => self.wants(status),
        }
    }

    pub fn wants_prediction(&self, slot: Slot) -> bool {
        self.wants(self.prediction_status(slot))
    }

    /// An app may have lost a conversation, or moved on in it. So one that lacks a turn is played, and scored, again.
    pub fn start_over_if_unfinished(&mut self, turns: &[u32]) {
        for repeat in 0..self.repeat {
            let slots = turns.iter().map(|&row| Slot { row, repeat });
            if !slots.clone().any(|slot| self.wants_prediction(slot)) {
                continue;
            }
            for position in slots.map(|slot| slot.position(self.repeat)) {
                // Where errors are retried, this one keeps cached replies from being used again.
                self.predictions[position] =
                    if self.retry_errors { CallStatus::Unpredicted } else { CallStatus::Missing };
                self.scorers.iter_mut().for_each(|statuses| statuses[position] = CallStatus::Missing);
            }
        }
    }

    /// How many predictions `rows` lack, over all repeats.
    pub fn wanted_predictions(&self, rows: Range<usize>) -> usize {
        let repeats = self.repeat as usize;
        (rows.start * repeats..rows.end * repeats)
            .filter(|at| self.wants_prediction(Slot::at(*at, self.repeat)))
            .count()
    }

    /// Whether the app has answered any row.
    pub fn has_predicted(&self) -> bool {
        self.predictions.contains(&CallStatus::Scored)
    }

    #[inline]
    fn wants(&self, status: CallStatus) -> bool {
        status == CallStatus::Missing || (self.retry_errors && status.has_error())
    }
}
