//! `SOURCE[#NAME][(KEY=VALUE, …)]`, and the same as a table in a suite file.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use schemars::JsonSchema;
use scorebox_model::secret::learn_keys_in;
use scorebox_model::{Aggregation, Direction, Grant, Isolation, Object, OnError, SecretHeader, Threshold};
use serde::Deserialize;
use serde_json::Value;

use crate::limits::LimitSettings;
use crate::table::{from_object, from_toml, keys_of};

/// A plugin, perhaps one entry of it, and how to run it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["use"]))]
pub struct Spec {
    /// A built-in's name, a path, or an `oci://` or `https://` address, with `#NAME` to pick one entry.
    #[serde(rename = "use")]
    pub source: String,
    /// The name of its feedback and metrics.
    pub name: Option<String>,
    /// Its metrics; by default the mean.
    pub aggregations: Option<Vec<Aggregation>>,
    /// What makes a number a pass, such as `>= 0.7`.
    #[schemars(with = "Option<String>")]
    pub pass_if: Option<Threshold>,
    /// Which way is good. `pass_if` implies it.
    pub direction: Option<Direction>,
    /// Score only the rows whose fields have these values, as in `{ "tags.kind" = "rag" }`. A list means any of them.
    pub when: Object,
    /// With `fail`, an error counts as a failed row with the worst value.
    pub on_error: OnError,
    /// What one call may use.
    pub limits: LimitSettings,
    /// What it may reach outside the sandbox.
    pub allow: Grant,
    /// How many rows share an instance; by default a chunk, unless the plugin says whether it keeps state.
    pub isolation: Option<Isolation>,
    /// The digest that the plugin's bytes must have.
    pub sha256: Option<String>,
    /// Its model, as `provider:/name`.
    pub model: Option<String>,
    /// The model's endpoint, in place of the provider's.
    pub base_url: Option<String>,
    /// Headers for the model's endpoint.
    pub extra_headers: IndexMap<String, String>,
    /// Sampling settings for the model.
    pub inference_params: Object,
    /// Headers that the host adds to its requests, from environment variables.
    pub secrets: Vec<SecretHeader>,
    /// Whether replies are cached.
    pub cache: Option<bool>,
    /// The entry after `#`.
    #[serde(skip)]
    pub entry: Option<String>,
    /// The keys that are not the host's.
    #[serde(skip)]
    pub config: Object,
    /// What its paths are relative to.
    #[serde(skip)]
    pub folder: PathBuf,
    /// All keys but `use` as they were written, for [`Spec::with`].
    #[serde(skip)]
    pub written: Object,
}

impl Spec {
    /// Reads a SPEC string or a table with `use`, whose paths are relative to `folder`.
    pub fn from_value(value: Value, folder: &Path) -> Result<Self> {
        let mut keys = match value {
            Value::String(_) => Object::from_iter([("use".to_owned(), value)]),
            Value::Object(table) => table,
            other => bail!("{other} is neither a SPEC string nor a table with `use`"),
        };
        let Some(Value::String(text)) = keys.remove("use") else {
            bail!("`use` is missing; name a built-in or a plugin, as in use = \"exact_match\"");
        };
        // The errors below quote the text.
        learn_keys_in(&text);
        let (source, arguments) = split_arguments(text.trim())?;
        let host_keys = keys_of::<Self>();
        let written: Object = arguments.into_iter().chain(keys).collect();
        let (host, config) = written.clone().into_iter().partition(|(key, _)| host_keys.contains(key));
        let (source, entry) = match source.rsplit_once('#') {
            Some((plugin, entry)) if !folder.join(source).exists() => (plugin, Some(entry.to_owned())),
            _ => (source, None),
        };
        if source.is_empty() {
            bail!("`{text}` names no scorer; write a built-in's name or a plugin's path first");
        }
        let settings: Self = from_object(host).with_context(|| format!("in `{source}`"))?;
        Ok(Self { source: source.to_owned(), entry, config, folder: folder.to_owned(), written, ..settings })
    }

