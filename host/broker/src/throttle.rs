//! How many requests may be in flight, and how often they may start.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};

use crate::lock::lock;

/// `--concurrency` and `--rate-limit`, over all endpoints.
pub(crate) struct Traffic {
    pub concurrency: usize,
    slots: Semaphore,
    interval: Option<Duration>,
    next_start: Mutex<Instant>,
}

impl Traffic {
    pub fn new(concurrency: usize, rate_limit: Option<f64>) -> Self {
        let concurrency = concurrency.clamp(1, Semaphore::MAX_PERMITS);
        let interval = rate_limit.and_then(|rate| Duration::try_from_secs_f64(rate.recip().min(86_400.0)).ok());
        Self { concurrency, slots: Semaphore::new(concurrency), interval, next_start: Mutex::new(Instant::now()) }
    }

    pub async fn slot(&self) -> SemaphorePermit<'_> {
        self.slots.acquire().await.expect("the semaphore is never closed")
    }

    /// Waits until the rate limit lets a request start.
    pub async fn pace(&self) {
        let Some(interval) = self.interval else { return };
        let start = {
            let mut next_start = lock(&self.next_start);
            let start = Instant::now().max(*next_start);
            *next_start = start + interval;
            start
        };
        sleep_until(start).await;
    }
}

/// The requests that one endpoint takes at once: halved when it pushes back, and grown again while it answers.
pub(crate) struct Window {
    most: usize,
    places: Semaphore,
    state: Mutex<WindowState>,
}

struct WindowState {
    size: f64,
    /// The permits that exist, free or held. More than `size` only until their holders are done.
    issued: usize,
    narrowed_at: Option<Instant>,
}

/// One place in a [`Window`].
pub(crate) struct Place<'a>(&'a Window);

impl Window {
    pub fn new(most: usize) -> Self {
        let state = WindowState { size: most as f64, issued: most, narrowed_at: None };
        Self { most, places: Semaphore::new(most), state: Mutex::new(state) }
    }

    pub async fn enter(&self) -> Place<'_> {
        self.places.acquire().await.expect("the semaphore is never closed").forget();
        Place(self)
    }

    /// Halves the window for a request that began at `started`, unless that was before the last halving:
    /// a burst that is refused together is one signal. Tells whether it did.
    pub fn narrow(&self, started: Instant) -> bool {
        let mut state = lock(&self.state);
        if state.narrowed_at.is_some_and(|narrowed_at| started < narrowed_at) {
            return false;
        }
        let in_flight = state.issued - self.places.available_permits();
        state.size = (state.size.min(in_flight as f64) / 2.0).max(1.0);
        state.issued -= self.places.forget_permits(state.issued - state.size as usize);
        state.narrowed_at = Some(Instant::now());
        true
    }

    /// Counts an answer. A full window of them adds one place, or a tenth of a large window.
    pub fn widen(&self) {
        let mut state = lock(&self.state);
        state.size = (state.size + state.size.recip().max(0.1)).min(self.most as f64);
        if state.size as usize > state.issued {
            state.issued += 1;
            self.places.add_permits(1);
        }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        if state.issued > state.size as usize {
            state.issued -= 1;
        } else {
            self.0.places.add_permits(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_refused_burst_halves_the_window_once_and_answers_restore_it() {
        let window = Window::new(64);
        let started = Instant::now() - Duration::from_millis(1);
        let mut burst = Vec::new();
        for _ in 0..16 {
            burst.push(window.enter().await);
        }
        assert_eq!(burst.iter().filter(|_| window.narrow(started)).count(), 1);
        drop(burst);
        assert_eq!(window.places.available_permits(), 8);
        (0..1000).for_each(|_| window.widen());
        assert_eq!(window.places.available_permits(), 64);
    }
}
