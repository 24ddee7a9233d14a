//! The models of Azure, Amazon Bedrock and Google Vertex AI.

use scorebox_model::text::excerpt;
use url::Url;

use super::route::{CHAT_PATH, ModelRoute, Search, beside, ending_in, segment};
use crate::SetupError;
use crate::wire::{EmbeddingWire, Wire};

/// The models that Vertex AI serves through OpenAI's API have a publisher in their name, or start so.
const PARTNER_PREFIXES: [&str; 3] = ["mistral", "codestral", "jamba"];

impl<'a> Search<'a> {
    pub fn azure(&mut self) -> Result<ModelRoute<'a>, SetupError> {
        let base = self.base(&["AZURE_API_BASE", "AZURE_OPENAI_ENDPOINT"], None)?;
        let url = azure_url(base, self.name, self.lookup.environment.value("AZURE_API_VERSION"));
        let wire = Some(Wire::OpenAi { max_completion_tokens: url.path().contains("/openai/") });
        Ok(ModelRoute { wire, ..ModelRoute::compatible(url, self.lookup.azure()?) })
    }

    pub fn bedrock(&mut self) -> Result<ModelRoute<'a>, SetupError> {
        let region = self.lookup.aws_region()?;
        let default = format!("https://bedrock-runtime.{}.amazonaws.com", plain(&region, "AWS's region", "-")?);
        let base = self.base(&["AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL"], Some(&default))?;
        let url = ending_in(base, &format!("/model/{}/converse", segment(self.name)));
        let embedding = if self.name.contains("cohere.") { EmbeddingWire::Cohere } else { EmbeddingWire::Titan };
        let embeddings = Some((embedding, beside(&url, "/converse", "/invoke")));
        Ok(ModelRoute { embeddings, ..ModelRoute::new(Wire::Bedrock, url, self.lookup.bedrock(&region)?) })
    }

    pub fn vertex(&mut self) -> Result<ModelRoute<'a>, SetupError> {
        let name = self.name.to_lowercase();
        let is_claude = name.starts_with("claude");
        let is_partners = name.contains('/')
            || name.ends_with("-maas")
            || PARTNER_PREFIXES.iter().any(|start| name.starts_with(start));
        let location = match self.lookup.first(&["VERTEX_LOCATION", "VERTEXAI_LOCATION", "GOOGLE_CLOUD_LOCATION"]) {
            Some(location) => plain(location.value, location.name, "-")?,
            None if is_partners => "us-central1",
            None => "global",
        };
        let default = match location {
            "global" => "https://aiplatform.googleapis.com".to_owned(),
            "eu" | "us" => format!("https://aiplatform.{location}.rep.googleapis.com"),
            _ => format!("https://{location}-aiplatform.googleapis.com"),
        };
        let base = self.base(&["VERTEX_API_BASE", "GOOGLE_VERTEX_BASE_URL"], Some(&default))?;
        let (project, credential) = self.lookup.google()?;
        let root = format!("/v1/projects/{}/locations/{location}", plain(&project, "Google's project", "-.:")?);
        if is_partners {
            let url = ending_in(base, &format!("{root}/endpoints/openapi{CHAT_PATH}"));
            return Ok(ModelRoute::compatible(url, credential));
        }
        let model = plain(self.name, "the model's name", "-._@")?;
        if is_claude {
            let url = ending_in(base, &format!("{root}/publishers/anthropic/models/{model}:rawPredict"));
            return Ok(ModelRoute::new(Wire::Anthropic { is_on_vertex: true }, url, credential));
        }
        let url = ending_in(base, &format!("{root}/publishers/google/models/{model}:generateContent"));
        let embeddings = Some((EmbeddingWire::Vertex, beside(&url, ":generateContent", ":predict")));
        Ok(ModelRoute { embeddings, ..ModelRoute::new(Wire::Gemini { is_on_vertex: true }, url, credential) })
    }
}

/// `text`, if it has only letters, digits and `signs`, and so cannot lead an address elsewhere.
fn plain<'t>(text: &'t str, setting: &str, signs: &str) -> Result<&'t str, SetupError> {
    if text.chars().all(|character| character.is_ascii_alphanumeric() || signs.contains(character)) {
        return Ok(text);
    }
    Err(SetupError::invalid(
        setting,
        format!("is `{}`, but may have only letters, digits and `{signs}`", excerpt(text, 60)),
    ))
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
