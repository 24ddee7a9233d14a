use std::sync::{Mutex, MutexGuard, PoisonError};

/// Nothing here panics while it holds a lock, and the guards that lock in `drop` must not.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
