//! Links a guest's calls of the `host` interface to its `Host`.

use std::sync::Arc;

use scorebox_model::{Failure, code};
use wasmtime::component::Linker;
use wasmtime::{Error, Result, StoreContextMut};

use crate::host::{Host, HostFunction};
use crate::mode::Mode;
use crate::state::State;
use crate::wire::{self, Reply};

const INTERFACE: &str = "scorebox:eval/host@1.1.0";

const FUNCTIONS: [(&str, HostFunction); 4] = [
    ("chat", HostFunction::Chat),
    ("embed", HostFunction::Embed),
    ("fetch", HostFunction::Fetch),
    ("delegate", HostFunction::Delegate),
];

/// Defines the interface for guests that run on the caller's stack.
pub(crate) fn link_direct(linker: &mut Linker<State>) -> Result<()> {
    let mut interface = linker.instance(INTERFACE)?;
    interface.func_wrap("run-code", run_code)?;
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
    link_surroundings(linker)?;
    let mut interface = linker.instance(INTERFACE)?;
    interface.func_wrap("run-code", run_code)?;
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

fn run_code(mut store: StoreContextMut<'_, State>, (request,): (String,)) -> Result<Reply<String>> {
    let state = store.data_mut();
    if state.code_runner.is_none() {
        let host = admit(state, "run-code")?;
        state.code_runner = host.ok().and_then(|host| host.code_runner(state.budget.fuel));
    }
    let Some(runner) = &mut state.code_runner else {
        return Ok(reply(Err(Failure::new(
            code::DENIED,
            "`run-code` is open only to a plugin, while a row is scored or predicted",
        ))));
    };
    let time_left = state.clock.time_left()?;
    let pauses_clock = runner.has_time();
    let answer = match state.mode {
        Mode::Blocking => runner.answer(&request),
        Mode::Async => tokio::task::block_in_place(|| runner.answer(&request)),
    };
    if pauses_clock {
        state.clock.set_time_left(time_left);
    }
    Ok(reply(answer))
}

fn link_surroundings(linker: &mut Linker<State>) -> Result<()> {
    let mut interface = linker.instance("scorebox:interpreter/surroundings@1.0.0")?;
    interface.func_wrap("variables", |store, ()| {
        Ok((store.data().surroundings.as_ref().map(|surroundings| surroundings.variables()).unwrap_or_default(),))
    })?;
    interface.func_wrap("report-missing", |store, (lookup,): (String,)| match &store.data().surroundings {
        Some(surroundings) => surroundings.check_missing(&lookup).map_err(Error::new),
        None => Ok(()),
    })
}

/// Counts a request and finds its host. The outer error stops the guest; the inner one is handed to it.
fn admit(state: &mut State, name: &str) -> Result<Result<Arc<dyn Host>, Failure>> {
    let denied = |reason| Failure::new(code::DENIED, format!("`{name}` {reason}"));
    let Some(calls_left) = &mut state.budget.host_calls else {
        return Ok(Err(denied("is open only while a row is scored or predicted")));
    };
    *calls_left = calls_left.checked_sub(1).ok_or_else(|| {
        let message = format!("the plugin calls `{name}` too often; raise the limit with `limits = {{ calls = … }}`");
        Error::new(Failure::new(code::BUDGET_EXHAUSTED, message))
    })?;
    Ok(state.host.clone().ok_or_else(|| denied("was not granted; grant it with `allow`")))
}

fn reply(result: Result<String, Failure>) -> Reply<String> {
    (result.map_err(wire::Failure::from),)
}
