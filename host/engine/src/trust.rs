//! A run folder may come from anyone, and is shown to anyone. So it holds no secret, and it cannot grant anything:
//! what a run was allowed is kept in the user's private cache, and `resume` takes it from there.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use scorebox_model::Step;
use scorebox_store::Manifest;
use serde_json::Value;

const HIDDEN: &str = "[hidden]";

/// Whether `step` reaches anything outside the sandbox.
pub fn is_privileged(step: &Step) -> bool {
    !step.is_pure() || !step.access.read.is_empty()
}

fn record_path(cache_dir: &Path, manifest: &Manifest) -> PathBuf {
    cache_dir.join("grants-v1").join(format!("{}.json", manifest.id))
}

/// Keeps the whole manifest of a run that has privileges, readable by the user alone.
pub fn remember(cache_dir: &Path, manifest: &Manifest) -> Result<()> {
    if manifest.steps().any(is_privileged) {
        let path = record_path(cache_dir, manifest);
        let folder = path.parent().expect("the record is in a folder");
        fs_err::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(&serde_json::to_vec(manifest)?)?;
        draft.persist(path)?;
    }
    Ok(())
}

/// The manifest whose steps and settings may be acted on for the run that has `stored`.
pub fn recall(cache_dir: &Path, stored: &Manifest, is_vouched_for: bool) -> Result<Manifest> {
    let Some(privileged) = stored.steps().find(|step| is_privileged(step)) else { return Ok(stored.clone()) };
    let identities =
        |manifest: &Manifest| manifest.steps().map(|step| (step.name.clone(), step.digest.clone())).collect::<Vec<_>>();
    let remembered = Manifest::read(&record_path(cache_dir, stored)).ok();
    if let Some(remembered) = remembered.filter(|remembered| identities(remembered) == identities(stored)) {
        return Ok(remembered);
    }
    let (id, name) = (&stored.id, &privileged.name);
    ensure!(
        is_vouched_for,
        "run {id} was not started with this cache folder, and a run folder cannot grant anything: `{name}` would reach \
         outside the sandbox. If the steps in its manifest.json are yours, add --trust"
    );
    let has_hidden = stored.steps().any(|step| serde_json::to_string(step).is_ok_and(|text| text.contains(HIDDEN)));
    ensure!(!has_hidden, "run {id} needs headers that its folder does not keep; run its suite again");
    Ok(stored.clone())
}

/// `manifest` without the places where users put keys: header values, and the credentials and query of an address.
pub fn without_secrets(mut manifest: Manifest) -> Manifest {
    for step in manifest.predict.iter_mut().chain(&mut manifest.scorers).filter(|step| step.access.calls_out()) {
        step.access.extra_headers.values_mut().for_each(|value| *value = HIDDEN.into());
        step.access.base_url.iter_mut().for_each(hide_in_address);
        if let Some(Value::Object(headers)) = step.config.get_mut("headers") {
            headers.values_mut().for_each(|value| *value = HIDDEN.into());
        }
        if let Some(Value::String(address)) = step.config.get_mut("url") {
            hide_in_address(address);
        }
    }
    manifest
}

fn hide_in_address(address: &mut String) {
    if let Some(query) = address.find('?') {
        address.replace_range(query + 1.., HIDDEN);
    }
    let start = address.find("://").map_or(0, |scheme| scheme + 3);
    if let Some(end) = address[start..].split('/').next().and_then(|authority| authority.rfind('@')) {
        address.replace_range(start..start + end, HIDDEN);
    }
}
