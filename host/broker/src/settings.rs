//! What the user chooses for a run.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use scorebox_model::{Environment, Price};

/// Shows the user one sentence, such as that a call is being retried.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

/// What a run lets its plugins spend, and how fast.
#[derive(Clone)]
pub struct BrokerSettings {
    /// Where keys and endpoints come from.
    pub environment: Environment,
    /// The user's cache folder. Without one, nothing is cached.
    pub cache_dir: Option<PathBuf>,
    /// The most requests in flight. An endpoint that answers 429 gets fewer.
    pub concurrency: usize,
    /// The most requests a second.
    pub rate_limit: Option<f64>,
    /// The most model calls. Cached replies are free.
    pub max_calls: Option<u64>,
    /// The most tokens, prompts and replies together.
    pub max_tokens: Option<u64>,
    /// Prices by model URI.
    pub prices: IndexMap<String, Price>,
    /// Where retries and faults of the cache are reported.
    pub notify: Notify,
}

/// The judge model when the user names none.
pub fn default_model(environment: &Environment) -> String {
    environment.value("MLFLOW_GENAI_JUDGE_DEFAULT_MODEL").unwrap_or("openai:/gpt-6-luna").to_owned()
}
