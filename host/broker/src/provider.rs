//! From a model URI and MLflow's environment variables to an address and a credential.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::HeaderName;
use scorebox_model::{Environment, Redactor, Secret, Variable};
use url::Url;

use crate::credential::{Credential, Issuer, sensitive};
use crate::wire::Wire;
use crate::{SetupError, address};

/// Providers that differ from OpenAI by address alone. Each reads `NAME_API_KEY` and `NAME_API_BASE`.
const COMPATIBLE: [(&str, &str); 6] = [
    ("deepseek", "https://api.deepseek.com/v1"),
    ("groq", "https://api.groq.com/openai/v1"),
    ("mistral", "https://api.mistral.ai/v1"),
    ("openrouter", "https://openrouter.ai/api/v1"),
    ("togetherai", "https://api.together.xyz/v1"),
    ("xai", "https://api.x.ai/v1"),
];
const CHAT_PATH: &str = "/chat/completions";
const COMPATIBLE_WIRE: Wire = Wire::OpenAi { max_completion_tokens: false };

/// Where one model is served.
pub(crate) struct ModelRoute<'a> {
    /// The model as its provider calls it.
    pub name: &'a str,
    pub wire: Wire,
    pub url: Url,
    pub credential: Credential,
    /// The variable that chose the address, if one did.
    pub chosen_by: Option<Variable<'a>>,
}

/// The provider and the name in `provider:/name`.
pub(crate) fn split(uri: &str) -> Result<(&str, &str), SetupError> {
    let parts = uri.split_once(":/").map(|(provider, name)| (provider, name.trim_start_matches('/')));
    parts.filter(|(_, name)| !name.is_empty()).ok_or_else(|| SetupError::ModelUri(uri.to_owned()))
}

/// Finds the route to `uri`, and teaches `redactor` its keys.
pub(crate) fn resolve<'a>(
    uri: &'a str,
    base_url: Option<&'a str>,
    environment: &'a Environment,
    redactor: &'a Redactor,
) -> Result<ModelRoute<'a>, SetupError> {
    let (provider, name) = split(uri)?;
    let mut lookup = Lookup { uri, base_url, environment, redactor, chosen_by: None };
    let (wire, url, credential) = match provider {
        "openai" => {
            let base = lookup.base(&["OPENAI_API_BASE", "OPENAI_BASE_URL"], Some("https://api.openai.com/v1"))?;
            let max_completion_tokens = base.host_str().is_some_and(|host| host.ends_with("api.openai.com"));
            (Wire::OpenAi { max_completion_tokens }, ending_in(base, CHAT_PATH), lookup.bearer("OPENAI_API_KEY")?)
        }
        "azure" => lookup.azure(name)?,
        "anthropic" => {
            let base = lookup.base(&["ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"], Some("https://api.anthropic.com"))?;
            let key = lookup.require(&["ANTHROPIC_API_KEY"])?;
            (Wire::Anthropic, ending_in(base, "/v1/messages"), lookup.key(key, "x-api-key", "")?)
        }
        "gemini" => {
            let default = "https://generativelanguage.googleapis.com";
            let base = lookup.base(&["GEMINI_API_BASE", "GOOGLE_GEMINI_BASE_URL"], Some(default))?;
            let key = lookup.require(&["GEMINI_API_KEY", "GOOGLE_API_KEY"])?;
            let path = format!("/v1beta/models/{}:generateContent", name.trim_start_matches("models/"));
            (Wire::Gemini, ending_in(base, &path), lookup.key(key, "x-goog-api-key", "")?)
        }
        "databricks" | "endpoints" => lookup.databricks(name)?,
        "gateway" => lookup.gateway()?,
        "ollama" => {
            let base = lookup.base(&["OLLAMA_API_BASE", "OLLAMA_HOST"], Some("http://localhost:11434"))?;
            let credential = match lookup.first(&["OLLAMA_API_KEY"]) {
                Some(_) => lookup.bearer("OLLAMA_API_KEY")?,
                None => Credential::None,
            };
            (COMPATIBLE_WIRE, ending_in(base, "/v1/chat/completions"), credential)
        }
        _ => {
            let Some((_, default)) = COMPATIBLE.iter().find(|(known, _)| *known == provider) else {
                let others = COMPATIBLE.map(|(name, _)| name).join(", ");
                let known = format!("openai, azure, anthropic, gemini, databricks, ollama, gateway, {others}");
                return Err(SetupError::Provider { uri: uri.to_owned(), known });
            };
            let prefix = provider.to_uppercase();
            let base = lookup.base(&[&format!("{prefix}_API_BASE")], Some(default))?;
            (COMPATIBLE_WIRE, ending_in(base, CHAT_PATH), lookup.bearer(&format!("{prefix}_API_KEY"))?)
        }
    };
    Ok(ModelRoute { name, wire, url, credential, chosen_by: lookup.chosen_by })
}

