//! The prompt registry, which MLflow keeps as registered models with tags.

use indexmap::IndexMap;
use scorebox_model::text::printable;
use scorebox_model::{Json, spelled};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Client;
use crate::client::{ApiRequest, Page, paged};
use crate::error::{EXISTS, Error, INVALID, MISSING, Result, unless};
use crate::runs::Pair;
use crate::text::python_json;

const IS_PROMPT: &str = "mlflow.prompt.is_prompt";
const TEXT: &str = "mlflow.prompt.text";
const KIND: &str = "_mlflow_prompt_type";
const EXPERIMENTS: &str = "_mlflow_experiment_ids";
const LONGEST_TEMPLATE: usize = 100_000;

/// One version of a prompt.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Prompt {
    /// The prompt's name.
    pub name: String,
    /// The version's number.
    pub version: String,
    /// A string, or a list of `{role, content}`.
    pub template: Value,
    /// The commit message.
    pub message: Option<String>,
    /// The aliases that point at this version.
    pub aliases: Vec<String>,
}

impl Prompt {
    /// The address of this very version.
    pub fn uri(&self) -> String {
        format!("prompts:/{}/{}", self.name, self.version)
    }
}

/// A prompt in the list of all.
#[derive(Clone, Debug, Serialize)]
pub struct PromptSummary {
    /// Its name.
    pub name: String,
    /// Its newest version.
    pub latest: Option<String>,
    /// The version that each alias points at.
    pub aliases: IndexMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Model {
    name: String,
    latest_versions: Vec<Version>,
    aliases: Vec<Alias>,
    tags: Vec<Pair>,
}

#[derive(Deserialize)]
struct Alias {
    alias: String,
    version: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    name: String,
    version: String,
    description: Option<String>,
    aliases: Vec<String>,
    tags: Vec<Pair>,
}

#[derive(Deserialize)]
struct ModelReply {
    registered_model: Model,
}

#[derive(Deserialize)]
struct VersionReply {
    model_version: Version,
}

fn tag<'a>(tags: &'a [Pair], key: &str) -> Option<&'a str> {
    tags.iter().find(|tag| tag.key == key).map(|tag| tag.value.as_str())
}

impl Model {
    fn latest(self) -> Option<Version> {
        self.latest_versions.into_iter().max_by_key(|version| version.version.parse::<u64>().ok())
    }
}

impl Version {
    fn into_prompt(self) -> Result<Prompt> {
        let text = tag(&self.tags, TEXT).ok_or_else(|| not_a_prompt(&self.name))?;
        let template = match tag(&self.tags, KIND) {
            Some("chat") => serde_json::from_str(text).map_err(|error| {
                Error::Usage(format!("the chat prompt `{}` is not a list of messages: {error}", printable(&self.name)))
            })?,
            _ => text.into(),
        };
        let message = self.description.filter(|message| !message.is_empty());
        Ok(Prompt { name: self.name, version: self.version, template, message, aliases: self.aliases })
    }
}

impl Client {
    /// The version that `uri` names: `prompts:/NAME/2`, `prompts:/NAME@ALIAS` or `prompts:/NAME@latest`.
    pub fn prompt(&self, uri: &str) -> Result<Prompt> {
        self.find_prompt(uri)?.ok_or_else(|| {
            Error::Usage(format!(
                "MLflow has no {}; {listing} shows what it has",
                printable(uri),
                listing = spelled!("`scorebox prompt list`", "mlflow.genai.search_prompts()")
            ))
        })
    }

    /// The same, if there is such a version.
    pub fn find_prompt(&self, uri: &str) -> Result<Option<Prompt>> {
        self.require_prompts()?;
        let parts = uri.strip_prefix("prompts:/").and_then(|rest| Some(rest.split_at(rest.find(['/', '@'])?)));
        let Some((name, selector)) = parts.filter(|(name, selector)| !name.is_empty() && selector.len() > 1) else {
            let uri = printable(uri);
            return Err(Error::Usage(format!("`{uri}` is not a prompt; write prompts:/NAME/2 or prompts:/NAME@ALIAS")));
        };
        let request = match selector.split_at(1) {
            ("/", version) if version != "latest" => ApiRequest::get("2.0/model-versions/get").with("version", version),
            (_, alias) => ApiRequest::get("2.0/registered-models/alias").with("alias", alias),
        };
        // A missing alias is an invalid parameter to the server.
        let reply = unless(INVALID, unless(MISSING, self.call::<VersionReply>(&request.with("name", name))))?;
        reply.flatten().map(|reply| reply.model_version.into_prompt()).transpose()
    }

