//! A run folder may come from anyone, and is shown to anyone. So it holds no secret, and it cannot grant anything:
//! what a run was allowed is kept in the user's private cache, and `resume` takes it from there.
//!
//! That record may hold a key that the user typed into a header, and caches get shared too. So it is masked with a
//! one-time pad that lies in the run folder: neither half says anything alone.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use scorebox_model::{Step, digest};
use scorebox_store::{Manifest, Run};
use serde_json::Value;

const PAD: &str = "grants.pad";
const HIDDEN: &str = "[hidden]";

/// Whether `step` reaches anything outside the sandbox.
pub fn is_privileged(step: &Step) -> bool {
    !step.is_pure() || !step.access.read.is_empty()
}

fn record_path(cache_dir: &Path, run: &Run) -> PathBuf {
    cache_dir.join("grants-v1").join(&run.manifest().id)
}

fn masked(bytes: &[u8], pad: &[u8]) -> Vec<u8> {
    bytes.iter().zip(pad).map(|(byte, pad)| byte ^ pad).collect()
}

/// Keeps the `whole` manifest of the new `run`, if it has privileges.
pub fn remember(cache_dir: &Path, run: &Run, whole: &Manifest) -> Result<()> {
    if whole.steps().any(is_privileged) {
        let (record, path) = (serde_json::to_vec(whole)?, record_path(cache_dir, run));
        let mut pad = vec![0; record.len()];
        getrandom::fill(&mut pad).map_err(|cause| anyhow!("{cause}"))?;
        path.parent().map(fs_err::create_dir_all).transpose()?;
        // Without the digest, whoever holds the folder could rewrite the record by changing the pad.
        fs_err::write(path, [digest(&pad).into_bytes(), masked(&record, &pad)].concat())?;
        fs_err::write(run.folder().join(PAD), pad)?;
    }
    Ok(())
}

fn remembered(cache_dir: &Path, run: &Run) -> Option<Manifest> {
    let (record, pad) = (fs_err::read(record_path(cache_dir, run)).ok()?, fs_err::read(run.folder().join(PAD)).ok()?);
    let (pad_digest, record) = record.split_at_checked(64)?;
    (pad_digest == digest(&pad).as_bytes()).then(|| serde_json::from_slice(&masked(record, &pad)).ok())?
}

/// The manifest whose steps and settings may be acted on for `run`.
pub fn recall(cache_dir: &Path, run: &Run, is_vouched_for: bool) -> Result<Manifest> {
    let stored = run.manifest();
    let Some(privileged) = stored.steps().find(|step| is_privileged(step)) else { return Ok(stored.clone()) };
    let identities =
        |manifest: &Manifest| manifest.steps().map(|step| (step.name.clone(), step.digest.clone())).collect::<Vec<_>>();
    if let Some(whole) = remembered(cache_dir, run).filter(|whole| identities(whole) == identities(stored)) {
        return Ok(whole);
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
    for step in manifest.predict.iter_mut().chain(&mut manifest.scorers) {
        step.source = without_credentials(&step.source);
        // The config of a pure step is all that `resume` and `verify` have of it, and it can send nothing anywhere.
        if !step.access.calls_out() {
            continue;
        }
        step.access.extra_headers.values_mut().for_each(|value| *value = HIDDEN.into());
        step.access.base_url = step.access.base_url.as_deref().map(without_credentials);
        if let Some(Value::Object(headers)) = step.config.get_mut("headers") {
            headers.values_mut().for_each(|value| *value = HIDDEN.into());
        }
        if let Some(Value::String(address)) = step.config.get_mut("url") {
            *address = without_credentials(address);
        }
    }
    manifest
}

/// `address` without its user, password and query.
pub fn without_credentials(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://") else { return address.to_owned() };
    let (rest, query) = rest.split_once('?').map_or((rest, String::new()), |(rest, _)| (rest, format!("?{HIDDEN}")));
    match rest.split('/').next().and_then(|authority| authority.rfind('@')) {
        Some(at) => format!("{scheme}://{HIDDEN}{}{query}", &rest[at..]),
        None => format!("{scheme}://{rest}{query}"),
    }
}
