//! What every HTTP caller of scorebox shares: the client's defaults, the retry loop and the process's one runtime.
//!
//! Policy stays with the caller. It adds its own TLS settings and address checks to [`client_builder`], gives each
//! failed attempt a [`RetryClass`], and says how long to keep trying with a [`RetryPolicy`].

mod client;
mod retry;
mod runtime;

pub use client::{BodyError, client_builder, read_body, root_cause, watch_body};
pub use retry::{AttemptError, Backoff, RetryClass, RetryPolicy, retry_after};
pub use runtime::{STACK_BYTES, block_on_unless, runtime};
