//! `manifest.json` on disk, and whether it is still as it was written.

use std::path::Path;

use scorebox_model::MAX_REPEAT;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::manifest::FORMAT;
use crate::{Error, MAX_SCORERS, MAX_SLICE_TAGS, Manifest, private, size};

/// A language runtime and its payload.
const MAX_PLUGIN_PARTS: usize = 2;

const CHECKSUM: &str = "rules_checksum";
/// The settings that decide a run's scores and verdict, and that no other file of the folder could confirm. A change
/// to these lists would make every stored checksum wrong.
const RULES_OF_RUN: [&str; 8] =
    ["/answer", "/seed", "/repeat", "/slices", "/gates", "/max_errors", "/dataset/limit", "/dataset/sample"];
const RULES_OF_STEP: [&str; 11] = [
    "name",
    "entry",
    "config",
    "plan",
    "renamed",
    "aggregations",
    "pass_if",
    "direction",
    "when",
    "on_error",
    "isolation",
];

/// What must be known before the rest is parsed.
#[derive(Deserialize)]
struct Outline {
    format: u32,
    #[serde(default)]
    scorers: Vec<IgnoredAny>,
}

impl Manifest {
    /// Reads and checks a manifest, which may have been made elsewhere.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = size::read_file(path)?;
        size::check_json(path, &bytes)?;
        let damaged = |cause| Error::damaged(path, cause);
        let out_of_range = || Error::damaged(path, "the number of repeats, scorers, slices or plugins is out of range");
        let outline: Outline = serde_json::from_slice(&bytes).map_err(damaged)?;
        if outline.format > FORMAT {
            return Err(Error::NewerFormat(path.to_owned()));
        }
        if outline.scorers.len() > MAX_SCORERS {
            return Err(out_of_range());
        }
        let manifest: Self = serde_json::from_slice(&bytes).map_err(damaged)?;
        // Ids and digests become file names.
        let is_plain = |name: &String| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let has_plain_ids = is_plain(&manifest.id) && manifest.matrix.iter().all(|matrix| is_plain(&matrix.id));
        if !has_plain_ids || !manifest.plugins.values().flatten().all(is_plain) {
            return Err(Error::damaged(path, "an id or digest is not made of letters and digits"));
        }
        if !(1..=MAX_REPEAT).contains(&manifest.repeat)
            || manifest.slices.len() > MAX_SLICE_TAGS
            || manifest.plugins.len() > MAX_SCORERS + 1
            || manifest.plugins.values().any(|parts| parts.len() > MAX_PLUGIN_PARTS)
        {
            return Err(out_of_range());
        }
        Ok(manifest)
    }

    /// Replaces the file at `path` in one step.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let mut json = to_json(self);
        json[CHECKSUM] = rules_checksum(&json).into();
        let text = format!("{json:#}");
        // A manifest that is too large to be read would cost the whole run.
        size::check_file(path, text.len() as u64)?;
        let draft = path.with_extension("draft");
        private::write(&draft, text.as_bytes())?;
        Ok(fs_err::rename(draft, path)?)
    }
}

/// Whether the rules in the file at `path` differ from those that it was written with. The first release kept no
/// checksum. This shows a slip or damage, and not a forger, who can compute one.
pub fn has_changed_rules(path: &Path) -> Result<bool, Error> {
    let json = read_json(path)?;
    Ok(json.get(CHECKSUM).is_some_and(|recorded| *recorded != rules_checksum(&json)))
}

/// Refuses the file at `path` if writing `manifest`, which was read from it, would drop any of it.
pub fn check_can_be_rewritten(path: &Path, manifest: &Manifest) -> Result<(), Error> {
    let mut rewritten = to_json(manifest);
    rewritten[CHECKSUM] = Value::Null;
    match dropped_key(&read_json(path)?, &rewritten) {
        Some(key) => {
            let key = scorebox_model::text::excerpt(key, 40);
            Err(Error::damaged(path, format!("it has the key {key:?}, unless that is from a newer scorebox")))
        }
        None => Ok(()),
    }
}

fn dropped_key<'a>(stored: &'a Value, rewritten: &Value) -> Option<&'a str> {
    match stored {
        Value::Object(fields) => fields.iter().find_map(|(key, field)| match rewritten.get(key) {
            Some(kept) => dropped_key(field, kept),
            None if field.is_null() => None,
            None => Some(key.as_str()),
        }),
        Value::Array(items) => items.iter().enumerate().find_map(|(place, item)| dropped_key(item, &rewritten[place])),
        _ => None,
    }
}

fn rules_checksum(manifest: &Value) -> String {
    let mut rules: Vec<Option<&Value>> = RULES_OF_RUN.iter().map(|pointer| manifest.pointer(pointer)).collect();
    let scorers = manifest["scorers"].as_array().into_iter().flatten();
    for step in scorers.chain([&manifest["predict"]]) {
        rules.extend(RULES_OF_STEP.iter().map(|key| step.get(key)));
    }
    format!("{:08x}", crc32fast::hash(to_json(&rules).to_string().as_bytes()))
}

fn read_json(path: &Path) -> Result<Value, Error> {
    serde_json::from_slice(&size::read_file(path)?).map_err(|cause| Error::damaged(path, cause))
}

fn to_json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("a manifest has a JSON form")
}
