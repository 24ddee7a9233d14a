//! What all the steps of a run share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use scorebox_model::Redactor;

use crate::budget::Budget;
use crate::cache::{Cache, Key};
use crate::endpoint::{Endpoint, Patience};
use crate::error::SetupError;
use crate::lock::lock;
use crate::settings::BrokerSettings;
use crate::throttle::Traffic;

pub(crate) struct Shared {
    pub settings: BrokerSettings,
    pub budget: Budget,
    pub cache: Option<Cache>,
    /// The credentials that the broker sends, which no plugin may get back. The rest of a reply is scored as it is.
    pub redactor: Redactor,
    traffic: Arc<Traffic>,
    /// One per model or origin, so that steps back off together.
    endpoints: Mutex<HashMap<Key, Arc<Endpoint>>>,
}

impl Shared {
    pub fn new(settings: BrokerSettings) -> Self {
        Self {
            budget: Budget::new(settings.max_calls, settings.max_tokens),
            cache: settings.cache_dir.as_deref().map(|folder| Cache::new(folder, settings.notify.clone())),
            redactor: Redactor::default(),
            traffic: Arc::new(Traffic::new(settings.concurrency, settings.rate_limit)),
            endpoints: Mutex::default(),
            settings,
        }
    }

    pub fn endpoints(&self) -> Vec<Arc<Endpoint>> {
        lock(&self.endpoints).values().cloned().collect()
    }

    /// The endpoint with this `identity`, which messages call `name`.
    pub fn endpoint(&self, name: &str, identity: Key, patience: Patience) -> Result<Arc<Endpoint>, SetupError> {
        let patience = patience.as_set_in(&self.settings.environment)?;
        let open = || Arc::new(Endpoint::new(name, patience, self.traffic.clone(), self.settings.notify.clone()));
        Ok(lock(&self.endpoints).entry(identity).or_insert_with(open).clone())
    }
}
