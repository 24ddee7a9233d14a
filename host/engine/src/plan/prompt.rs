//! An adapter's prompt, from wherever it is kept.

use std::path::Path;

use anyhow::{Context, Result};
use scorebox_model::PromptVersion;
use scorebox_suite::{Prompt, PromptRef, Spec};
use serde_json::Value;

use crate::engine::Engine;

pub fn read_prompt(engine: &Engine, reference: &PromptRef) -> Result<Prompt> {
    match reference {
        PromptRef::Registered(uri) => registered(engine, uri).with_context(|| format!("cannot read {uri}")),
        PromptRef::File(path) => Ok(Prompt { template: read_template(path)?, version: None }),
        PromptRef::Inline(template) => Ok(Prompt { template: template.clone(), version: None }),
    }
}

/// `adapter` with the template itself in its config, in place of whatever named it.
pub fn with_prompt(adapter: &Spec, prompt: Option<&Prompt>) -> Spec {
    let mut adapter = adapter.clone();
    if let Some(prompt) = prompt {
        adapter.config.remove("prompt_file");
        adapter.config.insert("prompt".into(), prompt.template.clone());
    }
    adapter
}

fn registered(engine: &Engine, uri: &str) -> Result<Prompt> {
    let registered = engine.mlflow()?.prompt(uri)?;
    let version = PromptVersion { name: registered.name, version: registered.version };
    Ok(Prompt { template: registered.template, version: Some(version) })
}

/// A `.json` file holds a list of messages, and any other the text of one.
fn read_template(path: &Path) -> Result<Value> {
    let text = fs_err::read_to_string(path)?;
    let text = text.trim_start_matches('\u{feff}');
    if path.extension().is_some_and(|extension| extension == "json") {
        return serde_json::from_str(text)
            .with_context(|| format!("{} is not a JSON list of messages", path.display()));
    }
    Ok(text.trim_end().into())
}
