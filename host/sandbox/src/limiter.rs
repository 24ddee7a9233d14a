//! Caps on what an instance holds: memories, tables and core instances.

use scorebox_model::text::grouped;
use scorebox_model::{Failure, code};
use wasmparser::{ElementItems, Parser, Payload};
use wasmtime::component::Component;
use wasmtime::{Error, ResourceLimiter, Result, ensure};

use crate::LoadError;
use crate::budget::out_of_memory;

// Several times what an interpreter needs. CPython has 1 memory, 2 tables and 14 core instances.
pub(crate) const MAX_MEMORIES: u32 = 8;
pub(crate) const MAX_TABLES: u32 = 32;
pub(crate) const MAX_CORE_INSTANCES: u32 = 100;
pub(crate) const MAX_TABLE_ELEMENTS: usize = 100_000;
const MAX_MODULE_ITEMS: u64 = 100_000;

/// Refuses a component with too many memories or tables. Their number is fixed, so this needs no instance.
pub(crate) fn check_declared(component: &Component) -> Result<(), LoadError> {
    // Only an imported core module makes the numbers unknown, and the import check refuses that.
    let Some(declared) = component.resources_required() else { return Ok(()) };
    [("memories", declared.num_memories, MAX_MEMORIES), ("tables", declared.num_tables, MAX_TABLES)]
        .into_iter()
        .find(|(_, count, limit)| count > limit)
        .map_or(Ok(()), |(what, count, limit)| Err(LoadError::TooMany { what, count, limit }))
}

/// Refuses a module for which wasmtime would keep megabytes outside linear memory, once per core instance.
///
/// It reads the whole file, so it belongs with compiling.
pub(crate) fn check_modules(component: &[u8]) -> Result<()> {
    let mut items = 0;
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::ModuleSection { .. } => items = 0,
            Payload::ImportSection(section) => items += u64::from(section.count()),
            Payload::GlobalSection(section) => items += u64::from(section.count()),
            Payload::ExportSection(section) => items += u64::from(section.count()),
            Payload::ElementSection(section) => {
                for segment in section {
                    items += 1 + u64::from(match segment?.items {
                        ElementItems::Functions(elements) => elements.count(),
                        ElementItems::Expressions(_, elements) => elements.count(),
                    });
                }
            }
            _ => {}
        }
        ensure!(
            items <= MAX_MODULE_ITEMS,
            "a module has more than {} imports, exports, globals and elements",
            grouped(MAX_MODULE_ITEMS)
        );
    }
    Ok(())
}

/// Sums over all memories and all tables, where wasmtime's own limiter would cap each by itself.
///
/// It stops the guest rather than refuse the growth, which most guests would turn into a puzzling `unreachable`.
pub(crate) struct Limiter {
    max_memory_bytes: u64,
    /// The size of its script and packages, which are not counted.
    carried_bytes: u64,
    /// Memories never shrink, so this is the peak too.
    pub memory_bytes: u64,
    table_elements: usize,
}

impl Limiter {
    pub fn new(max_memory_bytes: u64, carried_bytes: u64) -> Self {
        Self { max_memory_bytes, carried_bytes, memory_bytes: 0, table_elements: 0 }
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let total = self.memory_bytes.saturating_add((desired - current) as u64);
        if total.saturating_sub(self.carried_bytes) > self.max_memory_bytes {
            return Err(Error::new(out_of_memory(self.max_memory_bytes)));
        }
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        self.memory_bytes = total;
        Ok(true)
    }

    fn memory_grow_failed(&mut self, error: Error) -> Result<()> {
        Err(exceeded(format!("the plugin asked for memory that cannot be had: {error:#}")))
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let total = self.table_elements.saturating_add(desired - current);
        if total > MAX_TABLE_ELEMENTS {
            let limit = grouped(MAX_TABLE_ELEMENTS as u64);
            return Err(exceeded(format!("the plugin needs more than {limit} table elements, which is a fixed limit")));
        }
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        self.table_elements = total;
        Ok(true)
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES as usize
    }
}

fn exceeded(message: String) -> Error {
    Error::new(Failure::new(code::MEMORY_LIMIT, message))
}
