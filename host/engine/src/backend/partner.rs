use std::any::Any;
use std::sync::{Arc, Mutex};

use crate::monitor::lock;

/// The instance or process that has answered a conversation so far. It may remember it, so it gets the next turn too.
#[derive(Clone, Default)]
pub struct Partner(Arc<Mutex<Option<Box<dyn Any + Send>>>>);

impl Partner {
    /// What the backend kept after the last turn.
    pub(super) fn take<T: Any>(&self) -> Option<T> {
        lock(&self.0).take()?.downcast().ok().map(|kept| *kept)
    }

    pub(super) fn keep<T: Any + Send>(&self, kept: T) {
        *lock(&self.0) = Some(Box::new(kept));
    }
}
