//! What can be told about a plugin file without compiling it.

use wasmparser::{BinaryReader, Parser};

use crate::{LoadError, MAX_PLUGIN_BYTES};

const HEADER_BYTES: usize = 8;
const CUSTOM_SECTION: u8 = 0;
const PACKAGES_SECTION: &str = "scorebox-packages";
const PAYLOAD_SECTION: &str = "scorebox-payload";

/// A plugin file: a component, and for a script its trailing sections.
pub(crate) struct Parts<'a> {
    pub component: &'a [u8],
    /// The contents of the section with the script's packages, which comes first.
    pub packages: Option<&'a [u8]>,
    /// The contents of the payload section, and where that section starts.
    pub payload: Option<(usize, &'a [u8])>,
}

/// Splits a file before its trailing `scorebox-payload` section.
///
/// The second part is empty if there is no such section. The two concatenated are always `bytes`.
pub fn split_payload(bytes: &[u8]) -> (&[u8], &[u8]) {
    let payload = walk_sections(bytes).ok().and_then(|parts| parts.payload);
    bytes.split_at(payload.map_or(bytes.len(), |(start, _)| start))
}

/// The contents of that section.
pub fn payload_of(bytes: &[u8]) -> Option<&[u8]> {
    Some(walk_sections(bytes).ok()?.payload?.1)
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
    let mut packages = None;
    while !file.eof() {
        let start = file.current_position();
        let id = file.read_u8()?;
        let mut section = file.read_reader()?;
        let name = if id == CUSTOM_SECTION { section.read_string().ok() } else { None };
        let contents = section.read_bytes(section.bytes_remaining())?;
        if file.eof() && name == Some(PAYLOAD_SECTION) {
            return Ok(Parts {
                component: &bytes[..packages.map_or(start, |(start, _)| start)],
                packages: packages.map(|(_, contents)| contents),
                payload: Some((start, contents)),
            });
        }
        packages = (name == Some(PACKAGES_SECTION)).then_some((start, contents));
    }
    Ok(Parts { component: bytes, packages: None, payload: None })
}
