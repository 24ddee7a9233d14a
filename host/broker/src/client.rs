use std::sync::Arc;

use crate::SetupError;
use crate::access::StepAccess;
use crate::call::{Call, CallContext};

/// What one step can call.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<StepAccess>);

impl Client {
    /// Fetches the tokens that its models need, as after `az login`, so that a run without them is refused before it
    /// starts. With fixed keys it does nothing.
    pub async fn sign_in(&self) -> Result<(), SetupError> {
        for model in &self.0.models {
            model.sign_in(&self.0.shared).await?;
        }
        Ok(())
    }

    /// Checks, free of charge, that its models can be reached.
    pub async fn probe(&self) -> Result<(), SetupError> {
        for model in &self.0.models {
            model.probe(&self.0.shared).await?;
        }
        Ok(())
    }

    /// Starts to serve one call into the plugin.
    pub fn begin(&self, context: CallContext) -> Call {
        Call::new(self.0.clone(), context)
    }
}
