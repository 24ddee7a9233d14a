//! Puts a Python plugin together.

use std::path::Path;

use super::metadata::{Metadata, Requirement};
use super::script::Settings;
use super::sources::Sources;
use super::{dependencies, runtime};
use crate::archive::Archive;
use crate::{Built, Error, Options, wasm};

/// Builds the plugin for the Python file `source`.
pub(crate) fn build(source: &Path, options: &Options) -> Result<Built, Error> {
    let mut sources = Sources::collect(source)?;
    let metadata = Metadata::read(source, &sources)?;
    for path in &metadata.include {
        sources.include_declared(path)?;
    }
    for path in &options.include {
        sources.include(path)?;
    }
    let texts = |requirements: &[Requirement]| requirements.iter().map(|each| each.text.clone()).collect();
    let mut payload = Archive::default();
    let layout = sources.add_to(&mut payload)?;
    payload.add_settings(&Settings { declared: texts(&metadata.declared), listed: texts(&metadata.listed), ..layout });

    let wanted = dependencies::bundled(&metadata.for_sandbox);
    let mut plugin = runtime::component(options)?;
    let packages = dependencies::archive(&wanted, sources.imports_to_warm(), payload.room(), options)?;
    if let Some(packages) = &packages {
        plugin = wasm::with_packages(plugin, packages.bytes());
    }
    Ok(Built {
        plugin: wasm::with_payload(plugin, payload.bytes()),
        bundled: sources.files().cloned().collect(),
        packages: if packages.is_some() { wanted.into_iter().map(str::to_owned).collect() } else { Vec::new() },
    })
}
