//! An adapter's prompt, from wherever it is kept.
//!
//! Only what the user wrote in a SPEC is a [`PromptRef`]. What comes from a file, the registry or a model is a
//! [`Prompt`], and nothing turns that back into a path or an address.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use scorebox_store::PromptVersion;
use serde_json::Value;

use crate::{Engine, Spec};

const FILE_ENDINGS: [&str; 5] = [".txt", ".md", ".json", ".prompt", ".jinja"];

/// Where the user says that a prompt is.
enum PromptRef {
    /// A `prompts:/…` address.
    Registered(String),
    File(PathBuf),
    Inline(Value),
}

/// A prompt itself.
#[derive(Clone, Debug)]
pub struct Prompt {
    /// Text, or a list of messages.
    pub template: Value,
    /// Its place in MLflow's registry.
    pub version: Option<PromptVersion>,
}

impl PromptRef {
    fn of(adapter: &Spec) -> Result<Option<Self>> {
        let source = &adapter.source;
        Ok(Some(match (adapter.config.get("prompt"), adapter.config.get("prompt_file")) {
            (None, None) => return Ok(None),
            (Some(_), Some(_)) => bail!("`{source}` has both `prompt` and `prompt_file`; keep one"),
            (None, Some(Value::String(file))) => Self::File(adapter.folder.join(file)),
            (None, Some(other)) => bail!("the `prompt_file` of `{source}` is {other}; write a path in quotes"),
            (Some(Value::String(text)), None) if text.starts_with("prompts:/") => Self::Registered(text.clone()),
            (Some(Value::String(text)), None) if is_file_name(text) => Self::File(adapter.folder.join(text)),
            (Some(template), None) => Self::Inline(template.clone()),
        }))
    }
}

impl Prompt {
    /// A prompt that no registry holds.
    pub fn unregistered(template: Value) -> Self {
        Self { template, version: None }
    }
}

impl Engine {
    /// The prompt of `adapter`, if it has one.
    pub(crate) fn prompt_of(&self, adapter: &Spec) -> Result<Option<Prompt>> {
        if let Some(resolved) = &adapter.prompt {
            return Ok(Some(resolved.clone()));
        }
        let Some(reference) = PromptRef::of(adapter)? else { return Ok(None) };
        Ok(Some(match reference {
            PromptRef::Registered(uri) => self.registered_prompt(&uri).with_context(|| format!("cannot read {uri}"))?,
            PromptRef::File(path) => Prompt::unregistered(read_template(&path)?),
            PromptRef::Inline(template) => Prompt::unregistered(template),
        }))
    }

    /// Puts the prompt of `adapter` into its config, and gives its registered version.
    pub(crate) fn settle_prompt(&self, adapter: &mut Spec) -> Result<Option<PromptVersion>> {
        let Some(prompt) = self.prompt_of(adapter)? else { return Ok(None) };
        adapter.config.remove("prompt_file");
        adapter.config.insert("prompt".into(), prompt.template.clone());
        Ok(adapter.prompt.insert(prompt).version.clone())
    }

    fn registered_prompt(&self, uri: &str) -> Result<Prompt> {
        let registered = self.mlflow()?.prompt(uri)?;
        let version = PromptVersion { name: registered.name, version: registered.version };
        Ok(Prompt { template: registered.template, version: Some(version) })
    }
}

fn is_file_name(text: &str) -> bool {
    !text.contains("{{") && FILE_ENDINGS.iter().any(|ending| text.ends_with(ending))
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
