//! What passes between the calls and the pure scorers that run beside them.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Condvar, Mutex};

use crate::monitor::lock;

/// Counts the predictions that each chunk still waits for. The default waits for none.
#[derive(Default)]
pub struct Arrivals {
    awaited: Mutex<Vec<usize>>,
    changed: Condvar,
    is_calling: AtomicBool,
    has_failed: AtomicBool,
    scored_slots: AtomicU64,
}

/// Ends the calls however they end, so that no worker waits for a prediction that will not come.
pub struct EndOfCalls<'a>(&'a Arrivals);

impl Arrivals {
    pub fn of(awaited: impl IntoIterator<Item = usize>) -> Self {
        Self { awaited: Mutex::new(awaited.into_iter().collect()), ..Self::default() }
    }

    pub fn begin_calls(&self) {
        self.is_calling.store(true, Relaxed);
    }

    pub fn end_calls_on_drop(&self) -> EndOfCalls<'_> {
        EndOfCalls(self)
    }

    /// Notes that one more prediction of `chunk` is stored.
    pub fn arrive(&self, chunk: usize) {
        let mut awaited = lock(&self.awaited);
        awaited[chunk] -= 1;
        if awaited[chunk] == 0 {
            self.changed.notify_all();
        }
    }

    /// Waits for all predictions of `chunk`. False if the calls ended without them.
    pub fn wait_for(&self, chunk: usize) -> bool {
        let is_waiting = |awaited: &[usize]| awaited.get(chunk).is_some_and(|count| *count > 0);
        let awaited = self
            .changed
            .wait_while(lock(&self.awaited), |awaited| is_waiting(awaited) && self.is_calling.load(Relaxed))
            .expect("no thread panicked");
        !is_waiting(&awaited)
    }

    /// Tells the calls that their results can no longer be scored.
    pub fn fail(&self) {
        self.has_failed.store(true, Relaxed);
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// Counts slots that the pure scorers have done. True if the meter is theirs: the slower calls have it first.
    pub fn count_scored(&self, slots: usize) -> bool {
        self.scored_slots.fetch_add(slots as u64, Relaxed);
        !self.is_calling.load(Relaxed)
    }

    pub fn scored_slots(&self) -> u64 {
        self.scored_slots.load(Relaxed)
    }
}

impl Drop for EndOfCalls<'_> {
    fn drop(&mut self) {
        // Under the lock, so that a worker cannot miss it between its look and its wait.
        let _awaited = self.0.awaited.lock();
        self.0.is_calling.store(false, Relaxed);
        self.0.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunk_is_released_by_its_last_prediction_or_by_the_end_of_the_calls() {
        let arrivals = Arrivals::of([2, 1, 0]);
        arrivals.begin_calls();
        std::thread::scope(|scope| {
            let end = arrivals.end_calls_on_drop();
            let whole = scope.spawn(|| arrivals.wait_for(0));
            let never = scope.spawn(|| arrivals.wait_for(1));
            assert!(arrivals.wait_for(2));
            arrivals.arrive(0);
            arrivals.arrive(0);
            assert!(whole.join().unwrap());
            drop(end);
            assert!(!never.join().unwrap());
        });
    }
}
