//! What names data, a run or a prompt. Only text that the user wrote becomes one of these: nothing turns a model's or a
//! dataset's text into a path or an address.

use std::convert::Infallible;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, anyhow, bail};
use scorebox_model::{MlflowAddress, PromptVersion};
use scorebox_syntax::template;
use serde_json::Value;

use crate::spec::Spec;

const PROMPT_FILE_ENDINGS: [&str; 5] = [".txt", ".md", ".json", ".prompt", ".jinja"];

/// Where a run's rows come from.
#[derive(Clone, Debug, PartialEq)]
pub enum DataRef {
    /// Anything that is none of the others.
    File(PathBuf),
    /// `-`.
    Stdin,
    /// `run:RUN`: its rows, and its predictions if it has any.
    Run(RunRef),
    /// `mlflow:/…`.
    Mlflow {
        /// What it means.
        address: MlflowAddress,
        /// As it was written, for messages and the manifest.
        text: String,
    },
}

impl FromStr for DataRef {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if MlflowAddress::is_meant(text) {
            let address = text.parse().map_err(|cause: String| anyhow!(cause))?;
            return Ok(Self::Mlflow { address, text: text.to_owned() });
        }
        Ok(match text.strip_prefix("run:") {
            Some(run) => Self::Run(run.into()),
            None if text == "-" => Self::Stdin,
            None => Self::File(text.into()),
        })
    }
}

impl fmt::Display for DataRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(formatter),
            Self::Stdin => formatter.write_str("-"),
            Self::Run(run) => write!(formatter, "run:{run}"),
            Self::Mlflow { text, .. } => formatter.write_str(text),
        }
    }
}

/// A stored run.
#[derive(Clone, Debug, PartialEq)]
pub enum RunRef {
    /// `latest`, an id, the start of one, a name or a folder. Only the store can tell which.
    Local(String),
    /// The id in `mlflow:/runs/ID`.
    Mlflow(String),
}

impl From<&str> for RunRef {
    fn from(text: &str) -> Self {
        match text.parse() {
            Ok(MlflowAddress::Run(id)) => Self::Mlflow(id),
            _ => Self::Local(text.to_owned()),
        }
    }
}

impl FromStr for RunRef {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.into())
    }
}

impl fmt::Display for RunRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(text) => formatter.write_str(text),
            Self::Mlflow(id) => write!(formatter, "mlflow:/runs/{id}"),
        }
    }
}

/// Where people's labels for the rows of a run are.
#[derive(Clone, Debug, PartialEq)]
pub enum LabelsRef {
    /// A field of each row, such as `expectations.verdict`.
    Field(String),
    /// The name in `mlflow:NAME`, which is that of human assessments.
    Mlflow(String),
}

impl From<&str> for LabelsRef {
    fn from(text: &str) -> Self {
        match text.strip_prefix("mlflow:") {
            Some(name) => Self::Mlflow(name.to_owned()),
            None => Self::Field(text.to_owned()),
        }
    }
}

/// `prompts:/NAME/VERSION` or `prompts:/NAME@ALIAS`, where nothing but a registered prompt can be meant.
#[derive(Clone, Debug, PartialEq)]
pub struct PromptAddress(String);

impl PromptAddress {
    /// Whichever version of the prompt `name` has `alias`.
    pub fn of_alias(name: &str, alias: &str) -> Self {
        Self(format!("prompts:/{name}@{alias}"))
    }

    /// With its scheme, and its version or alias.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// The scheme may be left out, and a name alone means the latest version.
impl From<&str> for PromptAddress {
    fn from(text: &str) -> Self {
        let prompt = text.trim_start_matches("prompts:/");
        if prompt.contains(['/', '@']) { Self(format!("prompts:/{prompt}")) } else { Self::of_alias(prompt, "latest") }
    }
}

impl fmt::Display for PromptAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// Where an adapter's prompt is.
#[derive(Clone, Debug, PartialEq)]
pub enum PromptRef {
    /// A `prompts:/…` address.
    Registered(String),
    /// Text, or in a `.json` file a list of messages.
    File(PathBuf),
    /// The template itself, whatever it looks like.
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
    /// What the `prompt` or `prompt_file` of `adapter` names.
    pub(crate) fn of(adapter: &Spec) -> Result<Option<Self>> {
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

fn is_file_name(text: &str) -> bool {
    let is_template = template::placeholders(text).next().is_some();
    !is_template && PROMPT_FILE_ENDINGS.iter().any(|ending| text.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_told_apart_once_and_prints_as_it_was_written() {
        let parse = |text: &str| text.parse::<DataRef>().unwrap();
        assert_eq!(parse("-"), DataRef::Stdin);
        assert_eq!(parse("./run:1.csv"), DataRef::File("./run:1.csv".into()));
        assert_eq!(parse("run:mlflow:/runs/ab"), DataRef::Run(RunRef::Mlflow("ab".into())));
        for text in ["-", "a b.csv", "run:latest", "run:mlflow:/runs/ab", "mlflow:/traces?filter=a+%3D+1"] {
            assert_eq!(parse(text).to_string(), text);
        }
        assert!("mlflow:/run/1".parse::<DataRef>().unwrap_err().to_string().contains("mlflow:/runs/ID"));
    }
}
