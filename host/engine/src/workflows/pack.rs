//! Making what a release carries.

use std::path::Path;

use scorebox_assets::BUILTINS;
use scorebox_model::digest;
use scorebox_toolchain::Packer;

use crate::engine::Engine;
use crate::error::Result;

/// Writes the runtimes to `path`, with machine code for them and for the built-ins.
///
/// The runtimes are taken from the `earlier` archive, if one is given, so that all platforms carry the same bytes.
pub fn pack_runtimes(engine: &Engine, path: &Path, earlier: Option<&Path>) -> Result<()> {
    if let Some(earlier) = earlier {
        scorebox_toolchain::carry(fs_err::read(earlier)?.leak());
    }
    let mut packer = Packer::default();
    let runtimes = packer.add_runtimes(&engine.toolchain_options(earlier.is_some()))?;
    let builtins = BUILTINS.files().filter(|file| file.path.ends_with(".wasm")).map(|file| file.bytes);
    for component in runtimes.iter().map(Vec::as_slice).chain(builtins.map(|bytes| -> &[u8] { bytes })) {
        let code = scorebox_sandbox::compile_portably(component).map_err(anyhow::Error::from)?;
        packer.add_code(&digest(component), &code)?;
    }
    Ok(fs_err::write(path, packer.finish())?)
}
