//! Model providers and outgoing HTTP on behalf of plugins, which never see a key.
//!
//! Three lifetimes meet here. A [`Broker`] lasts for a run and holds what all steps share: the budget, the cache and
//! the limits on traffic. A [`Client`] is one step's checked access. A [`Call`] serves one call into a plugin, under
//! the per-row cap, and ends in a [`CallLog`].

mod address;
mod budget;
mod cache;
mod call;
mod client;
mod credential;
mod error;
mod fetch;
mod line;
mod model;
mod prompt;
mod provider;
mod throttle;
mod wire;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use scorebox_model::{Access, Environment, Price, Redactor, Spending};

pub use address::origin_of;
pub use budget::SpendingObserver;
pub use call::{Call, CallContext, CallLog, Exchange};
pub use client::Client;
pub use error::SetupError;
pub use prompt::plugin_params;

use budget::Budget;
use cache::{Cache, Key};
use line::Line;
use throttle::Traffic;

/// Shows the user one sentence, such as that a call is being retried.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

/// What a run lets its plugins spend, and how fast.
#[derive(Clone)]
pub struct Settings {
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
    /// Where retries and cache trouble are reported.
    pub notify: Notify,
}

/// The way out of the sandbox for one run.
#[derive(Clone)]
pub struct Broker(Arc<Shared>);

struct Shared {
    settings: Settings,
    budget: Budget,
    cache: Option<Cache>,
    /// The credentials that the broker sends, which no plugin may get back. The rest of a reply is scored as it is.
    redactor: Redactor,
    traffic: Arc<Traffic>,
    /// One per model or origin, so that steps back off together.
    lines: Mutex<HashMap<Key, Arc<Line>>>,
}

impl Broker {
    /// Opens nothing until it is used.
    pub fn new(settings: Settings) -> Self {
        Self(Arc::new(Shared {
            budget: Budget::new(settings.max_calls, settings.max_tokens),
            cache: settings.cache_dir.as_deref().map(|folder| Cache::new(folder, settings.notify.clone())),
            redactor: Redactor::default(),
            traffic: Arc::new(Traffic::new(settings.concurrency, settings.rate_limit)),
            lines: Mutex::default(),
            settings,
        }))
    }

    /// Counts what the run `spent` before against the caps, and tells `observer` each new total.
    pub fn carry_on(&self, spent: Spending, observer: SpendingObserver) {
        self.0.budget.carry_on(spent, observer);
    }

    /// What has been paid for, and what requests in flight have set aside.
    pub fn spent(&self) -> Spending {
        self.0.budget.spent()
    }

    /// Checks a step's models, credentials, origins and secrets, without any network call.
    pub fn connect(&self, access: &Access) -> Result<Client, SetupError> {
        Client::new(&self.0, access)
    }
}

impl Shared {
    /// The line to the endpoint with this `identity`, which messages call `name`.
    fn line(&self, name: &str, identity: Key) -> Result<Arc<Line>, SetupError> {
        let timeout = line::timeout(&self.settings.environment)?;
        let open = || Arc::new(Line::new(name, timeout, self.traffic.clone(), self.settings.notify.clone()));
        Ok(lock(&self.lines).entry(identity).or_insert_with(open).clone())
    }
}

/// The judge model when the user names none: MLflow's.
pub fn default_model(environment: &Environment) -> String {
    environment.value("MLFLOW_GENAI_JUDGE_DEFAULT_MODEL").unwrap_or("openai:/gpt-4.1-mini").to_owned()
}

/// Nothing here panics while it holds a lock, and the guards that lock in `drop` must not.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
