//! The store that holds an instance.

use std::sync::Arc;

use scorebox_model::Failure;
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, Store, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::budget::CallBudget;
use crate::clock::Clock;
use crate::console::Console;
use crate::limiter::Limiter;
use crate::mode::Mode;
use crate::options::Options;
use crate::random::SharedSeed;
use crate::{CodeRunner, Host, Surroundings, wasi_context};

const MAX_GUEST_HANDLES: usize = 1000;
/// Each may be an open file, and the whole process often has only 1,024 of those.
pub(crate) const MAX_HOST_RESOURCES: usize = 128;

/// The data of a store.
pub(crate) struct State {
    pub mode: Mode,
    /// That of the current call, or of the last.
    pub budget: CallBudget,
    pub host: Option<Arc<dyn Host>>,
    /// Set once the current call has run code.
    pub code_runner: Option<Box<dyn CodeRunner>>,
    pub surroundings: Option<Arc<dyn Surroundings>>,
    /// The fuel that was left when the clock last moved with it.
    pub fuel_at_last_tick: u64,
    pub limiter: Limiter,
    pub clock: Clock,
    pub console: Console,
    /// The same as `console`, except in a child.
    pub stdout: Console,
    pub seed: SharedSeed,
    pub table: ResourceTable,
    wasi: WasiCtx,
}

impl State {
    pub fn new_store(
        engine: &Engine,
        options: &Options,
        mode: Mode,
        carried_bytes: u64,
    ) -> Result<Store<Self>, Failure> {
        let clock = Clock::new(options.entropy, options.child_stdin.is_some());
        let console = Console::default();
        let stdout = match options.child_stdin {
            Some(_) => Console::keeping(options.limits.output_bytes as usize),
            None => console.clone(),
        };
        let seed = SharedSeed::default();
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HOST_RESOURCES);
        let state = Self {
            mode,
            budget: CallBudget::default(),
            host: options.host.clone(),
            code_runner: None,
            surroundings: options.surroundings.clone(),
            fuel_at_last_tick: 0,
            limiter: Limiter::new(options.limits.memory_bytes, carried_bytes),
            wasi: wasi_context::context(options, &clock, [&stdout, &console], &seed)?,
            clock,
            console,
            stdout,
            seed,
            table,
        };
        let mut store = Store::new(engine, state);
        store.limiter(|state| &mut state.limiter);
        store.set_max_component_handles(MAX_GUEST_HANDLES);
        store.epoch_deadline_callback(move |store| {
            store.data().clock.time_left()?;
            Ok(match mode {
                Mode::Blocking => UpdateDeadline::Continue(1),
                // Unlike wasmtime's own yield, tokio's lets sockets and timers be served first.
                Mode::Async => UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())),
            })
        });
        Ok(store)
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}
