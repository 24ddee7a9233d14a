use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Object;

/// What the user allows a plugin: the `allow` key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Grant {
    /// It may call the model.
    pub llm: bool,
    /// The origins that it may call, such as `https://api.example.com`.
    pub http: Vec<String>,
    /// The folders that it may read.
    pub read: Vec<String>,
    /// The environment variables that it may read.
    pub env: Vec<String>,
    /// It may run as native code in a confined process. A Python file of your own needs no such grant.
    pub confined: bool,
}

/// A header that the host adds, from an environment variable, to a plugin's requests to one origin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretHeader {
    /// The origin that receives it. It may be left out when only one is granted.
    #[serde(default)]
    pub origin: Option<String>,
    /// The header's name.
    pub header: String,
    /// The variable that holds the value.
    pub env: String,
    /// Text before the value, such as `Bearer `.
    #[serde(default)]
    pub prefix: String,
}

/// Everything outside the sandbox that a step can reach: what it asked for and was granted, and how.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Access {
    /// The model behind `chat`, as `provider:/name`. Without one, `chat` is denied.
    pub model: Option<String>,
    /// Further models that its delegated judges may name.
    pub approved_models: Vec<String>,
    /// The model's endpoint, in place of the provider's.
    pub base_url: Option<String>,
    /// Headers for the model's endpoint.
    pub extra_headers: IndexMap<String, String>,
    /// Sampling settings, which win over the plugin's.
    pub inference_params: Object,
    /// The origins that `fetch` may call.
    pub http: Vec<String>,
    /// The headers that the host adds to those calls.
    pub secrets: Vec<SecretHeader>,
    /// The folders that it may read: the name that it sees, and the real path.
    pub read: IndexMap<String, PathBuf>,
    /// The names of the variables that it may read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<String>,
    /// Whether replies are cached. By default a model's are, and a server's are not.
    pub cache: Option<bool>,
}

impl Access {
    /// Whether it can call a model or a server.
    pub fn calls_out(&self) -> bool {
        self.model.is_some() || !self.http.is_empty()
    }
}
