use std::sync::Arc;

use scorebox_model::{Description, Failure, Limits};
use wasmtime::component::Component;

use crate::guest::Guest;
use crate::linked::Linked;
use crate::mode::{Mode, block_on};
use crate::pool::Pool;
use crate::{AsyncInstance, Entropy, Instance, LoadError, Options};

/// Imports that take less than this, about 50 ms, are not worth an image.
const WORTH_AN_IMAGE_FUEL: u64 = 400_000_000;

/// A compiled component whose imports and exports fit our interface. Clones share it.
#[derive(Clone)]
pub struct Plugin {
    code: Code,
    packages: Option<Arc<[u8]>>,
    payload: Option<Arc<[u8]>>,
    /// The same interpreter with its packages loaded and imported.
    warm: Option<Code>,
}

#[derive(Clone)]
pub(crate) struct Code {
    linked: Arc<Linked>,
    pool: Option<Arc<Pool>>,
}

impl Code {
    pub fn new(component: &Component, pool: Option<Pool>) -> Result<Self, LoadError> {
        Ok(Self { linked: Arc::new(Linked::new(component)?), pool: pool.map(Arc::new) })
    }

    async fn start(&self, options: &Options, mode: Mode, carried_bytes: u64) -> Result<Guest, Failure> {
        let running = Arc::strong_count(&self.linked) as u32 - 1;
        // The pool may be full. A plugin that is itself at fault fails the second attempt too.
        if let Some(pooled) = self.pool.as_ref().and_then(|pool| pool.next(running))
            && let Ok(guest) = Guest::start(pooled, options, mode, carried_bytes).await
        {
            return Ok(guest);
        }
        Guest::start(&self.linked, options, mode, carried_bytes).await
    }
}

impl Plugin {
    pub(crate) fn new(code: Code, packages: Option<&[u8]>, payload: Option<&[u8]>) -> Result<Self, LoadError> {
        if payload.is_some() && code.linked.exports.load.is_none() {
            return Err(LoadError::WrongInterface("it has a payload, but does not export `loading`".into()));
        }
        Ok(Self { code, packages: packages.map(Arc::from), payload: payload.map(Arc::from), warm: None })
    }

    pub(crate) fn with_warm_code(self, warm: Code) -> Self {
        Self { warm: Some(warm), ..self }
    }

    /// The memory of an instance that has imported its packages at `now_ms`, unless that is quick or cannot be kept.
    pub(crate) fn warm_memory(&self, limits: &Limits, now_ms: i64) -> Option<Vec<u8>> {
        let entropy = Entropy::Seeded { seed: 0, start_ms: now_ms };
        let options = Options { limits: *limits, entropy, ..Options::default() };
        block_on(async {
            let mut guest = self.code.start(&options, Mode::Blocking, self.carried_bytes()).await.ok()?;
            guest.load(self.packages.as_ref()?).await.ok()?;
            if !guest.warm().await.ok()? || guest.fuel_used() < WORTH_AN_IMAGE_FUEL {
                return None;
            }
            guest.memory().await.ok()
        })
    }

    /// Whether it exports `batch-scoring`.
    pub fn scores_batches(&self) -> bool {
        self.code.linked.exports.batch_score.is_some()
    }

    /// Whether it exports `scoring` or `packed-scoring`, or is an interpreter.
    pub fn can_score(&self) -> bool {
        let exports = &self.code.linked.exports;
        exports.score.is_some() || exports.packed_score.is_some() || self.is_interpreter()
    }

    /// Whether it exports `predicting`, or is an interpreter.
    pub fn can_predict(&self) -> bool {
        self.code.linked.exports.predict.is_some() || self.is_interpreter()
    }

    /// Whether it exports `answering` or `unmarshalling`.
    pub fn is_interpreter(&self) -> bool {
        self.code.linked.exports.is_interpreter()
    }

    /// Whether it exports `unmarshalling`.
    pub fn unmarshals(&self) -> bool {
        self.code.linked.exports.answer_marshalled.is_some()
    }

    /// Asks the plugin what it offers.
    pub fn describe(&self, options: &Options) -> Result<Description, Failure> {
        block_on(async { self.start(options, Mode::Blocking).await?.describe().await })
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
        // The image remembers that it had no folders.
        let warm = self.warm.as_ref().filter(|_| options.read.is_empty());
        let mut guest = warm.unwrap_or(&self.code).start(options, mode, self.carried_bytes()).await?;
        if let (Some(packages), None) = (&self.packages, warm) {
            guest.load(packages).await?;
        }
        if let Some(payload) = &self.payload {
            guest.load(payload).await?;
        }
        Ok(guest)
    }

    /// An interpreter holds two copies for a moment, and memory never shrinks.
    fn carried_bytes(&self) -> u64 {
        [&self.packages, &self.payload].into_iter().flatten().map(|bytes| 2 * bytes.len() as u64).sum()
    }
}
