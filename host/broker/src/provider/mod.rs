//! From a model URI and MLflow's environment variables to an address and a credential.

mod clouds;
mod mlflow;
mod route;

use reqwest::header::HeaderValue;
pub(crate) use route::ModelRoute;
use route::{CHAT_PATH, Search, beside, beside_chat, ending_in};
use scorebox_auth::{Credential, Lookup};
use scorebox_model::Environment;

use crate::wire::{DecisionWire, EmbeddingWire, Wire};
use crate::{SetupError, address};

const KNOWN: &str = "openai, azure, anthropic, gemini, bedrock, vertex_ai, databricks, ollama, gateway, typesafe";
/// Providers that differ from OpenAI by address alone. Each reads `NAME_API_KEY` and `NAME_API_BASE`.
const COMPATIBLE: [(&str, &str); 6] = [
    ("deepseek", "https://api.deepseek.com/v1"),
    ("groq", "https://api.groq.com/openai/v1"),
    ("mistral", "https://api.mistral.ai/v1"),
    ("openrouter", "https://openrouter.ai/api/v1"),
    ("togetherai", "https://api.together.xyz/v1"),
    ("xai", "https://api.x.ai/v1"),
];

/// The provider and the name in `provider:/name`.
pub(crate) fn split(uri: &str) -> Result<(&str, &str), SetupError> {
    let parts = uri.split_once(":/").map(|(provider, name)| (provider, name.trim_start_matches('/')));
    parts
        .filter(|(_, name)| !name.is_empty())
        .ok_or_else(|| misspelled(uri).unwrap_or(SetupError::ModelUri(uri.into())))
}

/// The error for a `uri` that names one of our providers as LiteLLM, LangChain or pydantic-ai would.
fn misspelled(uri: &str) -> Option<SetupError> {
    let (provider, name) = uri.split_once([':', '/'])?;
    let name = name.trim_start_matches('/');
    let provider = provider.to_lowercase().replace('-', "_");
    let provider = match provider.as_str() {
        "azure_ai" | "azure_openai" => "azure",
        "google" | "google_genai" | "google_gla" => "gemini",
        "vertex" | "google_vertex" | "google_vertexai" => "vertex_ai",
        "bedrock_converse" => "bedrock",
        "ollama_chat" => "ollama",
        other => other,
    };
    let is_known = KNOWN.split(", ").chain(COMPATIBLE.map(|(known, _)| known)).any(|known| known == provider);
    let meant = format!("{provider}:/{name}");
    (is_known && !name.is_empty()).then(|| SetupError::Misspelled { uri: uri.to_owned(), meant })
}

/// Finds the route to `uri`.
pub(crate) fn resolve<'a>(
    uri: &'a str,
    base_url: Option<&str>,
    environment: &'a Environment,
) -> Result<ModelRoute<'a>, SetupError> {
    let (provider, name) = split(uri)?;
    let base_url = base_url.map(|base_url| address::parse(base_url, "`base_url`")).transpose()?;
    let lookup = Lookup { user: format!("the model {uri}"), environment, chosen_by: None };
    let mut search = Search { name, base_url, lookup };
    let route = match provider {
        "openai" => search.openai(),
        "azure" => search.azure(),
        "anthropic" => search.anthropic(),
        "gemini" => search.gemini(),
        "bedrock" | "amazon-bedrock" => search.bedrock(),
        "vertex_ai" => search.vertex(),
        "databricks" => search.databricks(None),
        "endpoints" => search.endpoints(),
        "gateway" => search.gateway(),
        "ollama" => search.ollama(),
        "typesafe" => search.typesafe(),
        _ => match COMPATIBLE.iter().find(|(known, _)| *known == provider) {
            Some((_, default)) => search.compatible(&provider.to_uppercase(), default),
            None => {
                let known = format!("{KNOWN}, {}", COMPATIBLE.map(|(name, _)| name).join(", "));
                Err(misspelled(uri).unwrap_or(SetupError::Provider { uri: uri.to_owned(), known }))
            }
        },
    };
    Ok(ModelRoute { chosen_by: search.lookup.chosen_by, ..route? })
}