    /// All prompts, by name.
    pub fn prompts(&self) -> Result<Vec<PromptSummary>> {
        self.require_prompts()?;
        let models = paged(|token| {
            let search = ApiRequest::get("2.0/registered-models/search")
                .with("filter", format!("tags.`{IS_PROMPT}` = 'true'"))
                .with("max_results", 1000)
                .with("page_token", token.unwrap_or_default());
            self.call::<Page<Model>>(&search)
        });
        let summary = |model: Model| PromptSummary {
            name: model.name.clone(),
            aliases: model.aliases.iter().map(|alias| (alias.alias.clone(), alias.version.clone())).collect(),
            latest: model.latest().map(|version| version.version),
        };
        models.map(|model| model.map(summary)).collect()
    }

    /// Adds a version to the prompt `name`, which is created if need be. `template` is a string, or a list of
    /// `{role, content}`.
    pub fn register_prompt(&self, name: &str, template: &Value, message: Option<&str>) -> Result<Prompt> {
        self.require_prompts()?;
        let (kind, text) = checked(name, template)?;
        let is_prompt = Pair::new(IS_PROMPT, "true");
        let experiments = format!(",{},", self.ensure_experiment(None)?);
        let create = json!({ "name": name, "tags": [is_prompt, Pair::new(EXPERIMENTS, &experiments)] });
        unless(EXISTS, self.send(&ApiRequest::post("2.0/registered-models/create", &create)))?;

        let model = self.model(name)?;
        let linked = tag(&model.tags, EXPERIMENTS).unwrap_or_default();
        if !linked.contains(&experiments) {
            let link = json!({ "name": name, "key": EXPERIMENTS, "value": linked.trim_end_matches(',').to_owned() + &experiments });
            self.send(&ApiRequest::post("2.0/registered-models/set-tag", &link))?;
        }

        let before = model.latest().map(|version| version.version);
        let is_ours =
            |latest: &Version| Some(&latest.version) != before.as_ref() && tag(&latest.tags, TEXT) == Some(&text);
        let find =
            || Ok(self.model(name)?.latest().filter(is_ours).map(|model_version| VersionReply { model_version }));
        let tags = [is_prompt, Pair::new(TEXT, &text), Pair::new(KIND, kind)];
        let create = json!({ "name": name, "source": "dummy-source", "description": message, "tags": tags });
        self.create(&ApiRequest::post("2.0/model-versions/create", &create), find)?.model_version.into_prompt()
    }

    /// Points `alias` of the prompt `name` at `version`.
    pub fn set_alias(&self, name: &str, alias: &str, version: &str) -> Result<()> {
        self.require_prompts()?;
        // This also keeps us off the aliases of models.
        let version = self.prompt(&format!("prompts:/{name}/{version}"))?.version;
        let body = json!({ "name": name, "alias": alias, "version": version });
        self.send(&ApiRequest::post("2.0/registered-models/alias", &body))
    }

    fn model(&self, name: &str) -> Result<Model> {
        let model =
            self.call::<ModelReply>(&ApiRequest::get("2.0/registered-models/get").with("name", name))?.registered_model;
        if tag(&model.tags, IS_PROMPT) == Some("true") { Ok(model) } else { Err(not_a_prompt(name)) }
    }
}

fn not_a_prompt(name: &str) -> Error {
    Error::Usage(format!("`{}` is a registered model in MLflow, not a prompt", printable(name)))
}

/// The kind of a template and its stored text.
fn checked(name: &str, template: &Value) -> Result<(&'static str, String)> {
    let refuse = |message: String| Err(Error::Usage(message));
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) {
        return refuse(format!("`{}` cannot name a prompt; use letters, digits and _ . -", printable(name)));
    }
    let is_message = |message: &Value| message["role"].is_string() && !message["content"].is_null();
    let (kind, text) = match template {
        Value::String(text) if !text.trim().is_empty() => ("text", text.clone()),
        Value::Array(list) if !list.is_empty() && list.iter().all(is_message) => ("chat", python_json(&Json::of(list))),
        _ => return refuse("a prompt must be text, or a list of messages with `role` and `content`".to_owned()),
    };
    if text.chars().count() > LONGEST_TEMPLATE {
        return refuse(format!("MLflow takes prompts of up to {LONGEST_TEMPLATE} characters, and this one is longer"));
    }
    Ok((kind, text))
}
