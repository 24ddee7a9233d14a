//! Puts WebAssembly files together.

use wasm_encoder::{ComponentSection, CustomSection};

/// The plugin interface, as WIT text.
pub(crate) const WIT: &str = include_str!("../wit/scorebox.wit");

/// A language `runtime` with the program that it is to load.
pub(crate) fn with_payload(mut runtime: Vec<u8>, payload: &[u8]) -> Vec<u8> {
    CustomSection { name: "scorebox-payload".into(), data: payload.into() }.append_to_component(&mut runtime);
    runtime
}
