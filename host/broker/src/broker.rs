use std::sync::Arc;

use scorebox_model::{Access, Spending};

use crate::access::StepAccess;
use crate::budget::SpendingObserver;
use crate::client::Client;
use crate::error::SetupError;
use crate::settings::BrokerSettings;
use crate::shared::Shared;

/// The way out of the sandbox for one run.
#[derive(Clone)]
pub struct Broker(Arc<Shared>);

impl Broker {
    /// Opens nothing until it is used.
    pub fn new(settings: BrokerSettings) -> Self {
        Self(Arc::new(Shared::new(settings)))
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
        Ok(Client(Arc::new(StepAccess::new(&self.0, access)?)))
    }
}
