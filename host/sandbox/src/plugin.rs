use std::sync::Arc;

use scorebox_model::{Description, Failure, Limits};
use wasmtime::component::Component;

use crate::guest::Guest;
use crate::linked::Linked;
use crate::mode::{Mode, block_on};
use crate::pool::Pool;
use crate::{AsyncInstance, Instance, LoadError, Options};

/// A compiled component whose imports and exports fit our interface. Clones share it.
#[derive(Clone)]
pub struct Plugin {
    linked: Arc<Linked>,
    payload: Option<Arc<[u8]>>,
    pool: Option<Arc<Pool>>,
}

impl Plugin {
    pub(crate) fn new(component: &Component, payload: Option<&[u8]>, pool: Option<Pool>) -> Result<Self, LoadError> {
        let linked = Linked::new(component)?;
        if payload.is_some() && linked.exports.load.is_none() {
            return Err(LoadError::WrongInterface("it has a payload, but does not export `loading`".into()));
        }
        Ok(Self { linked: Arc::new(linked), payload: payload.map(Arc::from), pool: pool.map(Arc::new) })
    }

    /// Whether it exports `scoring` or `packed-scoring`.
    pub fn can_score(&self) -> bool {
        self.linked.exports.score.is_some() || self.linked.exports.packed_score.is_some()
    }

    /// Whether it exports `predicting`.
    pub fn can_predict(&self) -> bool {
        self.linked.exports.predict.is_some()
    }

    /// Asks the plugin what it offers, in an instance that is granted nothing.
    pub fn describe(&self, limits: &Limits) -> Result<Description, Failure> {
        let options = Options { limits: *limits, ..Options::default() };
        block_on(async { self.start(&options, Mode::Blocking).await?.describe().await })
    }

    /// Starts an instance whose calls block the thread.
    pub fn instantiate(&self, options: &Options) -> Result<Instance, Failure> {
        block_on(self.start(options, Mode::Blocking)).map(Instance)
    }

    /// Starts an instance for tokio, whose calls give way while they wait and while they compute.
    pub async fn instantiate_async(&self, options: &Options) -> Result<AsyncInstance, Failure> {
        self.start(options, Mode::Async).await.map(AsyncInstance)
    }

    async fn start(&self, options: &Options, mode: Mode) -> Result<Guest, Failure> {
        // The pool may be full. A plugin that is itself at fault fails the second attempt too.
        let mut guest = if let Some(pooled) = self.pool.as_ref().and_then(|pool| pool.next())
            && let Ok(guest) = Guest::start(pooled, options, mode).await
        {
            guest
        } else {
            Guest::start(&self.linked, options, mode).await?
        };
        if let Some(payload) = &self.payload {
            guest.load(payload).await?;
        }
        Ok(guest)
    }
}
