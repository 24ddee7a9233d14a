//! Plugins by address: publishing them, and moving their pins.

use std::collections::BTreeMap;

use anyhow::Context;
use scorebox_model::secret::REDACTED;
use scorebox_model::{Kind, digest};
use scorebox_registry::{Lock, is_address, parse_digest, without_credentials};
use scorebox_suite::{RunRequest, Spec};
use serde::Serialize;

use super::inspect::{PluginReport, inspect};
use crate::engine::Engine;
use crate::error::{Result, bail, ensure};
use crate::plan::{Resolver, download, remote};

/// What an address has now, beside what it was pinned to.
#[derive(Debug, Serialize)]
pub struct Update {
    /// The address, without its credentials.
    pub address: String,
    /// The digest that it was pinned to, if it was.
    pub pinned: Option<String>,
    /// The pinned plugin, unless that can no longer be had.
    pub before: Option<PluginReport>,
    /// The plugin that is there now.
    pub after: PluginReport,
}

/// The plugin at `address`: the bytes that are `pinned`, or else those that it has now.
pub fn pull(engine: &Engine, address: &str, pinned: Option<&str>, offline: bool) -> Result<Vec<u8>> {
    Ok(download(engine, address, pinned, offline)?)
}

/// Publishes the plugin or script that `spec` names, once it has been seen to load. Returns its digest.
pub fn push(engine: &Engine, spec: &Spec, address: &str) -> Result<String> {
    let request = RunRequest::default();
    let offer = Resolver { is_only_looking: true, ..Resolver::new(engine, &request) }.offer(spec, Kind::Scorer)?;
    let (Some(file), false) = (offer.backend.plugin(), offer.is_builtin) else {
        bail!("`{}` comes with scorebox; push a plugin's file", spec.source);
    };
    let about = file.description.clone();
    let notes = [
        ("title", Some(about.name)),
        ("version", about.version),
        ("description", about.description),
        ("licenses", about.license),
    ];
    let annotations =
        notes.into_iter().filter_map(|(key, text)| Some((format!("org.opencontainers.image.{key}"), text?)));
    let pushed = scorebox_http::runtime()?.block_on(remote(engine, false).push(
        address,
        file.parts().concat(),
        annotations.collect(),
    ));
    pushed.with_context(|| format!("cannot push to {}", without_credentials(address)))?;
    Ok(file.digest.clone())
}

/// Looks at the suite's addresses, or without any at those in its lock file, and unless `is_dry_run` pins each to what it has now.
pub fn update(engine: &Engine, request: &RunRequest, only: &[String], is_dry_run: bool) -> Result<Vec<Update>> {
    let lock = Lock::in_folder(request.folder());
    let in_suite = request.specs().filter(|spec| is_address(&spec.source) && spec.sha256.is_none());
    let mut specs: BTreeMap<String, Spec> = in_suite.map(|spec| (spec.source.clone(), spec.clone())).collect();
    if request.scorers.is_empty() {
        for address in pinned_addresses(engine, &lock, only)? {
            specs.insert(address.clone(), Spec { source: address, ..Spec::default() });
        }
    }
    specs.retain(|address, _| is_address(address) && (only.is_empty() || only.contains(address)));
    ensure!(
        !specs.is_empty() && specs.len() >= only.len(),
        "{} pins no such plugin; name the suite that uses it",
        lock.path.display()
    );

    let look_at = |(address, spec): (String, Spec)| {
        let inspect_at = |digest: &str| {
            inspect(engine, &Spec { sha256: Some(digest.to_owned()), entry: None, ..spec.clone() }, request)
        };
        let pinned = lock.pinned(&address)?.as_deref().map(parse_digest).transpose()?;
        let after = inspect_at(&digest(&pull(engine, &address, None, false)?))?;
        Ok(Update { before: pinned.as_deref().and_then(|pinned| inspect_at(pinned).ok()), address, pinned, after })
    };
    let mut updates = specs.into_iter().map(look_at).collect::<Result<Vec<_>>>()?;
    for update in updates.iter().filter(|update| !is_dry_run && update.pinned != update.after.digest) {
        lock.pin(&update.address, update.after.digest.as_deref().unwrap_or_default())?;
    }
    for update in &mut updates {
        update.address = without_credentials(&update.address);
    }
    Ok(updates)
}

/// Those of `only` that `lock` pins, or else all that it lists whole.
fn pinned_addresses(engine: &Engine, lock: &Lock, only: &[String]) -> Result<Vec<String>> {
    let listed = if only.is_empty() { lock.pins()?.into_keys().collect() } else { only.to_vec() };
    let mut addresses = Vec::new();
    for address in listed {
        if address.contains(REDACTED) {
            engine
                .monitor
                .note(&format!("Left {address} as it is; to move its pin, name its suite or its whole address"));
        } else if lock.pinned(&address)?.is_some() {
            addresses.push(address);
        }
    }
    Ok(addresses)
}
