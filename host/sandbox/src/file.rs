//! What can be told about a plugin file without compiling it.

use wasmparser::{BinaryReader, Parser};

use crate::{LoadError, MAX_PLUGIN_BYTES};

const HEADER_BYTES: usize = 8;
const CUSTOM_SECTION: u8 = 0;
const PAYLOAD_SECTION: &str = "scorebox-payload";

/// A plugin file in its two parts.
pub(crate) struct Parts<'a> {
    pub component: &'a [u8],
    /// The contents of the payload section.
    pub payload: Option<&'a [u8]>,
}

/// Splits a file into its component and its trailing `scorebox-payload` section, header included.
///
/// The second part is empty if there is no such section. The two concatenated are always `bytes`.
pub fn split_payload(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.split_at(walk_sections(bytes).map_or(bytes.len(), |parts| parts.component.len()))
}

/// Checks that `bytes` has the outline of a component, and splits it.
pub(crate) fn parse(bytes: &[u8]) -> Result<Parts<'_>, LoadError> {
    if wasmtime::Engine::detect_precompiled(bytes).is_some() {
        Err(LoadError::Precompiled)
    } else if bytes.len() > MAX_PLUGIN_BYTES {
        Err(LoadError::TooLarge)
    } else if Parser::is_core_wasm(bytes) {
        Err(LoadError::CoreModule)
    } else if !bytes.starts_with(b"\0asm") {
        Err(LoadError::NotWasm)
    } else {
        walk_sections(bytes).map_err(|_| LoadError::Truncated)
    }
}

fn walk_sections(bytes: &[u8]) -> wasmparser::Result<Parts<'_>> {
    let mut file = BinaryReader::new(bytes, 0);
    file.read_bytes(HEADER_BYTES)?;
    while !file.eof() {
        let start = file.current_position();
        let id = file.read_u8()?;
        let mut section = file.read_reader()?;
        if file.eof() && id == CUSTOM_SECTION && section.read_string().is_ok_and(|name| name == PAYLOAD_SECTION) {
            return Ok(Parts { component: &bytes[..start], payload: Some(&bytes[section.original_position()..]) });
        }
    }
    Ok(Parts { component: bytes, payload: None })
}
