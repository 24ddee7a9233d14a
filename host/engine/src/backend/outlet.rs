//! One call's way out of the sandbox: the broker itself, or a line to the process that has it.

use async_trait::async_trait;
use scorebox_broker::CallLog;
use scorebox_model::{BuiltinUse, Failure};
use serde::{Deserialize, Serialize};

/// A guest's request, which is untrusted JSON.
#[derive(Serialize, Deserialize)]
pub enum Outcall {
    Chat(String),
    Embed(String),
    Fetch(String),
}

#[async_trait]
pub trait Outlet: Send + Sync {
    /// `delegated` is set when the guest is a built-in that the step's plugin has delegated to.
    async fn send(&self, outcall: Outcall, delegated: Option<&BuiltinUse>) -> Result<String, Failure>;

    /// Ends the call, and gives what it asked for.
    async fn close(&self, _keep_replies: bool) -> CallLog {
        CallLog::default()
    }
}

#[async_trait]
impl Outlet for scorebox_broker::Call {
    async fn send(&self, outcall: Outcall, delegated: Option<&BuiltinUse>) -> Result<String, Failure> {
        match (outcall, delegated) {
            (Outcall::Fetch(request), _) => self.fetch(&request).await,
            (Outcall::Chat(request), None) => {
                self.chat_with(approved_model(self, &request).as_deref(), None, &request).await
            }
            (Outcall::Chat(request), Some(judge)) => {
                self.chat_with(judge.model.as_deref(), judge.inference_params.as_ref(), &request).await
            }
            (Outcall::Embed(request), None) => self.embed(approved_model(self, &request).as_deref(), &request).await,
            (Outcall::Embed(request), Some(builtin)) => self.embed(builtin.model.as_deref(), &request).await,
        }
    }

    async fn close(&self, keep_replies: bool) -> CallLog {
        self.finish(keep_replies).await
    }
}

/// The `model` that a request names, if the grant covers it. Any other request goes to the step's own.
fn approved_model(call: &scorebox_broker::Call, request: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Named {
        model: String,
    }
    let Named { model } = serde_json::from_str(request).ok()?;
    call.has_model(&model).then_some(model)
}
