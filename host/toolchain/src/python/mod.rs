//! Python scorers and adapters.
//!
//! A plugin is the one generic runtime plus a payload: the entry file, the modules beside it that it imports, the data
//! files that were named, and its declared dependencies. None of that code runs on the host.

mod archive;
mod dependencies;
mod imports;
mod metadata;
mod runtime;
mod sources;

use std::path::Path;

use crate::{Built, Error, Options, wasm};

/// Builds the plugin for the Python file `source`.
pub(crate) fn build(source: &Path, options: &Options) -> Result<Built, Error> {
    let mut sources = sources::Sources::collect(source)?;
    let metadata = metadata::Metadata::read(source, &sources)?;
    for path in &metadata.include {
        sources.include_declared(path)?;
    }
    for path in &options.include {
        sources.include(path)?;
    }
    let mut payload = sources.archive()?;
    payload.append(dependencies::archive(&metadata.dependencies, options)?)?;
    Ok(Built {
        plugin: wasm::with_payload(runtime::component(options)?, payload.bytes()),
        bundled: sources.files().cloned().collect(),
        packages: dependencies::bundled(&metadata.dependencies).into_iter().map(str::to_owned).collect(),
    })
}
