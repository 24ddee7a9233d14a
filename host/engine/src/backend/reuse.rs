//! One instance of a pure scorer for many rows, as starting one costs more than most calls do.

use scorebox_model::{Arguments, Failure, Feedback, Isolation};
use scorebox_store::{Call, Slot};

use super::interface::PureInstance;
use super::runner::{Attempt, Runner};

/// An instance that is started when it is needed, and replaced when it can no longer be used.
#[derive(Default)]
pub struct ReusedInstance {
    instance: Option<Box<dyn PureInstance>>,
}

impl ReusedInstance {
    /// Scores `slot` with `runner`, which must be the same each time.
    #[inline]
    pub fn score(&mut self, runner: &Runner, attempt: Attempt, slot: Slot, arguments: &Arguments<'_>) -> Call {
        let is_used = self.instance.is_some();
        let result = match self.call(runner, attempt, slot, arguments) {
            // Earlier rows may have used up the memory, which is not this row's fault.
            Err(failure) if is_used && failure.is_limit() => self.call(runner, attempt, slot, arguments),
            result => result,
        };
        runner.settle(result)
    }

    #[inline]
    fn call(
        &mut self,
        runner: &Runner,
        attempt: Attempt,
        slot: Slot,
        arguments: &Arguments<'_>,
    ) -> Result<Vec<Feedback>, Failure> {
        let instance = match &mut self.instance {
            Some(instance) => instance,
            empty => empty.insert(runner.open(attempt, slot)?),
        };
        // Another seed than the instance started from, whose numbers its set-up may have drawn.
        let result = instance.score(runner.seed(attempt, slot).rotate_left(32), arguments);
        if instance.is_spent() || runner.step.isolation == Isolation::Row {
            self.instance = None;
        }
        result
    }
}
