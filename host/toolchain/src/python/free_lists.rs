//! Puts lists of freed blocks in front of the runtime's allocator.
//!
//! CPython's own small-object allocator is left out of its WASI build, so every string and tuple goes through three
//! calls to dlmalloc, which takes a seventh of a typical scorer's time. The pinned version of the runtime fixes what
//! this relies on: a block's size stands in the word before it, and the first bytes of memory are unused.

use wasm_encoder::{
    BlockType, CodeSection, Component, ComponentSectionId, Function, InstructionSink, MemArg, Module, RawSection,
    ValType,
};
use wasmparser::{Chunk, FunctionBody, Parser, Payload, TypeRef};

use crate::Error;

const ALLOCATING: [&str; 2] = ["PyObject_Malloc", "PyMem_Malloc"];
const FREEING: [&str; 2] = ["PyObject_Free", "PyMem_Free"];

/// There is a list for each multiple of 16 up to this size. Its first block's address is kept at `HEADS + size / 4`.
const LARGEST_BLOCK: i32 = 512;
const HEADS: u64 = 64;
/// A block has this many more bytes than its owner can use.
const SIZE_WORD: i32 = 4;
/// Blocks in a list cannot be joined into larger ones, so there must not be many.
const LONGEST_LIST: i32 = 256;
/// A free block holds the next one's address, and then the length of its list. For no block, at address 0, that is 0.
const NEXT: u64 = 0;
const LENGTH: u64 = 4;

pub(super) fn with_free_lists(runtime: &[u8]) -> Result<Vec<u8>, Error> {
    match rewrite_component(runtime) {
        Ok(Some(rewritten)) => Ok(rewritten),
        Ok(None) => Err(Error::Source("the Python runtime has no allocator".into())),
        Err(cause) => Err(Error::Source(format!("the Python runtime is invalid: {cause}"))),
    }
}

fn rewrite_component(runtime: &[u8]) -> wasmparser::Result<Option<Vec<u8>>> {
    let mut component = Component::new();
    let mut has_allocator = false;
    let mut parser = Parser::new(0);
    let mut rest = runtime;
    while let Chunk::Parsed { consumed, payload } = parser.parse(rest, true)? {
        rest = &rest[consumed..];
        let Some((id, range)) = payload.as_section() else {
            if matches!(payload, Payload::End(_)) {
                break;
            }
            continue;
        };
        let data = &runtime[range];
        // The parser leaves what is nested to its caller.
        if matches!(payload, Payload::ModuleSection { .. } | Payload::ComponentSection { .. }) {
            rest = &rest[data.len()..];
        }
        let module = if id == ComponentSectionId::CoreModule as u8 { rewrite_module(data)? } else { None };
        has_allocator |= module.is_some();
        component.section(&RawSection { id, data: module.as_deref().unwrap_or(data) });
    }
    Ok(has_allocator.then(|| component.finish()))
}

/// Nothing, unless `module` is the one that defines Python's allocator.
fn rewrite_module(module: &[u8]) -> wasmparser::Result<Option<Vec<u8>>> {
    let mut rewritten = Module::new();
    let mut code = CodeSection::new();
    let mut imported = 0;
    let mut bodies = 0;
    let mut names = std::collections::HashMap::new();
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        match &payload {
            Payload::ImportSection(imports) => {
                for import in imports.clone().into_imports() {
                    imported += u32::from(matches!(import?.ty, TypeRef::Func(_)));
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports.clone() {
                    let export = export?;
                    if ALLOCATING.contains(&export.name) || FREEING.contains(&export.name) {
                        names.insert(export.index, export.name);
                    }
                }
            }
            Payload::CodeSectionStart { count, .. } => {
                bodies = *count;
                continue;
            }
            Payload::CodeSectionEntry(body) => {
                match names.get(&(imported + code.len())) {
                    Some(name) if ALLOCATING.contains(name) => code.function(&starting_with(take_block, body)?),
                    Some(_) => code.function(&starting_with(keep_block, body)?),
                    None => code.raw(body.as_bytes()),
                };
                if code.len() == bodies {
                    rewritten.section(&code);
                }
            }
            _ => {}
        }
        if let Some((id, range)) = payload.as_section() {
            rewritten.section(&RawSection { id, data: &module[range] });
        }
    }
    let defines_all = names.len() == ALLOCATING.len() + FREEING.len() && names.keys().all(|index| *index >= imported);
    Ok(defines_all.then(|| rewritten.finish()))
}

/// `body`, which has one parameter, after the instructions of `start`. That gets two further locals.
fn starting_with(
    start: fn(&mut InstructionSink<'_>, u32, u32),
    body: &FunctionBody<'_>,
) -> wasmparser::Result<Function> {
    let mut count = 0;
    for locals in body.get_locals_reader()? {
        let (more, kind) = locals?;
        assert_eq!(kind, wasmparser::ValType::I32, "these functions handle only addresses");
        count += more;
    }
    let mut function = Function::new([(count + 2, ValType::I32)]);
    function.instructions().block(BlockType::Empty);
    start(&mut function.instructions(), count + 1, count + 2);
    function.instructions().return_().end();
    let mut original = body.get_binary_reader_for_operators()?;
    function.raw(original.read_bytes(original.bytes_remaining())?.iter().copied());
    Ok(function)
}

/// Leaves a block for the size in the parameter on the stack, or else branches to the original code.
fn take_block(code: &mut InstructionSink<'_>, list: u32, block: u32) {
    code.local_get(0).i32_const(LARGEST_BLOCK - SIZE_WORD).i32_gt_u().br_if(0);
    code.local_get(0).i32_const(SIZE_WORD + 15).i32_add();
    list_of_size(code).local_tee(list).i32_load(word(HEADS)).local_tee(block).i32_eqz().br_if(0);
    code.local_get(list).local_get(block).i32_load(word(NEXT)).i32_store(word(HEADS));
    code.local_get(block);
}

/// Puts the block in the parameter into its list, or else branches to the original code.
fn keep_block(code: &mut InstructionSink<'_>, list: u32, first: u32) {
    code.local_get(0).i32_eqz().br_if(0);
    code.local_get(0).i32_const(SIZE_WORD).i32_sub().i32_load(word(0));
    list_of_size(code).local_tee(list).i32_const(LARGEST_BLOCK / 4).i32_gt_u().br_if(0);
    code.local_get(list).i32_load(word(HEADS)).local_tee(first);
    code.i32_load(word(LENGTH)).i32_const(LONGEST_LIST).i32_ge_u().br_if(0);
    code.local_get(0).local_get(first).i32_load(word(LENGTH)).i32_const(1).i32_add().i32_store(word(LENGTH));
    code.local_get(0).local_get(first).i32_store(word(NEXT));
    code.local_get(list).local_get(0).i32_store(word(HEADS));
}

/// Rounds the size on the stack down to a multiple of 16, which also drops dlmalloc's flags, and divides it by four.
fn list_of_size<'a, 'b>(code: &'a mut InstructionSink<'b>) -> &'a mut InstructionSink<'b> {
    code.i32_const(4).i32_shr_u().i32_const(2).i32_shl()
}

fn word(offset: u64) -> MemArg {
    MemArg { offset, align: 2, memory_index: 0 }
}
