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

    /// Whether it turns calls away by itself: the budget is used up, or a model or a server was given up on.
    pub fn is_refusing(&self) -> bool {
        self.0.budget.has_refused() || self.0.endpoints().iter().any(|endpoint| endpoint.is_given_up())
    }

    /// Gives another chance to the models and servers that were given up on, for work that outlasts an outage.
    pub fn try_again(&self) {
        for endpoint in self.0.endpoints() {
            endpoint.try_again();
        }
    }

    /// Checks a step's models, credentials, origins and secrets, without any network call.
    pub fn connect(&self, access: &Access) -> Result<Client, SetupError> {
        Ok(Client(Arc::new(StepAccess::new(&self.0, access)?)))
    }
}