    /// This SPEC as if it had been written with `values` too. A key with dots reaches into a table.
    pub(crate) fn with<'a>(&self, values: impl Iterator<Item = (&'a str, Value)>) -> Result<Self> {
        let mut table = Value::Object(self.written.clone());
        for (key, value) in values {
            let mut place = &mut table;
            for part in key.split('.') {
                ensure!(place.is_object() || place.is_null(), "`{key}` reaches into a value that is no table");
                place = &mut place[part];
            }
            *place = value;
        }
        if table.get("use").is_some() {
            return Self::from_value(table, &self.folder);
        }
        table["use"] = "predict".into();
        Ok(Self { source: self.source.clone(), entry: self.entry.clone(), ..Self::from_value(table, &self.folder)? })
    }

    /// `SOURCE[#NAME]`, for messages.
    pub fn label(&self) -> String {
        self.entry.as_ref().map_or_else(|| self.source.clone(), |entry| format!("{}#{entry}", self.source))
    }
}

impl FromStr for Spec {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::from_value(text.into(), Path::new(""))
    }
}

fn split_arguments(text: &str) -> Result<(&str, Object)> {
    let Some(opened) = text.strip_suffix(')') else {
        if text.split_once('(').is_some_and(|(_, rest)| rest.contains('=')) {
            bail!("the arguments of `{}` lack their closing `)`", text.split('(').next().unwrap_or(text));
        }
        return Ok((text, Object::new()));
    };
    // A path may have parentheses of its own, as in `scorers (1).py(limit=3)`.
    let start = opened.match_indices('(').map(|(at, _)| at).find(|at| {
        let rest = &opened[at + 1..];
        rest.find(['=', ')']).is_none_or(|next| rest[next..].starts_with('='))
    });
    let (source, arguments) = opened.split_at(start.with_context(|| format!("`{text}` has a `)` too many"))?);
    let table = format!("{{{}}}", &arguments[1..]).parse::<toml::Value>().map_err(|cause| {
        anyhow!(
            "the arguments of `{source}` are not TOML: {}; write KEY=VALUE with commas between and text in quotes, \
             as in 'response_length(max_length=180, unit=\"words\")'",
            cause.message().trim_end()
        )
    })?;
    Ok((source.trim_end(), from_toml(table).as_object().cloned().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use scorebox_model::Limits;
    use serde_json::json;

    use super::*;

    #[test]
    fn host_keys_are_kept_apart_from_the_config() {
        let spec: Spec = r#"team (1).wasm#cites(name="c", pattern='a(b)#', limits={memory="1MiB"})"#.parse().unwrap();
        assert_eq!((spec.source.as_str(), spec.entry.as_deref()), ("team (1).wasm", Some("cites")));
        assert_eq!(spec.name.as_deref(), Some("c"));
        assert_eq!(spec.limits.over(Limits::default()).memory_bytes, 1 << 20);
        assert_eq!(Value::Object(spec.config), json!({"pattern": "a(b)#"}));
    }

    #[test]
    fn a_mistake_is_named() {
        let error = |text: &str| format!("{:#}", text.parse::<Spec>().unwrap_err());
        assert!(error("contains(value=hello)").contains("text in quotes"));
        assert!(error("contains(value='a'").contains("closing `)`"));
        assert!(error("contains(limits={memry='1MiB'})").contains("did you mean `memory`?"));
        assert!(error("contains(pass_if='0.7')").contains("pass_if"));
        assert!(error("(a=1)").contains("names no scorer"));
    }

    #[test]
    fn no_text_panics_the_parser() {
        let pieces = ["a", "(", ")", "#", "=", "\"", "é", ",", "{", "}", "limits", "name", "1", " ", "nan", "\n"];
        let mut random = fastrand::Rng::with_seed(7);
        let parsed = (0..5000).filter(|_| {
            let text: String = (0..random.usize(..9)).map(|_| random.choice(pieces).unwrap()).collect();
            text.parse::<Spec>().is_ok()
        });
        assert!((1..5000).contains(&parsed.count()));
    }
}
