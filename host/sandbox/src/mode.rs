//! Instances that block their thread, and instances for tokio.

use std::pin::pin;

use futures::FutureExt;

/// How an instance waits.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Blocking,
    Async,
}

/// Finishes a call of a blocking instance. Only a real sleep or a file stream makes one wait.
///
/// A child's call runs within its caller's, which the executor of `futures` does not allow.
#[inline]
pub(crate) fn block_on<T>(call: impl Future<Output = T>) -> T {
    let mut call = pin!(call);
    call.as_mut().now_or_never().unwrap_or_else(|| pollster::block_on(call))
}