/// `base` with as much of `path` added as it lacks: users give a host, an API root or the whole address.
fn ending_in(mut base: Url, path: &str) -> Url {
    let given = base.path().trim_end_matches('/');
    let cuts = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
    let overlap = cuts.rev().find(|&at| given.ends_with(&path[..at])).unwrap_or(0);
    base.set_path(&format!("{given}{}", &path[overlap..]));
    base
}

struct Lookup<'a> {
    uri: &'a str,
    base_url: Option<&'a str>,
    environment: &'a Environment,
    redactor: &'a Redactor,
    chosen_by: Option<Variable<'a>>,
}

impl<'a> Lookup<'a> {
    fn first(&self, names: &[&str]) -> Option<Variable<'a>> {
        names.iter().find_map(|name| self.environment.get(name))
    }

    fn require(&self, names: &[&str]) -> Result<Variable<'a>, SetupError> {
        self.first(names).ok_or_else(|| self.missing(names[0]))
    }

    fn missing(&self, variable: &str) -> SetupError {
        SetupError::Missing { user: format!("the model {}", self.uri), variable: variable.to_owned() }
    }

    /// The step's `base_url`, else the first of `variables`, else `default`.
    fn base(&mut self, variables: &[&str], default: Option<&str>) -> Result<Url, SetupError> {
        if let Some(base_url) = self.base_url {
            return address::parse(base_url, "`base_url`");
        }
        self.chosen_by = self.first(variables);
        let Some(Variable { name, value, .. }) = self.chosen_by else {
            return address::parse(default.ok_or_else(|| self.missing(variables[0]))?, "the default address");
        };
        // The tools that own these two variables take a bare host.
        let address = match name {
            "DATABRICKS_HOST" if !value.contains("://") => format!("https://{value}"),
            "OLLAMA_HOST" if !value.contains(':') => format!("http://{value}:11434"),
            "OLLAMA_HOST" if !value.contains("://") => format!("http://{value}"),
            _ => value.to_owned(),
        };
        address::parse(&address, name)
    }

    /// Checks that the address may be sent `secret`.
    fn entrust(&self, secret: Variable<'a>) -> Result<&'a str, SetupError> {
        if let Some(address) = &self.chosen_by {
            address.may_receive(&secret)?;
        }
        self.redactor.learn(&Secret::new(secret.value));
        Ok(secret.value.trim())
    }

    fn key(&self, key: Variable<'a>, header: &'static str, prefix: &str) -> Result<Credential, SetupError> {
        let value = sensitive(key.name, &format!("{prefix}{}", self.entrust(key)?))?;
        Ok(Credential::Key { variable: key.name.to_owned(), header: HeaderName::from_static(header), value })
    }

    fn bearer(&self, variable: &str) -> Result<Credential, SetupError> {
        self.key(self.require(&[variable])?, "authorization", "Bearer ")
    }

    fn azure(&mut self, deployment: &str) -> Result<(Wire, Url, Credential), SetupError> {
        let base = self.base(&["AZURE_API_BASE", "AZURE_OPENAI_ENDPOINT"], None)?;
        let url = azure_url(base, deployment, self.environment.value("AZURE_API_VERSION"));
        let credential = if let Some(key) = self.first(&["AZURE_API_KEY", "AZURE_OPENAI_API_KEY"]) {
            self.key(key, "api-key", "")?
        } else if let Some(token) = self.first(&["AZURE_AD_TOKEN", "AZURE_OPENAI_AD_TOKEN"]) {
            self.key(token, "authorization", "Bearer ")?
        } else {
            let folders = self.environment.get("PATH").filter(|path| !path.from_file).map_or("", |path| path.value);
            let program = if cfg!(windows) { "az.cmd" } else { "az" };
            let found = std::env::split_paths(folders).map(|folder| folder.join(program)).find(|path| path.is_file());
            let found = found.ok_or_else(|| self.missing("AZURE_API_KEY (or the Azure CLI, after `az login`)"))?;
            self.entrust(Variable { name: "the token of `az login`", value: "", from_file: false })?;
            Credential::token(Issuer::AzureCli(found))
        };
        Ok((Wire::OpenAi { max_completion_tokens: url.path().contains("/openai/") }, url, credential))
    }

    fn databricks(&mut self, name: &str) -> Result<(Wire, Url, Credential), SetupError> {
        let mut base = self.base(&["DATABRICKS_HOST"], None)?;
        // An address copied from the browser ends in `?o=WORKSPACE`.
        base.set_query(None);
        let credential = match self.first(&["DATABRICKS_CLIENT_ID"]) {
            Some(id) if self.first(&["DATABRICKS_TOKEN"]).is_none() => {
                let client_secret = Secret::new(self.entrust(self.require(&["DATABRICKS_CLIENT_SECRET"])?)?);
                let mut url = base.clone();
                url.set_path("/oidc/v1/token");
                Credential::token(Issuer::Databricks { url, client_id: id.value.to_owned(), client_secret })
            }
            _ => self.bearer("DATABRICKS_TOKEN")?,
        };
        let in_catalog = name.split('.').count() == 3;
        let root = if in_catalog { "/ai-gateway/mlflow/v1" } else { "/serving-endpoints" };
        Ok((COMPATIBLE_WIRE, ending_in(base, &format!("{root}{CHAT_PATH}")), credential))
    }

    fn gateway(&mut self) -> Result<(Wire, Url, Credential), SetupError> {
        let base = self.base(&["MLFLOW_GATEWAY_URI", "MLFLOW_TRACKING_URI"], None)?;
        let credential = if let Some(user) = self.first(&["MLFLOW_TRACKING_USERNAME"]) {
            let password = self.require(&["MLFLOW_TRACKING_PASSWORD"])?;
            let pair = BASE64_STANDARD.encode(format!("{}:{}", user.value, self.entrust(password)?));
            self.key(Variable { value: &pair, ..password }, "authorization", "Basic ")?
        } else if self.first(&["MLFLOW_TRACKING_TOKEN"]).is_some() {
            self.bearer("MLFLOW_TRACKING_TOKEN")?
        } else {
            Credential::None
        };
        Ok((COMPATIBLE_WIRE, ending_in(base, "/gateway/mlflow/v1/chat/completions"), credential))
    }
}

