//! Plugins by address.

use anyhow::{Context, Result};
use scorebox_model::secret::learn_keys_in;
use scorebox_registry::{Remote, without_credentials};

use crate::engine::Engine;
use crate::error::Error;

pub fn remote(engine: &Engine, offline: bool) -> Remote {
    Remote { cache_dir: engine.setup.cache_dir.clone(), max_bytes: scorebox_sandbox::MAX_PLUGIN_BYTES, offline }
}

/// The plugin at `address`: the bytes that are `pinned`, or else those that it has now.
pub fn download(engine: &Engine, address: &str, pinned: Option<&str>, offline: bool) -> Result<Vec<u8>> {
    learn_keys_in(address);
    let remote = remote(engine, offline);
    let fetched = scorebox_http::runtime()?.block_on(engine.monitor.unless_stopped(remote.fetch(address, pinned)));
    let fetched = fetched.ok_or_else(|| Error::stopped("during a download"))?;
    fetched.with_context(|| format!("cannot get {}", without_credentials(address)))
}
