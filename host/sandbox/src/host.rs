//! The `host` interface: a guest's only way out.

use std::pin::Pin;

use scorebox_model::Failure;
use wasmtime::Result;

/// What a guest can ask for. `docs/reference/interface.md` gives the requests and replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostFunction {
    /// Call the model.
    Chat,
    /// Get vectors from the model.
    Embed,
    /// Send an HTTP request.
    Fetch,
    /// Run a built-in scorer.
    Delegate,
}

/// Answers a guest's requests. It enforces grants and budgets, and a request is untrusted text.
pub trait Host: Send + Sync {
    /// Answers an [`AsyncInstance`](crate::AsyncInstance). The guest's timeout stands still while this waits.
    fn call<'a>(
        &'a self,
        function: HostFunction,
        request: String,
    ) -> Pin<Box<dyn Future<Output = Result<String, Failure>> + Send + 'a>>;

    /// Answers an [`Instance`](crate::Instance). This is work on the guest's thread, and counts against its timeout.
    fn call_now(&self, function: HostFunction, request: String) -> Result<String, Failure>;

    /// What answers the `run-code` requests of a call that may use this much `fuel`, and is dropped when that ends.
    fn code_runner(&self, _fuel: u64) -> Option<Box<dyn CodeRunner>> {
        None
    }
}

/// Runs code for one call of a guest, on the guest's thread.
pub trait CodeRunner: Send {
    /// `docs/reference/interface.md` gives the request and the reply.
    fn answer(&mut self, request: &str) -> Result<String, Failure>;

    /// Whether it has time of its own left. While it has, the guest's timeout stands still.
    fn has_time(&self) -> bool;
}