/// The chat address below any of the endpoints that the Azure portal shows.
fn azure_url(mut base: Url, deployment: &str, version: Option<&str>) -> Url {
    let path = base.path().trim_end_matches('/').to_owned();
    let dated = version.filter(|version| version.starts_with("20"));
    // A Foundry project's models are served by its resource.
    if path.starts_with("/api/projects/") && !path.contains("/openai/") {
        base.set_path("");
    }
    let (mut url, version) = if path.contains("/openai/v1") {
        (ending_in(base, CHAT_PATH), None)
    } else if path.trim_end_matches(CHAT_PATH).ends_with("/models") {
        (ending_in(base, CHAT_PATH), dated.or(Some("2024-05-01-preview")))
    } else if path.contains("/deployments/") {
        (ending_in(base, CHAT_PATH), dated.or(Some("2024-10-21")))
    } else if dated.is_some() {
        (ending_in(base, &format!("/openai/deployments/{deployment}{CHAT_PATH}")), dated)
    } else {
        (ending_in(base, "/openai/v1/chat/completions"), None)
    };
    if let Some(version) = version.filter(|_| url.query_pairs().all(|(key, _)| key != "api-version")) {
        url.query_pairs_mut().append_pair("api-version", version);
    }
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    fn environment(process: &str, file: &str) -> Environment {
        let variables = |text: &str| {
            let pairs = text.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
        };
        Environment::new(variables(process), variables(file))
    }

    fn address(uri: &str, environment: &Environment) -> Result<String, SetupError> {
        Ok(resolve(uri, None, environment, &Redactor::default())?.url.into())
    }

    #[test]
    fn each_provider_has_its_documented_address() {
        let keys =
            "OPENAI_API_KEY=k ANTHROPIC_API_KEY=k GEMINI_API_KEY=k GROQ_API_KEY=k DATABRICKS_TOKEN=k AZURE_API_KEY=k";
        let cases = "\
            openai:/m | | https://api.openai.com/v1/chat/completions
            openai:/m | OPENAI_BASE_URL=http://h/v1/ | http://h/v1/chat/completions
            openai:/m | OPENAI_BASE_URL=http://b OPENAI_API_BASE=http://a/v1/chat/completions | http://a/v1/chat/completions
            anthropic:/m | | https://api.anthropic.com/v1/messages
            anthropic:/m | ANTHROPIC_BASE_URL=http://h/x/v1 | http://h/x/v1/messages
            gemini:/m | | https://generativelanguage.googleapis.com/v1beta/models/m:generateContent
            groq:/org/m | | https://api.groq.com/openai/v1/chat/completions
            ollama:/m:7b | | http://localhost:11434/v1/chat/completions
            ollama:/m | OLLAMA_HOST=box | http://box:11434/v1/chat/completions
            databricks:/m | DATABRICKS_HOST=h/?o=1 | https://h/serving-endpoints/chat/completions
            databricks:/system.ai.m | DATABRICKS_HOST=https://h | https://h/ai-gateway/mlflow/v1/chat/completions
            gateway:/m | MLFLOW_TRACKING_URI=http://h:5000 | http://h:5000/gateway/mlflow/v1/chat/completions
            azure:/d | AZURE_API_BASE=https://h | https://h/openai/v1/chat/completions
            azure:/d | AZURE_API_BASE=https://h/api/projects/p | https://h/openai/v1/chat/completions
            azure:/d | AZURE_API_BASE=https://h/openai/v1/ AZURE_API_VERSION=2024-10-21 | https://h/openai/v1/chat/completions
            azure:/d | AZURE_API_BASE=https://h/ AZURE_API_VERSION=2024-10-21 | https://h/openai/deployments/d/chat/completions?api-version=2024-10-21
            azure:/d | AZURE_API_BASE=https://h/openai/deployments/e/chat/completions?api-version=1 | https://h/openai/deployments/e/chat/completions?api-version=1
            azure:/d | AZURE_API_BASE=https://h/models | https://h/models/chat/completions?api-version=2024-05-01-preview";
        for case in cases.lines() {
            let [uri, variables, expected] = case.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
                panic!("{case}")
            };
            assert_eq!(address(uri, &environment(&format!("{keys} {variables}"), "")).unwrap(), expected);
        }
    }

    #[test]
    fn a_missing_variable_is_named_and_a_bad_uri_is_not_merely_unavailable() {
        for (uri, variable) in
            [("openai:/m", "OPENAI_API_KEY"), ("azure:/m", "AZURE_API_BASE"), ("xai:/m", "XAI_API_KEY")]
        {
            let error = address(uri, &Environment::default()).unwrap_err();
            assert!(error.is_unavailable() && error.to_string().contains(variable), "{error}");
        }
        for uri in ["gpt-4o", "openai:/", "opnai:/m"] {
            assert!(!address(uri, &Environment::default()).unwrap_err().is_unavailable());
        }
    }

    #[test]
    fn an_address_from_a_file_is_not_sent_a_key_from_the_process() {
        let (key, base) = ("OPENAI_API_KEY=k", "OPENAI_BASE_URL=http://h");
        assert!(matches!(address("openai:/m", &environment(key, base)), Err(SetupError::MixedSources(_))));
        assert!(address("openai:/m", &environment(base, key)).is_ok());
        assert!(address("openai:/m", &environment("", &format!("{key} {base}"))).is_ok());
    }
}
