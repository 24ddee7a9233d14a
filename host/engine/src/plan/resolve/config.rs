//! The keys of a SPEC that are not the host's.

use anyhow::{Result, bail};
use scorebox_model::text::did_you_mean;
use scorebox_model::{Entry, Object};
use scorebox_suite::{Spec, keys_of};

/// What other tools call `pass_if`.
const THRESHOLD_KEYS: [&str; 4] = ["threshold", "min_score", "pass_threshold", "cutoff"];

/// The keys that `entry` takes, unless it takes any.
fn keys(entry: &Entry) -> Option<&Object> {
    let schema = entry.config.as_ref()?;
    let is_closed = schema.get("additionalProperties").is_none_or(|more| *more == false);
    schema.get("properties")?.as_object().filter(|_| is_closed)
}

/// The part of `config` that is for `entry`. Where a plugin's entries share one config, each gets the keys that it knows.
pub fn of_entry(entry: &Entry, mut config: Object) -> Object {
    config.retain(|key, _| keys(entry).is_none_or(|keys| keys.contains_key(key)));
    config
}

/// Refuses a key that none of `entries` takes.
pub fn check_keys(config: &Object, entries: &[&Entry]) -> Result<()> {
    let Some(known) = entries.iter().map(|entry| keys(entry)).collect::<Option<Vec<_>>>() else { return Ok(()) };
    let known: Vec<&str> = known.into_iter().flat_map(Object::keys).map(String::as_str).collect();
    // MLflow's scorers all take a description, which changes no result.
    let Some(unknown) = config.keys().find(|key| !known.contains(&key.as_str()) && *key != "description") else {
        return Ok(());
    };
    let host_keys = keys_of::<Spec>();
    let hint = match &config[unknown] {
        bound if THRESHOLD_KEYS.contains(&unknown.as_str()) && bound.is_number() => {
            format!("; to make its number a pass or a fail, write pass_if=\">= {bound}\"")
        }
        _ => did_you_mean(unknown, known.iter().copied().chain(host_keys.iter().map(String::as_str))),
    };
    let takes = if known.is_empty() { "it has no config".to_owned() } else { format!("it takes {}", known.join(", ")) };
    bail!("unknown key `{unknown}` ({takes}){hint}")
}
