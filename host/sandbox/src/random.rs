//! Random bytes that repeat, and that can start over for each row of a reused instance.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rand::rngs::StdRng;
use rand::{SeedableRng, TryRng};

/// The seed of one instance. Setting it costs nothing until the guest draws, which few ever do.
#[derive(Clone, Default)]
pub(crate) struct SharedSeed {
    value: Arc<AtomicU64>,
    has_drawn: Arc<AtomicBool>,
}

impl SharedSeed {
    #[inline]
    pub fn set(&self, seed: u64) {
        self.value.store(seed, Relaxed);
    }

    /// Whether the guest has drawn since this was last asked.
    pub fn take_has_drawn(&self) -> bool {
        self.has_drawn.swap(false, Relaxed)
    }

    /// A generator that starts over whenever the seed changes. Each `stream` has other numbers.
    pub fn generator(&self, stream: u64) -> Generator {
        Generator { seed: self.clone(), stream, started: None }
    }
}

pub(crate) struct Generator {
    seed: SharedSeed,
    stream: u64,
    started: Option<(u64, StdRng)>,
}

impl Generator {
    fn current(&mut self) -> &mut StdRng {
        self.seed.has_drawn.store(true, Relaxed);
        let seed = self.seed.value.load(Relaxed) ^ self.stream;
        self.started.take_if(|(started_from, _)| *started_from != seed);
        &mut self.started.get_or_insert_with(|| (seed, StdRng::seed_from_u64(seed))).1
    }
}

impl TryRng for Generator {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.current().try_next_u32()
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.current().try_next_u64()
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.current().try_fill_bytes(bytes)
    }
}
