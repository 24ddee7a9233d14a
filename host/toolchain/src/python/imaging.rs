//! Gives the runtime an export that returns its whole memory, of which the sandbox makes an image.
//!
//! Python cannot do that itself: it is in the middle of a call whenever it runs.

use wasm_encoder::{
    Alias, CanonicalFunctionSection, CanonicalOption, CodeSection, ComponentAliasSection, ComponentExportKind,
    ComponentExportSection, ComponentInstanceSection, ComponentSection, ComponentTypeSection, ComponentValType,
    ExportKind, ExportSection, Function, FunctionSection, ImportSection, InstanceSection, MemArg, MemoryType, Module,
    ModuleArg, ModuleSection, PrimitiveValType, TypeSection, ValType,
};
use wasmparser::{Parser, ValidPayload, Validator, WasmFeatures, types::Types};

use crate::Error;

const PAGE_BITS: i32 = 16;
/// Near the far end of the stack.
const UNUSED_ADDRESS: i32 = 16;

pub(super) fn with_memory_export(mut runtime: Vec<u8>) -> Result<Vec<u8>, Error> {
    let types = types_of(&runtime).map_err(|cause| Error::Source(format!("the Python runtime is invalid: {cause}")))?;
    // What is appended takes the next index of its kind.
    let types = types.as_ref();
    let with_memory = types.core_instance_count();
    let list_type = types.component_type_count();

    ModuleSection(&reader()).append_to_component(&mut runtime);
    let mut instances = InstanceSection::new();
    instances.export_items([("memory", ExportKind::Memory, 0)]);
    instances.instantiate(types.module_count(), [("runtime", ModuleArg::Instance(with_memory))]);
    instances.append_to_component(&mut runtime);

    let read = Alias::CoreInstanceExport { instance: with_memory + 1, kind: ExportKind::Func, name: "read" };
    ComponentAliasSection::new().alias(read).append_to_component(&mut runtime);
    let mut signatures = ComponentTypeSection::new();
    signatures.defined_type().list(PrimitiveValType::U8);
    let no_parameters: [(&str, ComponentValType); 0] = [];
    signatures.function().params(no_parameters).result(Some(ComponentValType::Type(list_type)));
    signatures.append_to_component(&mut runtime);
    CanonicalFunctionSection::new()
        .lift(types.function_count(), list_type + 1, [CanonicalOption::Memory(0)])
        .append_to_component(&mut runtime);

    ComponentInstanceSection::new()
        .export_items([("memory", ComponentExportKind::Func, types.component_function_count())])
        .append_to_component(&mut runtime);
    let name = "scorebox:interpreter/imaging@1.0.0";
    ComponentExportSection::new()
        .export(name, ComponentExportKind::Instance, types.component_instance_count(), None)
        .append_to_component(&mut runtime);
    Ok(runtime)
}

fn types_of(component: &[u8]) -> wasmparser::Result<Types> {
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    let mut outermost = None;
    for payload in Parser::new(0).parse_all(component) {
        if let ValidPayload::End(types) = validator.payload(&payload?)? {
            outermost = Some(types);
        }
    }
    Ok(outermost.expect("a valid component ends"))
}

/// A module whose `read` returns the list of all bytes. It describes that list at `UNUSED_ADDRESS`.
fn reader() -> Module {
    let word = MemArg { offset: 0, align: 2, memory_index: 0 };
    let mut read = Function::new([]);
    read.instructions().i32_const(UNUSED_ADDRESS).i32_const(0).i32_store(word);
    read.instructions().i32_const(UNUSED_ADDRESS + 4).memory_size(0).i32_const(PAGE_BITS).i32_shl().i32_store(word);
    read.instructions().i32_const(UNUSED_ADDRESS).end();

    let mut types = TypeSection::new();
    types.ty().function([], [ValType::I32]);
    let memory = MemoryType { minimum: 1, maximum: None, memory64: false, shared: false, page_size_log2: None };
    let mut module = Module::new();
    module.section(&types);
    module.section(ImportSection::new().import("runtime", "memory", memory));
    module.section(FunctionSection::new().function(0));
    module.section(ExportSection::new().export("read", ExportKind::Func, 0));
    module.section(CodeSection::new().function(&read));
    module
}
