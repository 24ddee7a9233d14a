//! Reuses memories and stacks for a plugin that is instantiated again and again, as for an instance per row.
//!
//! A pool makes an instance about three times cheaper, but takes milliseconds to set up and has a fixed size. So it is
//! made only once it will pay, and whatever it cannot serve is allocated as usual. Each plugin has its own, so no
//! page ever passes from one plugin to another.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use wasmtime::{Enabled, Engine, PoolingAllocationConfig};

use crate::cache::CacheEntry;
use crate::engine::{Layout, config, start_ticking};
use crate::limiter::{MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES};
use crate::linked::Linked;

/// About as many ended instances as it takes for the savings to equal the cost of the pool.
const WORTHWHILE_AFTER: u32 = 100;
const SLOTS: u32 = 512;

pub(crate) struct Pool {
    /// A pool is a setting of an engine, so the code is mapped a second time.
    code: CacheEntry,
    instances: AtomicU32,
    linked: OnceLock<Option<Arc<Linked>>>,
}

impl Pool {
    pub fn new(code: CacheEntry) -> Self {
        Self { code, instances: AtomicU32::new(0), linked: OnceLock::new() }
    }

    /// Counts one more instance, and returns the pooled form of the plugin if there is one by now.
    ///
    /// Those that are still `running` do not count, as they have left nothing to reuse.
    pub fn next(&self, running: u32) -> Option<&Arc<Linked>> {
        let ended = self.instances.fetch_add(1, Relaxed).saturating_sub(running);
        if ended < WORTHWHILE_AFTER && self.linked.get().is_none() {
            return None;
        }
        self.linked.get_or_init(|| self.link()).as_ref()
    }

    fn link(&self) -> Option<Arc<Linked>> {
        let engine = pooling_engine().ok()?;
        start_ticking(&engine).ok()?;
        Linked::new(&self.code.get(&engine)?).ok().map(Arc::new)
    }
}

fn pooling_engine() -> wasmtime::Result<Engine> {
    // Wiping a page is cheaper than having it fault again, but only if the system can tell which pages were written.
    let kept_bytes = if PoolingAllocationConfig::is_pagemap_scan_available() { 2 << 20 } else { 0 };
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(SLOTS)
        .total_memories(SLOTS)
        .total_stacks(SLOTS)
        .total_tables(SLOTS * 4)
        .total_core_instances(SLOTS * MAX_CORE_INSTANCES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        .pagemap_scan(Enabled::Auto)
        .linear_memory_keep_resident(kept_bytes)
        .table_keep_resident(kept_bytes);
    Engine::new(config(Layout::Wide).allocation_strategy(pool))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// If it did not, plugins would work as before, and the pool would silently never be used.
    #[test]
    fn the_pool_finds_the_code_that_was_compiled_without_it() {
        let entry = |engine| CacheEntry::new(Path::new("cache"), &engine, "digest");
        assert_eq!(entry(pooling_engine().unwrap()), entry(Engine::new(&config(Layout::Wide)).unwrap()));
    }
}
