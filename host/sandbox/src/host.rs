//! The `host` interface: a guest's only way out.

use std::pin::Pin;
use std::sync::Arc;

use scorebox_model::{Failure, code};
use wasmtime::component::Linker;
use wasmtime::{Error, Result};

use crate::guest::Mode;
use crate::state::State;
use crate::wire::{self, Reply};

const INTERFACE: &str = "scorebox:eval/host@1.0.0";
const FUNCTIONS: [(&str, HostFunction); 3] =
    [("chat", HostFunction::Chat), ("fetch", HostFunction::Fetch), ("delegate", HostFunction::Delegate)];

/// What a guest can ask for. `docs/interface.md` gives the requests and replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostFunction {
    /// Call the model.
    Chat,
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
}

/// Defines the interface for guests that run on the caller's stack.
pub(crate) fn link_direct(linker: &mut Linker<State>) -> Result<()> {
    let mut interface = linker.instance(INTERFACE)?;
    for (name, function) in FUNCTIONS {
        interface.func_wrap(name, move |mut store, (request,)| {
            let host = admit(store.data_mut(), name)?;
            Ok(reply(host.and_then(|host| host.call_now(function, request))))
        })?;
    }
    Ok(())
}

/// Defines the interface for guests that run on a stack of their own.
pub(crate) fn link_suspending(linker: &mut Linker<State>) -> Result<()> {
    let mut interface = linker.instance(INTERFACE)?;
    for (name, function) in FUNCTIONS {
        interface.func_wrap_async(name, move |mut store, (request,)| {
            Box::new(async move {
                Ok(reply(match (admit(store.data_mut(), name)?, store.data().mode) {
                    (Ok(host), Mode::Async) => host.call(function, request).await,
                    (Ok(host), Mode::Blocking) => host.call_now(function, request),
                    (Err(denied), _) => Err(denied),
                }))
            })
        })?;
    }
    Ok(())
}

/// Counts a request and finds its host. The outer error stops the guest; the inner one is handed to it.
fn admit(state: &mut State, name: &str) -> Result<Result<Arc<dyn Host>, Failure>> {
    let denied = |reason| Failure::new(code::DENIED, format!("`{name}` {reason}"));
    let Some(calls_left) = &mut state.allowance.host_calls else {
        return Ok(Err(denied("is open only while a row is scored or predicted")));
    };
    *calls_left = calls_left.checked_sub(1).ok_or_else(|| {
        let message = format!("the plugin calls `{name}` too often; raise the limit with `limits = {{ calls = … }}`");
        Error::new(Failure::new(code::BUDGET_EXHAUSTED, message))
    })?;
    Ok(state.host.clone().ok_or_else(|| denied("was not granted; grant it with --allow or `allow`")))
}

fn reply(result: Result<String, Failure>) -> Reply<String> {
    (result.map_err(wire::Failure::from),)
}
