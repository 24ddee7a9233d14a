//! What one plugin may store. The limit on a single result would let it fill a disk in minutes.

use scorebox_model::text::grouped;
use scorebox_model::{EncodedExtra, Failure, Feedback, Limits, Outcome, Step, code};
use scorebox_store::{Call, Prediction};

/// Each call may store this part of `limits.output`, and twice what it was given, which it may well quote.
const SHARES_PER_OUTPUT: u64 = 128;
/// A prediction holds its outputs twice, and every exchange with a model.
const SHARES_PER_PREDICTION: u64 = 8;
/// What calls store beyond their share comes out of this many times `limits.output`, until that is used up.
const OUTPUTS_IN_RESERVE: u64 = 8;

/// Each feedback name becomes metrics, which the manifest holds and every reader keeps in memory.
const MAX_NAMES: usize = 100_000;
const MAX_NAME_BYTES_IN_ALL: usize = 8 << 20;

/// The feedback names that the scorers of one plugin have used, beside their own.
#[derive(Clone, Default)]
pub struct NameQuota {
    names: usize,
    bytes: usize,
}

impl NameQuota {
    /// Takes room for a new `name`.
    pub fn take(&mut self, name: &str) -> Result<(), String> {
        if self.names >= MAX_NAMES || self.bytes + name.len() > MAX_NAME_BYTES_IN_ALL {
            return Err(format!(
                "it has used up the run's {} feedback names, or their {} MiB; put what varies into the rationale",
                grouped(MAX_NAMES as u64),
                MAX_NAME_BYTES_IN_ALL >> 20
            ));
        }
        self.count(name);
        Ok(())
    }

    /// Counts a `name` that is already stored.
    pub fn count(&mut self, name: &str) {
        self.names += 1;
        self.bytes += name.len();
    }
}

/// The room that is left to one step.
pub struct StorageQuota {
    share: u64,
    reserve: u64,
}

impl StorageQuota {
    pub fn of_scorer(step: &Step) -> Self {
        Self::new(step, 1)
    }

    /// The replies of the user's app are the user's data, whatever their size.
    pub fn of_adapter(step: &Step) -> Self {
        let is_builtin = crate::backend::builtin_entries().any(|(name, _)| name == step.source);
        if is_builtin { Self::UNLIMITED } else { Self::new(step, SHARES_PER_PREDICTION) }
    }

    const UNLIMITED: Self = Self { share: u64::MAX, reserve: 0 };

    fn new(step: &Step, shares: u64) -> Self {
        if !step.runtime.is_contained() {
            return Self::UNLIMITED;
        }
        let output = step.limits.output_bytes.max(Limits::default().output_bytes);
        Self { share: output / SHARES_PER_OUTPUT * shares, reserve: output.saturating_mul(OUTPUTS_IN_RESERVE) }
    }

    /// Takes room for a result of `bytes`, from a call that was given `argument_bytes`.
    #[inline]
    pub fn take(&mut self, bytes: usize, argument_bytes: usize) -> Result<(), Failure> {
        let share = self.share.saturating_add(2 * argument_bytes as u64);
        let excess = (bytes as u64).saturating_sub(share);
        self.reserve = self.reserve.checked_sub(excess).ok_or_else(|| used_up(bytes, share))?;
        Ok(())
    }
}

#[cold]
fn used_up(bytes: usize, share: u64) -> Failure {
    let message = format!(
        "its result has {} KiB, and it has used up the run's room for results over {} KiB; shorten them, or raise \
         `limits.output`",
        bytes >> 10,
        share >> 10
    );
    Failure::new(code::OUTPUT_LIMIT, message)
}

/// Roughly the memory, and at least the disk space, that `call` takes.
#[inline]
pub fn call_bytes(call: &Call) -> usize {
    let feedback = call.feedback();
    if feedback.is_empty() {
        call.failure().map_or(0, failure_bytes)
    } else {
        feedback.iter().map(feedback_bytes).sum()
    }
}

pub fn prediction_bytes(prediction: &Prediction) -> usize {
    prediction.trace.len() + prediction.answer.as_ref().map_or_else(failure_bytes, String::len)
}

#[inline]
fn feedback_bytes(feedback: &Feedback) -> usize {
    let value = match &feedback.outcome {
        Outcome::Label(text) | Outcome::Json(text) => text.len(),
        Outcome::Failed(failure) => failure_bytes(failure),
        _ => 0,
    };
    let texts =
        [feedback.name.as_deref(), feedback.rationale.as_deref(), feedback.extra.as_ref().map(EncodedExtra::json)];
    size_of::<Outcome>() + value + texts.into_iter().flatten().map(str::len).sum::<usize>()
}

fn failure_bytes(failure: &Failure) -> usize {
    failure.code.len() + failure.message.len() + failure.details.as_ref().map_or(0, String::len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_results_run_out_and_ordinary_ones_never_do() {
        let mut quota = StorageQuota::of_scorer(&Step::default());
        let large = (0..400).filter(|_| quota.take(4_000_000, 100).is_ok()).count();
        assert_eq!(large, 8);
        assert!((0..100_000).all(|_| quota.take(32 << 10, 0).is_ok() && quota.take(2_000_000, 1_000_000).is_ok()));
    }
}
