//! One instance of a scorer for many rows, as starting one costs more than most calls do.

use scorebox_data::OwnedArguments;
use scorebox_model::{Arguments, Failure, Isolation, code};
use scorebox_sandbox::PackedRows;
use scorebox_store::{Call, Slot};

use super::interface::{PureInstance, Scored};
use super::runner::{Attempt, Runner};
use crate::monitor::lock;

/// The bounds on bringing a new instance to the state of one that was stopped.
const MAX_HISTORY_BYTES: usize = 64 << 20;
const MAX_REPLAYS: u32 = 20;

/// An instance that is started when it is needed, and replaced when it can no longer be used.
#[derive(Default)]
pub struct ReusedInstance {
    instance: Option<Box<dyn PureInstance>>,
    history: History,
}

/// The calls that an instance for a whole run has survived.
#[derive(Default)]
struct History {
    calls: Vec<(Slot, OwnedArguments)>,
    bytes: usize,
    replays: u32,
    is_lost: bool,
}

impl ReusedInstance {
    /// One for the next chunk. It is fresh, unless any will do.
    pub fn for_chunk(runner: &Runner) -> Self {
        Self { instance: lock(&runner.spare_instances).pop(), ..Self::default() }
    }

    /// Ends its chunk.
    pub fn retire(self, runner: &Runner) {
        if runner.step.isolation == Isolation::Any {
            lock(&runner.spare_instances).extend(self.instance);
        }
    }

    /// Scores `slot` with `runner`, which must be the same each time.
    #[inline]
    pub fn score(&mut self, runner: &Runner, attempt: Attempt, slot: Slot, arguments: &Arguments<'_>) -> Call {
        if runner.step.isolation == Isolation::Run {
            return self.score_in_order(runner, attempt, slot, arguments);
        }
        let is_worn = self.instance.as_ref().is_some_and(|instance| instance.is_worn_by_use());
        let result = match self.call(runner, attempt, slot, arguments) {
            // Earlier rows may have used up the memory, which is not this row's fault.
            Err(failure) if is_worn && failure.is_limit() => self.call(runner, attempt, slot, arguments),
            result => result,
        };
        runner.settle(result)
    }

    /// How many rows [`score_batch`](Self::score_batch) would take now.
    #[inline]
    pub fn batch_rows(&self) -> usize {
        self.instance.as_ref().map_or(1, |instance| instance.batch_rows())
    }

    /// Scores `rows` in one call. Nothing, if they must be scored one by one.
    pub fn score_batch(&mut self, runner: &Runner, rows: &PackedRows) -> Option<Vec<Call>> {
        let results = self.instance.as_mut()?.score_batch(rows);
        self.instance.take_if(|instance| instance.is_spent());
        Some(results?.into_iter().map(|result| runner.settle(result)).collect())
    }

    #[inline]
    fn call(&mut self, runner: &Runner, attempt: Attempt, slot: Slot, arguments: &Arguments<'_>) -> Scored {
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

    /// A row that stops the instance costs only itself: the next gets one that has been shown all the others again.
    fn score_in_order(&mut self, runner: &Runner, attempt: Attempt, slot: Slot, arguments: &Arguments<'_>) -> Call {
        if self.instance.is_none() && self.history.bytes > 0 && !self.replay(runner, attempt) {
            let message = "not called, as an earlier row stopped it and its state is lost; mend that row's error first";
            return Err(Failure::new(code::ABANDONED, message)).into();
        }
        let call = if runner.step.access.calls_out() {
            runner.score_connected(&mut self.instance, arguments, attempt, slot)
        } else {
            runner.settle(self.call(runner, attempt, slot, arguments))
        };
        self.instance.take_if(|instance| instance.is_spent());
        if self.instance.is_some() {
            self.history.note(slot, arguments);
        }
        call
    }

    fn replay(&mut self, runner: &Runner, attempt: Attempt) -> bool {
        let mut history = std::mem::take(&mut self.history);
        history.replays += 1;
        // Calls that go out would be paid for, or acted on, twice.
        history.is_lost |= history.replays > MAX_REPLAYS || runner.step.access.calls_out();
        for (slot, arguments) in &history.calls {
            if history.is_lost {
                break;
            }
            let _ = self.call(runner, attempt, *slot, &arguments.borrow());
            history.is_lost = self.instance.is_none();
        }
        self.history = history;
        !self.history.is_lost
    }
}

impl History {
    fn note(&mut self, slot: Slot, arguments: &Arguments<'_>) {
        self.bytes += arguments.size() + 2 * size_of::<OwnedArguments>();
        if self.bytes > MAX_HISTORY_BYTES {
            self.calls = Vec::new();
            self.is_lost = true;
        } else {
            self.calls.push((slot, arguments.into()));
        }
    }
}
