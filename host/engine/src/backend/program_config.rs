//! What the configs of all programs have in common.

use std::path::Path;

use anyhow::Result;
use scorebox_model::Object;
use scorebox_suite::Spec;
use serde_json::Value;

const FOLDER_KEY: &str = "cwd";
/// The source of the one program that takes `cache` too.
pub(super) const PYTHON: &str = "python";

/// The folder that a program with `config` runs in.
pub fn working_folder(config: &Object) -> Option<&Path> {
    config.get(FOLDER_KEY)?.as_str().map(Path::new)
}

/// `config` without what differs between machines that run the same program, each in a checkout of its own.
pub fn portable_config(config: &Object) -> Object {
    let mut config = config.clone();
    config.remove(FOLDER_KEY);
    config
}

/// A program's config, with the folder that it runs in settled, so that `resume` works from anywhere.
pub fn program_config(spec: &Spec) -> Result<Object> {
    let mut config = spec.config.clone();
    let folder = Path::new(".").join(&spec.folder).join(working_folder(&config).unwrap_or(Path::new("")));
    config.insert(FOLDER_KEY.into(), std::path::absolute(folder)?.to_string_lossy().into());
    config.extend(model_keys(spec));
    if let Some(cache) = spec.cache.filter(|_| spec.source == PYTHON) {
        config.insert("cache".into(), cache.into());
    }
    Ok(config)
}

/// The host calls no model for a program, so these keys are the program's to take or to refuse.
fn model_keys(spec: &Spec) -> Object {
    let mut keys = Object::new();
    if let Some(model) = &spec.model {
        keys.insert("model".into(), model.as_str().into());
    }
    if let Some(base_url) = &spec.base_url {
        keys.insert("base_url".into(), base_url.as_str().into());
    }
    if !spec.extra_headers.is_empty() {
        keys.insert("extra_headers".into(), Value::from_iter(spec.extra_headers.clone()));
    }
    if !spec.inference_params.is_empty() {
        keys.insert("inference_params".into(), spec.inference_params.clone().into());
    }
    keys
}
