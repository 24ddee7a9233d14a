//! A scorer that hits a limit on row after row is not called again, as each such row may take its whole timeout.

use std::collections::BTreeMap;

use scorebox_model::{Failure, code, spelled};
use scorebox_store::{Call, CallStatus};

pub const ABANDON_AFTER: usize = 20;

/// One scorer's limit errors, counted in row order. Slow calls end together, so counting them as they end would see
/// streaks that are not there.
#[derive(Clone, Default)]
pub struct LimitStreak {
    /// The first place that has not been counted.
    next: usize,
    /// Later places whose calls have ended.
    early: BTreeMap<usize, CallStatus>,
    length: usize,
}

impl LimitStreak {
    /// For the places from `first` on. What it abandons, a streak over all places abandons too.
    pub fn starting_at(first: usize) -> Self {
        Self { next: first, ..Self::default() }
    }

    /// Notes what came of the row or conversation at `place`. Each place must be noted once.
    #[inline]
    pub fn note(&mut self, place: usize, status: CallStatus) {
        if self.has_abandoned() {
            return;
        }
        if place != self.next {
            self.early.insert(place, status);
            return;
        }
        self.count(status);
        while !self.has_abandoned()
            && let Some(status) = self.early.remove(&self.next)
        {
            self.count(status);
        }
    }

    #[inline]
    fn count(&mut self, status: CallStatus) {
        self.next += 1;
        match status {
            CallStatus::Limited => self.length += 1,
            // Such rows say nothing about whether the scorer can do its work.
            CallStatus::Skipped | CallStatus::Unpredicted => {}
            _ => self.length = 0,
        }
    }

    #[inline]
    pub fn has_abandoned(&self) -> bool {
        self.length >= ABANDON_AFTER
    }
}

/// The result of a row that an abandoned scorer never saw.
pub fn abandoned() -> Call {
    let message = format!(
        "not called, as it hit a limit on {ABANDON_AFTER} rows in a row; raise that limit with `{resume}`",
        resume = spelled!("scorebox resume --errors", "scorebox.resume(errors=True, limits=…)")
    );
    Err(Failure::new(code::ABANDONED, message)).into()
}

#[cfg(test)]
mod tests {
    use CallStatus::{Limited, Scored, Skipped};

    use super::*;

    #[test]
    fn the_order_in_which_calls_end_changes_nothing() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut abandoned = 0;
        for _ in 0..300 {
            let draw = |number| match number {
                0 => Scored,
                1..=4 => Skipped,
                _ => Limited,
            };
            let statuses: Vec<CallStatus> = (0..60).map(|_| draw(random.u8(..16))).collect();
            let called: Vec<_> = statuses.iter().filter(|status| **status != Skipped).collect();
            let expected = called.windows(ABANDON_AFTER).any(|window| window.iter().all(|status| **status == Limited));

            let mut places: Vec<usize> = (0..60).collect();
            random.shuffle(&mut places);
            let mut streak = LimitStreak::default();
            for place in places {
                streak.note(place, statuses[place]);
            }
            assert_eq!(streak.has_abandoned(), expected);
            abandoned += usize::from(expected);
        }
        assert!((50..250).contains(&abandoned));
    }
}
