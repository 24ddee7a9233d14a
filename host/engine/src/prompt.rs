//! An adapter's prompt, from wherever it is kept.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use scorebox_store::PromptVersion;
use serde_json::Value;

use crate::{Engine, Spec};

const FILE_ENDINGS: [&str; 5] = [".txt", ".md", ".json", ".prompt", ".jinja"];

impl Engine {
    /// Replaces a `prompts:/…` address or a file in the config of `adapter` by the prompt itself.
    pub fn resolve_prompt(&self, adapter: &mut Spec) -> Result<Option<PromptVersion>> {
        let config = &mut adapter.config;
        let prompt = config.get("prompt").and_then(Value::as_str).map(str::to_owned);
        if let Some(uri) = prompt.as_ref().filter(|prompt| prompt.starts_with("prompts:/")) {
            let registered = self
                .mlflow()
                .and_then(|mlflow| Ok(mlflow.prompt(uri)?))
                .with_context(|| format!("cannot read {uri}"))?;
            config.insert("prompt".into(), registered.template);
            return Ok(Some(PromptVersion { name: registered.name, version: registered.version }));
        }
        let is_file_name =
            |prompt: &String| !prompt.contains("{{") && FILE_ENDINGS.iter().any(|ending| prompt.ends_with(ending));
        let file = config.remove("prompt_file").and_then(|file| Some(file.as_str()?.to_owned()));
        ensure!(
            file.is_none() || !config.contains_key("prompt"),
            "`{}` has both `prompt` and `prompt_file`; keep one",
            adapter.source
        );
        if let Some(file) = file.or(prompt.filter(is_file_name)) {
            config.insert("prompt".into(), read_prompt(&adapter.folder.join(file))?);
        }
        Ok(None)
    }
}

/// A `.json` file holds a list of messages, and any other the text of one.
fn read_prompt(path: &Path) -> Result<Value> {
    let text = fs_err::read_to_string(path)?;
    let text = text.trim_start_matches('\u{feff}');
    if path.extension().is_some_and(|extension| extension == "json") {
        return serde_json::from_str(text)
            .with_context(|| format!("{} is not a JSON list of messages", path.display()));
    }
    Ok(text.trim_end().into())
}
