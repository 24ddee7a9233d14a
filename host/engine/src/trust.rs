//! A run folder may come from anyone, and is shown to anyone. So it holds no secret, and it cannot grant anything:
//! what a run was allowed is kept in the user's private cache, and `resume` takes it from there.
//!
//! That record may hold a key that the user typed into a header, and caches get shared too. So it is masked with a
//! one-time pad that lies in the run folder: neither half says anything alone.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use scorebox_model::{Failure, Limits, Object, Step, digest};
use scorebox_store::{Manifest, Run};
use serde_json::Value;

const PAD: &str = "grants.pad";
const HIDDEN: &str = "[hidden]";

/// Whether `step` reaches anything outside the sandbox.
pub fn is_privileged(step: &Step) -> bool {
    // A step without plugin bytes is a program, whatever runtime a manifest claims for it.
    !step.is_pure() || step.digest.is_none() || !step.access.read.is_empty()
}

/// Whether `step` may take more of the machine than a plugin gets by default. The timeout bounds its fuel.
pub fn has_raised_limits(step: &Step) -> bool {
    let (limits, default) = (step.limits, Limits::default());
    limits.timeout_ms > default.timeout_ms
        || limits.memory_bytes > default.memory_bytes
        || limits.output_bytes > default.output_bytes
}

fn needs_trust(step: &Step) -> bool {
    is_privileged(step) || has_raised_limits(step)
}

fn record_path(cache_dir: &Path, manifest: &Manifest) -> PathBuf {
    cache_dir.join("grants-v1").join(&manifest.id)
}

fn masked(bytes: &[u8], pad: &[u8]) -> Vec<u8> {
    bytes.iter().zip(pad).map(|(byte, pad)| byte ^ pad).collect()
}

/// Keeps the `whole` manifest of the run in `folder`, if it has privileges or raised limits.
pub fn remember(cache_dir: &Path, folder: &Path, whole: &Manifest) -> Result<()> {
    if whole.steps().any(needs_trust) {
        let (record, path) = (serde_json::to_vec(whole)?, record_path(cache_dir, whole));
        let mut pad = vec![0; record.len()];
        getrandom::fill(&mut pad).map_err(|cause| anyhow!("{cause}"))?;
        path.parent().map(fs_err::create_dir_all).transpose()?;
        // Without the digest, whoever holds the folder could rewrite the record by changing the pad.
        fs_err::write(path, [digest(&pad).into_bytes(), masked(&record, &pad)].concat())?;
        fs_err::write(folder.join(PAD), pad)?;
    }
    Ok(())
}

fn remembered(cache_dir: &Path, run: &Run) -> Option<Manifest> {
    let (record, pad) =
        (fs_err::read(record_path(cache_dir, run.manifest())).ok()?, fs_err::read(run.folder().join(PAD)).ok()?);
    let (pad_digest, record) = record.split_at_checked(64)?;
    (pad_digest == digest(&pad).as_bytes()).then(|| serde_json::from_slice(&masked(record, &pad)).ok())?
}

/// The manifest whose steps and settings may be acted on for `run`.
pub fn recall(cache_dir: &Path, run: &Run, is_vouched_for: bool) -> Result<Manifest> {
    let stored = run.manifest();
    let Some(privileged) = stored.steps().find(|step| needs_trust(step)) else { return Ok(stored.clone()) };
    let identities =
        |manifest: &Manifest| manifest.steps().map(|step| (step.name.clone(), step.digest.clone())).collect::<Vec<_>>();
    if let Some(whole) = remembered(cache_dir, run).filter(|whole| identities(whole) == identities(stored)) {
        return Ok(whole);
    }
    let (id, name) = (&stored.id, &privileged.name);
    let deed = if is_privileged(privileged) { "reach outside the sandbox" } else { "pass the default limits" };
    ensure!(
        is_vouched_for,
        "run {id} was not started with this cache folder, and a run folder cannot grant anything: `{name}` would \
         {deed}. If the steps in its manifest.json are yours, add --trust"
    );
    let has_hidden = stored.steps().any(|step| serde_json::to_string(step).is_ok_and(|text| text.contains(HIDDEN)));
    ensure!(!has_hidden, "run {id} needs keys that its folder does not keep; run its suite again");
    Ok(stored.clone())
}