impl<'a> Search<'a> {
    fn openai(&mut self) -> Result<ModelRoute<'a>, SetupError> {
        let base = self.base(&["OPENAI_API_BASE", "OPENAI_BASE_URL"], Some("https://api.openai.com/v1"))?;
        let max_completion_tokens = base.host_str().is_some_and(|host| host.ends_with("api.openai.com"));
        let url = ending_in(base, CHAT_PATH);
        Ok(ModelRoute {
            wire: Some(Wire::OpenAi { max_completion_tokens }),
            decisions: Some((DecisionWire::OpenAi, beside_chat(&url, "/decisions"))),
            headers: self
                .headers(&[("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")])?,
            ..ModelRoute::compatible(url, self.bearer("OPENAI_API_KEY")?)
        })
    }

    fn anthropic(&mut self) -> Result<ModelRoute<'a>, SetupError> {
        let base = self.base(&["ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"], Some("https://api.anthropic.com"))?;
        let credential = match self.lookup.require(&["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])? {
            token if token.name.ends_with("TOKEN") => self.lookup.bearer(token)?,
            key => self.lookup.key(key, "x-api-key", "")?,
        };
        let wire = Wire::Anthropic { is_on_vertex: false };
        let mut route = ModelRoute::new(wire, ending_in(base, "/v1/messages"), credential);
        // MLflow's version. The next has no `temperature`, which older models take and suites set.
        route.headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        Ok(route)
    }

    fn gemini(&mut self) -> Result<ModelRoute<'a>, SetupError> {
        let default = "https://generativelanguage.googleapis.com";
        let base = self.base(&["GEMINI_API_BASE", "GOOGLE_GEMINI_BASE_URL"], Some(default))?;
        let key = self.lookup.require(&["GEMINI_API_KEY", "GOOGLE_API_KEY"])?;
        // As in MLflow. Aliases such as `gemini-flash-latest` exist only in the beta.
        let last = base.path().trim_end_matches('/').trim_end_matches("/models").rsplit('/').next();
        let version = last.filter(|last| ["v1", "v1alpha"].contains(last)).unwrap_or("v1beta");
        let ending = format!("/{version}/models/{}:generateContent", self.name.trim_start_matches("models/"));
        let url = ending_in(base, &ending);
        Ok(ModelRoute {
            decisions: Some((DecisionWire::Gemini, beside(&url, &ending, "/v1/decisions"))),
            embeddings: Some((EmbeddingWire::Gemini, beside(&url, ":generateContent", ":batchEmbedContents"))),
            ..ModelRoute::new(Wire::Gemini { is_on_vertex: false }, url, self.lookup.key(key, "x-goog-api-key", "")?)
        })
    }

    fn ollama(&mut self) -> Result<ModelRoute<'a>, SetupError> {
        let base = self.base(&["OLLAMA_API_BASE", "OLLAMA_HOST"], Some("http://localhost:11434"))?;
        let credential = match self.lookup.first(&["OLLAMA_API_KEY"]) {
            Some(key) => self.lookup.bearer(key)?,
            None => Credential::NONE,
        };
        Ok(ModelRoute::compatible(ending_in(base, "/v1/chat/completions"), credential))
    }

    fn typesafe(&mut self) -> Result<ModelRoute<'a>, SetupError> {
        let url = ending_in(self.base(&["TYPESAFE_API_BASE"], Some("https://api.typesafe.ai/v1"))?, "/systemone");
        let decisions = Some((DecisionWire::SystemOne, url.clone()));
        Ok(ModelRoute {
            wire: None,
            decisions,
            ..ModelRoute::new(Wire::COMPATIBLE, url, self.bearer("TYPESAFE_API_KEY")?)
        })
    }

    fn compatible(&mut self, prefix: &str, default: &str) -> Result<ModelRoute<'a>, SetupError> {
        let base = self.base(&[&format!("{prefix}_API_BASE")], Some(default))?;
        Ok(ModelRoute::compatible(ending_in(base, CHAT_PATH), self.bearer(&format!("{prefix}_API_KEY"))?))
    }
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
        Ok(resolve(uri, None, environment)?.url.into())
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
            gemini:/m | GEMINI_API_BASE=http://h/v1/ | http://h/v1/models/m:generateContent
            groq:/org/m | | https://api.groq.com/openai/v1/chat/completions
            ollama:/m:7b | | http://localhost:11434/v1/chat/completions
            ollama:/m | OLLAMA_HOST=box | http://box:11434/v1/chat/completions
            databricks:/m | DATABRICKS_HOST=h/?o=1 | https://h/serving-endpoints/chat/completions
            databricks:/system.ai.m | DATABRICKS_HOST=https://h | https://h/ai-gateway/mlflow/v1/chat/completions
            gateway:/m | MLFLOW_TRACKING_URI=http://h:5000 | http://h:5000/gateway/mlflow/v1/chat/completions
            gateway:/m | MLFLOW_TRACKING_URI=http://u:p@h/x | http://h/x/gateway/mlflow/v1/chat/completions
            endpoints:/m | MLFLOW_DEPLOYMENTS_TARGET=http://h:7000 | http://h:7000/endpoints/m/invocations
            typesafe:/m | TYPESAFE_API_KEY=k | https://api.typesafe.ai/v1/systemone
            bedrock:/us.a.m-v1:0 | AWS_REGION=eu-west-1 | https://bedrock-runtime.eu-west-1.amazonaws.com/model/us.a.m-v1%3A0/converse
            vertex_ai:/gemini-3 | VERTEX_PROJECT=p | https://aiplatform.googleapis.com/v1/projects/p/locations/global/publishers/google/models/gemini-3:generateContent
            vertex_ai:/claude-5@1 | VERTEX_PROJECT=p VERTEX_LOCATION=eu | https://aiplatform.eu.rep.googleapis.com/v1/projects/p/locations/eu/publishers/anthropic/models/claude-5@1:rawPredict
            vertex_ai:/meta/m | VERTEX_PROJECT=p | https://us-central1-aiplatform.googleapis.com/v1/projects/p/locations/us-central1/endpoints/openapi/chat/completions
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
    fn a_region_from_a_file_cannot_lead_elsewhere() {
        for (uri, variable) in [("bedrock:/m", "AWS_REGION"), ("vertex_ai:/m", "VERTEX_LOCATION")] {
            let error = address(uri, &environment("VERTEX_PROJECT=p", &format!("{variable}=h.example/"))).unwrap_err();
            assert!(error.to_string().contains("only letters"), "{error}");
        }
    }

    #[test]
    fn an_address_from_a_file_is_not_sent_a_key_from_the_process() {
        let (key, base) = ("OPENAI_API_KEY=k", "OPENAI_BASE_URL=http://h");
        assert!(matches!(
            address("openai:/m", &environment(key, base)),
            Err(SetupError::Setting(scorebox_auth::Error::MixedSources(_)))
        ));
        assert!(address("openai:/m", &environment(base, key)).is_ok());
        assert!(address("openai:/m", &environment("", &format!("{key} {base}"))).is_ok());
    }
}
