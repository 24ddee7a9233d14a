//! Puts WebAssembly files together.

use scorebox_assets::WIT;
use wasi_preview1_component_adapter_provider as preview1;
use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::{Parser, Payload};
use wit_component::{ComponentEncoder, StringEncoding};

use crate::Error;

const SETUP: &str = "scorebox:eval/setup@";

/// A language `runtime` with the program that it is to load.
pub(crate) fn with_payload(runtime: Vec<u8>, payload: &[u8]) -> Vec<u8> {
    with_section(runtime, "scorebox-payload", payload)
}

/// A language `runtime` with what it is to load before its program.
pub(crate) fn with_packages(runtime: Vec<u8>, packages: &[u8]) -> Vec<u8> {
    with_section(runtime, "scorebox-packages", packages)
}

fn with_section(mut component: Vec<u8>, name: &str, data: &[u8]) -> Vec<u8> {
    CustomSection { name: name.into(), data: data.into() }.append_to_component(&mut component);
    component
}

/// Makes a component of a compiler's core module that says itself which world it implements.
///
/// `fix` tells the author what makes a program a plugin in their language.
pub(crate) fn component(module: &[u8], fix: &str) -> Result<Vec<u8>, Error> {
    if interface_version(module).is_none() {
        return Err(Error::Source(format!("the program is not a scorebox plugin; {fix}")));
    }
    ComponentEncoder::default()
        .validate(true)
        .module(module)
        .and_then(|encoder| {
            encoder.adapter(
                preview1::WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME,
                preview1::WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
            )
        })
        .and_then(|mut encoder| encoder.encode())
        .map_err(|cause| Error::Source(format!("the program cannot run in the sandbox: {cause:#}")))
}

/// The version of the plugin interface that `module` exports, if it does.
fn interface_version(module: &[u8]) -> Option<&str> {
    Parser::new(0).parse_all(module).find_map(|payload| {
        let Ok(Payload::ExportSection(exports)) = payload else { return None };
        exports.into_iter().flatten().find_map(|export| export.name.strip_prefix(SETUP)?.split('#').next())
    })
}

/// The same for a module that implements the `scorer` world by hand, as the C and Go SDKs do.
pub(crate) fn scorer_component(mut module: Vec<u8>, fix: &str) -> Result<Vec<u8>, Error> {
    let mut resolve = wit_parser::Resolve::new();
    let package = resolve.push_str("scorebox.wit", WIT).expect("the interface parses");
    // A Go project carries its own copy of the SDK, and every 1.x only adds to the ones before it.
    if let Some(Ok(version)) = interface_version(&module).map(str::parse) {
        resolve.packages[package].name.version = Some(version);
    }
    let world = resolve.select_world(&[package], Some("scorer")).expect("the interface has the world");
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)
        .expect("the world has a binary form");
    component(&module, fix)
}
