//! What a run folder may do. What a run was allowed is kept in its vault, and `resume` takes it from there.

use std::path::Path;

use anyhow::{Result, bail};
use scorebox_model::{Limits, Runtime, Step, spelled};
use scorebox_registry::parse_digest;
use scorebox_store::{Manifest, Run};

use super::settings::{learn_keys_of_step, without_secrets};
use super::vault::{GRANTS, Vault};

/// What stands for a key in the manifests of release 0.1.0, whose steps do not say that they are redacted.
const FIRST_MARKER: &str = "[hidden]";

/// Whether `step` reaches anything outside the sandbox.
pub fn is_privileged(step: &Step) -> bool {
    // A step without plugin bytes is a program, whatever runtime a manifest claims for it.
    let is_sandboxed = step.runtime == Runtime::Sandbox && step.digest.is_some();
    let reads_outside = !step.access.read.is_empty() || !step.access.env.is_empty();
    !is_sandboxed || step.access.calls_out() || reads_outside
}

/// Whether `step` may take more of the machine than a plugin gets by default. The timeout bounds its fuel.
pub fn has_raised_limits(step: &Step) -> bool {
    let default = Limits::default();
    step.limits.timeout_ms > default.timeout_ms
        || step.limits.memory_bytes > default.memory_bytes
        || step.limits.output_bytes > default.output_bytes
}

fn needs_trust(step: &Step) -> bool {
    is_privileged(step) || has_raised_limits(step)
}

fn lacks_keys(step: &Step) -> bool {
    let has_first_marker = || serde_json::to_string(step).is_ok_and(|text| text.contains(FIRST_MARKER));
    step.is_redacted || (!step.is_pure() && has_first_marker())
}

/// Keeps the `whole` manifest of the run in `folder`, if it has privileges, raised limits or keys.
pub fn remember(cache_dir: &Path, folder: &Path, whole: &Manifest) -> Result<()> {
    if without_secrets(whole.clone()).steps().any(|step| needs_trust(step) || step.is_redacted) {
        Vault::new(cache_dir, &whole.id, folder).seal(GRANTS, &serde_json::to_vec(whole)?)?;
    }
    Ok(())
}

/// Gives the `merged` run what is sealed for its first `shard`, which has the same steps.
pub fn inherit(cache_dir: &Path, shard: &Run, merged: &Run) -> Result<()> {
    let vault = Vault::of(cache_dir, merged);
    if let Some(whole) = remembered(cache_dir, shard) {
        vault.seal(GRANTS, &serde_json::to_vec(&Manifest { id: merged.manifest().id.clone(), ..whole })?)?;
    }
    let digests = shard.manifest().steps().filter_map(|step| parse_digest(step.digest.as_ref()?).ok());
    for digest in digests {
        if let Some(script) = Vault::of(cache_dir, shard).open(&digest) {
            vault.seal(&digest, &script)?;
        }
    }
    Ok(())
}

/// Whether this user started `run` with `step` as a confined one.
pub fn has_confined(cache_dir: &Path, run: &Run, step: &Step) -> bool {
    let is_it = |own: &Step| identity(own) == identity(step) && own.runtime == Runtime::Confined;
    remembered(cache_dir, run).is_some_and(|whole| whole.steps().any(is_it))
}

/// The whole manifest of `run`, if this user started it and it still has the same steps.
fn remembered(cache_dir: &Path, run: &Run) -> Option<Manifest> {
    let whole: Manifest = serde_json::from_slice(&Vault::of(cache_dir, run).open(GRANTS)?).ok()?;
    let has_same_steps = whole.steps().map(identity).eq(run.manifest().steps().map(identity));
    has_same_steps.then_some(whole)
}

fn identity(step: &Step) -> (&str, Option<&str>) {
    (&step.name, step.digest.as_deref())
}

/// The manifest whose steps and settings may be acted on for `run`.
pub fn recall(cache_dir: &Path, run: &Run, is_vouched_for: bool) -> Result<Manifest> {
    let stored = run.manifest();
    let id = &stored.id;
    let privileged = stored.steps().find(|step| needs_trust(step));
    let redacted = stored.steps().find(|step| lacks_keys(step));
    if privileged.is_none() && redacted.is_none() {
        return Ok(stored.clone());
    }
    if let Some(whole) = remembered(cache_dir, run) {
        return Ok(whole);
    }
    if let Some(step) = privileged
        && !is_vouched_for
    {
        let deed = if is_privileged(step) { "reach outside the sandbox" } else { "pass the default limits" };
        bail!(
            "run {id} was not started with this cache folder, and a run folder cannot grant anything: `{}` would \
             {deed}. If the steps in its manifest.json are yours, add {option}",
            step.name,
            option = spelled!("--trust", "trust=True")
        );
    }
    if let Some(step) = redacted {
        bail!(
            "run {id} needs keys that its folder does not keep, in the settings of `{}`; run its suite again",
            step.name
        );
    }
    Ok(stored.clone())
}

/// `step` of `run` with the config that it ran with. Nothing, if that was redacted and the run was started elsewhere.
pub fn restore_step(cache_dir: &Path, run: &Run, step: &Step) -> Option<Step> {
    if !step.is_redacted {
        return Some(step.clone());
    }
    let whole = remembered(cache_dir, run)?;
    let original = whole.steps().find(|original| identity(original) == identity(step))?;
    // So that its results are redacted as they were the first time.
    learn_keys_of_step(original);
    Some(Step { config: original.config.clone(), is_redacted: false, ..step.clone() })
}
