//! A component whose memory starts as another instance's was left, so that its start-up is done once.
//!
//! The result is one more plugin that nobody vouches for, and is checked and compiled like any other.

use wasm_encoder::{ComponentSectionId, ConstExpr, DataSection, MemorySection, MemoryType, RawSection, SectionId};
use wasmparser::{BinaryReader, MemorySectionReader};

const HEADER_BYTES: usize = 8;
const PAGE_BYTES: usize = 64 << 10;

/// `component` with `memory` as the data of the first module that defines a memory.
pub(crate) fn with_memory(component: &[u8], memory: &[u8]) -> Option<Vec<u8>> {
    let mut rewritten = wasm_encoder::Component::new();
    let mut is_done = false;
    for (id, data) in sections(component)? {
        let is_candidate = !is_done && id == ComponentSectionId::CoreModule as u8;
        let module = is_candidate.then(|| module_with_memory(data, memory)).flatten();
        is_done |= module.is_some();
        rewritten.section(&RawSection { id, data: module.as_deref().unwrap_or(data) });
    }
    is_done.then(|| rewritten.finish())
}

fn module_with_memory(module: &[u8], memory: &[u8]) -> Option<Vec<u8>> {
    let sections = sections(module)?;
    let (_, declaration) = sections.iter().find(|(id, _)| *id == SectionId::Memory as u8)?;
    let declared = MemorySectionReader::new(BinaryReader::new(declaration, 0)).ok()?.into_iter().next()?.ok()?;
    let mut rewritten = wasm_encoder::Module::new();
    for (id, data) in sections {
        if id == SectionId::Memory as u8 {
            rewritten.section(MemorySection::new().memory(MemoryType {
                minimum: (memory.len() / PAGE_BYTES) as u64,
                maximum: declared.maximum,
                memory64: false,
                shared: false,
                page_size_log2: None,
            }));
        } else if id != SectionId::Data as u8 && id != SectionId::DataCount as u8 {
            rewritten.section(&RawSection { id, data });
        }
    }
    let mut data = DataSection::new();
    for (number, page) in memory.chunks(PAGE_BYTES).enumerate() {
        if page.iter().any(|byte| *byte != 0) {
            data.active(0, &ConstExpr::i32_const((number * PAGE_BYTES) as i32), page.iter().copied());
        }
    }
    rewritten.section(&data);
    Some(rewritten.finish())
}

/// The id and the contents of each section of a module or a component.
fn sections(bytes: &[u8]) -> Option<Vec<(u8, &[u8])>> {
    let mut reader = BinaryReader::new(bytes.get(HEADER_BYTES..)?, 0);
    let mut sections = Vec::new();
    while !reader.eof() {
        let id = reader.read_u8().ok()?;
        let length = reader.read_var_u32().ok()?;
        sections.push((id, reader.read_bytes(length as usize).ok()?));
    }
    Some(sections)
}
