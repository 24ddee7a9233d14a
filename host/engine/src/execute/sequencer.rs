//! Lets workers finish pieces in any order while they are committed in one.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};

/// Work that comes in pieces, which may be made side by side but must be committed in order.
pub trait Pieces: Sync {
    type Input;
    type Output: Send;

    /// Makes a piece. Nothing, if the run was stopped meanwhile.
    fn make(&self, input: Self::Input, turn: &Turn<'_, Self::Output>) -> Result<Option<Self::Output>>;

    fn commit(&self, piece: Self::Output) -> Result<()>;
}

/// A piece's place in the order.
pub struct Turn<'a, T> {
    sequencer: &'a Sequencer<T>,
    number: usize,
}

impl<T> Turn<'_, T> {
    /// Waits until all earlier pieces are committed, after which parts of this one may be. False if they never will be.
    pub fn wait(&self) -> bool {
        self.sequencer.wait(self.number, 0)
    }
}

/// Makes and commits a piece for each of `inputs` on `jobs` threads. Of several errors, the first in order is given.
pub fn run<P: Pieces>(pieces: &P, inputs: impl Iterator<Item = Result<P::Input>> + Send, jobs: usize) -> Result<()> {
    let sequencer = Sequencer::new();
    let inputs = Mutex::new(inputs.fuse().enumerate());
    let work = || {
        // A poisoned lock means that another worker panicked, which it reports.
        while let Some((number, input)) = inputs.lock().ok().and_then(|mut inputs| inputs.next()) {
            let turn = Turn { sequencer: &sequencer, number };
            match input.and_then(|input| pieces.make(input, &turn)).transpose() {
                Some(piece) => sequencer.finish(number, piece, |piece| pieces.commit(piece)),
                None => return sequencer.close(None),
            }
            if !sequencer.wait(number, 2 * jobs) {
                return;
            }
        }
    };
    let workers = rayon::ThreadPoolBuilder::new().num_threads(jobs).stack_size(scorebox_http::STACK_BYTES).build()?;
    workers.broadcast(|_| {
        // Otherwise the others would wait for this worker's piece for ever.
        if catch_unwind(AssertUnwindSafe(work)).is_err() {
            sequencer.close(Some(anyhow!("a worker crashed, which is a fault in scorebox; please report it")));
        }
    });
    sequencer.lock().error.take().map_or(Ok(()), Err)
}

/// There is no committing thread: whoever finishes the next piece commits it, and those that were waiting on it.
struct Sequencer<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
}

struct State<T> {
    next: usize,
    finished: BTreeMap<usize, Result<T>>,
    is_committing: bool,
    is_closed: bool,
    error: Option<anyhow::Error>,
}

impl<T> Sequencer<T> {
    fn new() -> Self {
        let state = State { next: 0, finished: BTreeMap::new(), is_committing: false, is_closed: false, error: None };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until at most `ahead` pieces before `number` are uncommitted. False if they never will be.
    fn wait(&self, number: usize, ahead: usize) -> bool {
        let is_early = |state: &mut State<T>| !state.is_closed && number > state.next + ahead;
        !self.changed.wait_while(self.lock(), is_early).unwrap_or_else(PoisonError::into_inner).is_closed
    }

    /// Hands in piece `number`. An error closes the sequence when its turn comes.
    fn finish(&self, number: usize, piece: Result<T>, commit: impl Fn(T) -> Result<()>) {
        let mut state = self.lock();
        state.finished.insert(number, piece);
        while let Some(piece) = state.take_next() {
            drop(state);
            if let Err(error) = piece.and_then(&commit) {
                return self.close(Some(error));
            }
            state = self.lock();
            state.is_committing = false;
            state.next += 1;
            self.changed.notify_all();
        }
    }

    /// Commits nothing more, and wakes those who wait.
    fn close(&self, error: Option<anyhow::Error>) {
        let mut state = self.lock();
        state.is_closed = true;
        state.error = state.error.take().or(error);
        self.changed.notify_all();
    }
}

impl<T> State<T> {
    fn take_next(&mut self) -> Option<Result<T>> {
        if self.is_committing || self.is_closed {
            return None;
        }
        let piece = self.finished.remove(&self.next)?;
        self.is_committing = true;
        Some(piece)
    }
}

#[cfg(test)]
mod tests {
    use anyhow::ensure;

    use super::*;

    #[derive(Default)]
    struct Numbers {
        committed: Mutex<Vec<u64>>,
        fails_from: Option<u64>,
        panics_making: Option<u64>,
        panics_committing: Option<u64>,
    }

    impl Pieces for Numbers {
        type Input = u64;
        type Output = u64;

        fn make(&self, number: u64, _: &Turn<'_, u64>) -> Result<Option<u64>> {
            std::thread::sleep(std::time::Duration::from_micros(fastrand::Rng::with_seed(number).u64(..300)));
            assert_ne!(Some(number), self.panics_making);
            ensure!(self.fails_from.is_none_or(|first| number < first), "piece {number}");
            Ok(Some(number))
        }

        fn commit(&self, number: u64) -> Result<()> {
            assert_ne!(Some(number), self.panics_committing);
            self.committed.lock().unwrap().push(number);
            Ok(())
        }
    }

    fn run_100(numbers: Numbers) -> (Vec<u64>, Option<String>) {
        let error = run(&numbers, (0..100).map(Ok), 4).err();
        (numbers.committed.into_inner().unwrap(), error.map(|error| error.to_string()))
    }

    #[test]
    fn pieces_are_committed_in_order_up_to_the_first_error() {
        assert_eq!(run_100(Numbers::default()), ((0..100).collect(), None));
        let failing = Numbers { fails_from: Some(40), ..Numbers::default() };
        assert_eq!(run_100(failing), ((0..40).collect(), Some("piece 40".into())));
    }

    #[test]
    fn a_panic_in_a_worker_ends_the_work_with_an_error() {
        let making = Numbers { panics_making: Some(7), ..Numbers::default() };
        let committing = Numbers { panics_committing: Some(7), ..Numbers::default() };
        for (committed, error) in [making, committing].map(run_100) {
            assert!(committed.len() <= 7 && error.unwrap().contains("crashed"));
        }
    }
}
