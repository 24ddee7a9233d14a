//! What an instance is given, and the store that holds it.

use std::path::PathBuf;
use std::sync::Arc;

use scorebox_model::{Failure, Limits};
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, Store, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::allowance::Allowance;
use crate::clock::Clock;
use crate::console::Console;
use crate::guest::Mode;
use crate::limiter::Limiter;
use crate::random::SharedSeed;
use crate::{Host, wasi};

const MAX_GUEST_HANDLES: usize = 1000;
/// Each may be an open file, and the whole process often has only 1,024 of those.
pub(crate) const MAX_HOST_RESOURCES: usize = 128;

/// What one instance may use and reach. The default reaches nothing.
#[derive(Clone, Default)]
pub struct Options {
    /// The limits on each call, and on the instance's memory.
    pub limits: Limits,
    /// Where its time and randomness come from.
    pub entropy: Entropy,
    /// The folders that it may read: the name that it sees, and the real path.
    pub read: Vec<(String, PathBuf)>,
    /// Who answers its requests. Without one, all are denied.
    pub host: Option<Arc<dyn Host>>,
}

/// Where a guest's time and randomness come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entropy {
    /// Both repeat. The clock moves only when it is read, and a sleep makes it jump.
    Seeded {
        /// The seed of all random bytes.
        seed: u64,
        /// The date at the start, in milliseconds since 1970.
        start_ms: i64,
    },
    /// The system's clock and randomness, for a guest that talks to a server.
    Real,
}

impl Default for Entropy {
    fn default() -> Self {
        Self::Seeded { seed: 0, start_ms: 0 }
    }
}

/// The data of a store.
pub(crate) struct State {
    pub mode: Mode,
    /// That of the current call, or of the last.
    pub allowance: Allowance,
    pub host: Option<Arc<dyn Host>>,
    pub limiter: Limiter,
    pub clock: Clock,
    pub console: Console,
    pub seed: SharedSeed,
    pub table: ResourceTable,
    wasi: WasiCtx,
}

impl State {
    pub fn new_store(engine: &Engine, options: &Options, mode: Mode) -> Result<Store<Self>, Failure> {
        let clock = Clock::new(options.entropy);
        let console = Console::default();
        let seed = SharedSeed::default();
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HOST_RESOURCES);
        let state = Self {
            mode,
            allowance: Allowance::default(),
            host: options.host.clone(),
            limiter: Limiter::new(options.limits.memory_bytes),
            wasi: wasi::context(options, &clock, &console, &seed)?,
            clock,
            console,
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
