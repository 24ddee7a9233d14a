//! How wasmtime is set up.

use std::thread;
use std::time::Duration;

use wasmtime::{Config, Engine, Memory, MemoryType, Store};

/// How often a running guest looks at its deadline.
const TICK: Duration = Duration::from_millis(10);

/// Python needs this to reach its own recursion limit. Only what is used takes memory.
const GUEST_STACK_BYTES: usize = 4 << 20;

/// How linear memories use the address space. Code compiled for one layout does not run on the other.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    /// Each memory reserves 4 GiB, so that the hardware checks its bounds.
    Wide,
    /// Each memory reserves little more than it uses, and the code checks bounds: for `ulimit -v` and small kernels.
    Compact,
}

impl Layout {
    /// Finds out whether this process has room for a thousand wide memories.
    pub fn probe() -> Self {
        let reserve = || {
            let engine = Engine::new(Config::new().memory_reservation(1000 << 32))?;
            Memory::new(&mut Store::new(&engine, ()), MemoryType::new(0, None))
        };
        if reserve().is_ok() { Self::Wide } else { Self::Compact }
    }
}

pub(crate) fn config(layout: Layout) -> Config {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .epoch_interruption(true)
        .wasm_memory64(false)
        .max_wasm_stack(GUEST_STACK_BYTES)
        .async_stack_size(GUEST_STACK_BYTES + (1 << 20))
        // Results are the same on every processor.
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true)
        // It would more than double the cost of a call.
        .concurrency_support(false)
        // An interpreter's snapshot is mapped into each instance, not copied.
        .memory_guaranteed_dense_image_size(64 << 20)
        // Both serve native debuggers only, and slow down loading. Windows insists on the second.
        .generate_address_map(false)
        .native_unwind_info(cfg!(windows));
    if layout == Layout::Compact {
        config.memory_reservation(0).memory_guard_size(64 << 10).memory_reservation_for_growth(16 << 20);
    }
    config
}

/// Advances the engine's epoch for as long as the engine lives.
pub(crate) fn start_ticking(engine: &Engine) -> std::io::Result<()> {
    let engine = engine.weak();
    let tick = move || {
        while engine.upgrade().inspect(Engine::increment_epoch).is_some() {
            thread::sleep(TICK);
        }
    };
    thread::Builder::new().name("scorebox-epoch".into()).spawn(tick).map(drop)
}
