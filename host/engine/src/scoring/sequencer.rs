//! Lets workers finish pieces in any order while they are committed in one.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard};

use anyhow::Result;

use crate::monitor::lock;

/// There is no committing thread: whoever finishes the next piece commits it, and those that were waiting on it.
pub struct Sequencer<T> {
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
    pub fn new() -> Self {
        let state = State { next: 0, finished: BTreeMap::new(), is_committing: false, is_closed: false, error: None };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Waits until at most `ahead` pieces before `number` are uncommitted. False if they never will be.
    pub fn wait(&self, number: usize, ahead: usize) -> bool {
        let is_early = |state: &mut State<T>| !state.is_closed && number > state.next + ahead;
        !self.changed.wait_while(lock(&self.state), is_early).expect("no thread panicked").is_closed
    }

    /// Hands in piece `number`. An error closes the sequence when its turn comes, so the first in order is kept.
    pub fn finish(&self, number: usize, piece: Result<T>, commit: impl Fn(T) -> Result<()>) {
        let mut state = lock(&self.state);
        state.finished.insert(number, piece);
        while let Some(piece) = Self::take_next(&mut state) {
            drop(state);
            let committed = piece.and_then(&commit);
            state = lock(&self.state);
            state.is_committing = false;
            state.next += 1;
            if let Err(error) = committed {
                (state.is_closed, state.error) = (true, Some(error));
            }
            self.changed.notify_all();
        }
    }

    fn take_next(state: &mut MutexGuard<'_, State<T>>) -> Option<Result<T>> {
        if state.is_committing || state.is_closed {
            return None;
        }
        let next = state.next;
        let piece = state.finished.remove(&next)?;
        state.is_committing = true;
        Some(piece)
    }

    /// Commits nothing more, and wakes those who wait.
    pub fn close(&self) {
        lock(&self.state).is_closed = true;
        self.changed.notify_all();
    }

    pub fn into_result(self) -> Result<()> {
        lock(&self.state).error.take().map_or(Ok(()), Err)
    }
}
