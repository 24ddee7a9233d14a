//! Time: what a guest sees of it, how it sleeps, and the deadline of its call.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::{Duration, Instant, SystemTime};

use wasmtime::{Result, Trap};
use wasmtime_wasi::p2::Pollable;
use wasmtime_wasi::{HostMonotonicClock, HostWallClock};

use crate::Entropy;

/// How far a virtual clock moves each time it is read, so that a loop that watches it ends.
const STEP_NS: u64 = 10_000;
/// About what a current core gets through.
const FUEL_PER_NS: u64 = 8;
const UNSET: u64 = u64::MAX;

/// The processor time that this thread has used.
#[cfg(unix)]
pub fn thread_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// The time since its first call, where the system's count of a thread's time is not at hand.
#[cfg(not(unix))]
pub fn thread_time() -> Duration {
    static START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    START.elapsed()
}

/// The clock of one instance. Clones share it.
#[derive(Clone)]
pub(crate) struct Clock(Arc<Times>);

/// In nanoseconds. One thread at a time uses them; they are atomic only because the store, WASI and the caller share them.
struct Times {
    origin: Instant,
    /// The deadline goes by [`thread_time`], so that other work on the machine cannot bring it on.
    counts_only_work: bool,
    /// The date at `origin`, as the guest sees it.
    date: Duration,
    /// The time since `origin` as a seeded guest sees it.
    virtual_now: Option<AtomicU64>,
    timeout: AtomicU64,
    /// In real time since `origin`. It is set when first needed, so a quick call never reads the system's clock.
    deadline: AtomicU64,
    /// In the guest's time: the earliest timer that it is blocked on.
    alarm: AtomicU64,
}

impl Clock {
    pub fn new(entropy: Entropy, counts_only_work: bool) -> Self {
        let (date, virtual_now) = match entropy {
            Entropy::Seeded { start_ms, .. } => {
                (Duration::from_millis(start_ms.try_into().unwrap_or(0)), Some(AtomicU64::new(0)))
            }
            Entropy::Real => (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), None),
        };
        let [timeout, deadline, alarm] = [UNSET; 3].map(AtomicU64::new);
        Self(Arc::new(Times { origin: Instant::now(), counts_only_work, date, virtual_now, timeout, deadline, alarm }))
    }

    #[inline]
    pub fn start_call(&self, timeout_ms: u64) {
        self.0.timeout.store(timeout_ms.saturating_mul(1_000_000), Relaxed);
        self.0.deadline.store(UNSET, Relaxed);
    }

    /// The time that the call has left; an error if that is none.
    pub fn time_left(&self) -> Result<u64> {
        let now = self.real_now();
        if self.0.deadline.load(Relaxed) == UNSET {
            self.set_time_left(self.0.timeout.load(Relaxed));
        }
        self.0.deadline.load(Relaxed).checked_sub(now).ok_or_else(|| Trap::Interrupt.into())
    }

    /// Runs a call that may suspend. Its sleeps count against the deadline; waiting for the host or a thread does not.
    pub async fn supervise<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let mut call = pin!(call);
        loop {
            if let Poll::Ready(result) = futures::poll!(&mut call) {
                return result;
            }
            let left = self.time_left()?;
            match self.0.alarm.swap(UNSET, Relaxed) {
                UNSET => {
                    futures::pending!();
                    self.set_time_left(left);
                }
                alarm => self.sleep(alarm.saturating_sub(self.guest_now()), left).await?,
            }
        }
    }

    async fn sleep(&self, length: u64, left: u64) -> Result<()> {
        let left = left.checked_sub(length).ok_or(Trap::Interrupt)?;
        if let Some(now) = &self.0.virtual_now {
            now.fetch_add(length, Relaxed);
            self.set_time_left(left);
        } else {
            let sleep = || tokio::time::sleep(Duration::from_nanos(length));
            wasmtime_wasi::runtime::with_ambient_tokio_runtime(sleep).await;
        }
        Ok(())
    }

    /// Moves a virtual clock by the time that `fuel` stands for.
    pub fn spend(&self, fuel: u64) {
        if let Some(now) = &self.0.virtual_now {
            now.fetch_add(fuel / FUEL_PER_NS, Relaxed);
        }
    }

    /// A timer that rings when the guest's monotonic clock shows `when`.
    pub fn timer(&self, when: u64) -> Timer {
        Timer { clock: self.clone(), when: when.min(UNSET - 1) }
    }

    /// The guest's monotonic time.
    pub fn guest_now(&self) -> u64 {
        self.0.virtual_now.as_ref().map_or_else(|| self.real_now(), |now| now.fetch_add(STEP_NS, Relaxed))
    }

    fn real_now(&self) -> u64 {
        let elapsed = if self.0.counts_only_work { thread_time() } else { self.0.origin.elapsed() };
        elapsed.as_nanos() as u64
    }

    pub fn set_time_left(&self, left: u64) {
        self.0.deadline.store(self.real_now().saturating_add(left).min(UNSET - 1), Relaxed);
    }
}

impl HostMonotonicClock for Clock {
    fn resolution(&self) -> u64 {
        STEP_NS
    }

    fn now(&self) -> u64 {
        self.guest_now()
    }
}

impl HostWallClock for Clock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(STEP_NS)
    }

    fn now(&self) -> Duration {
        self.0.date + Duration::from_nanos(self.guest_now())
    }
}

/// A timer that never wakes anyone. It sets the alarm and suspends the call, and [`Clock::supervise`] does the sleeping.
pub(crate) struct Timer {
    clock: Clock,
    when: u64,
}

#[wasmtime_wasi::async_trait]
impl Pollable for Timer {
    async fn ready(&mut self) {
        let alarm = Alarm(&self.clock.0.alarm);
        while self.clock.guest_now() < self.when {
            alarm.0.fetch_min(self.when, Relaxed);
            futures::pending!();
        }
    }
}

/// Clears the alarm when the guest stops waiting, as it does at once if it only asked whether a timer had rung.
struct Alarm<'a>(&'a AtomicU64);

impl Drop for Alarm<'_> {
    fn drop(&mut self) {
        self.0.store(UNSET, Relaxed);
    }
}