/// An empty file that lets `run` read its dataset, and no other file, for as long as it lacks rows.
pub struct ReadingPass(PathBuf);

impl ReadingPass {
    pub fn of(cache_dir: &Path, manifest: &Manifest) -> Self {
        let name = digest(format!("{} {}", manifest.id, manifest.dataset.source).as_bytes());
        Self(cache_dir.join("reading-v1").join(name))
    }

    /// If the cache cannot be written, `resume` asks for `--trust`.
    pub fn issue(&self) {
        let _ = self.0.parent().map(fs_err::create_dir_all);
        let _ = fs_err::write(&self.0, "");
    }

    pub fn is_issued(&self) -> bool {
        self.0.exists()
    }

    pub fn withdraw(&self) {
        let _ = fs_err::remove_file(&self.0);
    }
}

/// `manifest` without the places where users put keys: header values, the credentials and query of an address, and
/// settings and arguments with names such as `api_key`.
pub fn without_secrets(mut manifest: Manifest) -> Manifest {
    for step in manifest.predict.iter_mut().chain(&mut manifest.scorers) {
        step.source = without_credentials(&step.source);
        // The config of a pure step is all that `resume` and `verify` have of it, and it can send nothing anywhere.
        if step.is_pure() {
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
        if let Some(Value::Array(arguments)) = step.config.get_mut("run") {
            hide_arguments(arguments);
        }
        hide_fields(&mut step.config);
    }
    manifest
}

/// `failure` without the header and query values of `step`, which a server's error page may repeat.
pub fn without_echoes(step: &Step, mut failure: Failure) -> Failure {
    const SHORTEST_KEY: usize = 8;
    let headers =
        step.config.get("headers").and_then(Value::as_object).into_iter().flat_map(|headers| headers.values());
    let query = step.config.get("url").and_then(|url| url.as_str()?.split_once('?')).map_or("", |(_, query)| query);
    let in_query = query.split('&').filter_map(|pair| Some(pair.split_once('=')?.1));
    for value in headers.filter_map(Value::as_str).chain(in_query).filter(|value| value.len() >= SHORTEST_KEY) {
        for text in [&mut failure.message].into_iter().chain(&mut failure.details) {
            *text = text.replace(value, HIDDEN);
        }
    }
    failure
}

fn names_a_secret(name: &str) -> bool {
    const ENDINGS: [&str; 6] = ["key", "apikey", "token", "secret", "password", "authorization"];
    let last_word = name.rsplit(['-', '_']).next().unwrap_or(name);
    ENDINGS.iter().any(|ending| last_word.eq_ignore_ascii_case(ending))
}

/// Hides the values in `--token VALUE`, `API_KEY=VALUE` and `Authorization: VALUE`.
fn hide_arguments(arguments: &mut [Value]) {
    let mut is_secret = false;
    for argument in arguments {
        let Value::String(text) = argument else { continue };
        let is_flag = text.starts_with('-') && !text.contains('=') && names_a_secret(text);
        *text = match text.find(['=', ':']).filter(|at| names_a_secret(&text[..*at])) {
            _ if is_secret => HIDDEN.into(),
            Some(at) => format!("{}{HIDDEN}", &text[..=at]),
            None => without_credentials(text),
        };
        is_secret = is_flag;
    }
}

fn hide_fields(fields: &mut Object) {
    for (name, field) in fields {
        match field {
            Value::String(text) if names_a_secret(name) => *text = HIDDEN.into(),
            Value::Object(inner) => hide_fields(inner),
            _ => {}
        }
    }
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
