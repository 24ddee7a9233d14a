//! Whether a program works on several requests at once, and so from when each one's time counts.
//!
//! That it reads ahead says nothing: a loop over Node's `readline` does, and still answers one at a time. So an unknown
//! program is given one batch of requests, for as long as it reads them and has answered none, and its replies tell.

use std::time::Duration;

/// A program that works on a batch at once is most unlikely to finish this many in order, each far later than the first.
const REPLIES_IN_ORDER: usize = 4;
/// Requests that took at most this many times as long as the first were not waiting for it.
const EVEN_RATIO: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    Unknown,
    OneAtATime,
    AtOnce(usize),
}

/// A reply's place in time.
#[derive(Clone, Copy)]
pub struct Timing {
    pub id: u64,
    /// Its latency if the program works on several at once.
    pub since_read: Duration,
    /// Its latency if the program takes them in turn.
    pub since_turn: Duration,
    /// An earlier request is still unanswered. The program may also have passed over it, so this is no proof.
    pub is_early: bool,
    pub is_last: bool,
}

/// Holds replies `T` back until their latency is known.
pub struct Overlap<T> {
    pub pace: Pace,
    batch: Vec<Timing>,
    held: Vec<(T, Timing)>,
}

impl<T> Overlap<T> {
    pub fn new(concurrency: Option<usize>) -> Self {
        let pace = match concurrency {
            None => Pace::Unknown,
            Some(1) => Pace::OneAtATime,
            Some(limit) => Pace::AtOnce(limit),
        };
        Self { pace, batch: Vec::new(), held: Vec::new() }
    }

    /// Whether the batch under way may take another request.
    pub fn is_batch_open(&self) -> bool {
        self.pace == Pace::Unknown && self.batch.is_empty()
    }

    /// Takes a reply, and returns those whose latency is now known.
    pub fn note(&mut self, reply: T, timing: Timing) -> Vec<(T, Duration)> {
        let is_out_of_order = self.batch.iter().any(|earlier| earlier.id > timing.id);
        self.batch.push(timing);
        self.held.push((reply, timing));
        if self.pace == Pace::Unknown {
            if is_out_of_order {
                self.pace = Pace::AtOnce(usize::MAX);
            } else if self.batch.len() >= REPLIES_IN_ORDER && !self.seems_at_once() {
                self.pace = Pace::OneAtATime;
            }
        }
        if self.pace != Pace::Unknown || timing.is_last {
            return self.end_batch();
        }
        // The first of a batch waited for none.
        if self.batch.len() == 1 { self.release() } else { Vec::new() }
    }

    /// Returns the replies that are still held.
    pub fn end_batch(&mut self) -> Vec<(T, Duration)> {
        let released = self.release();
        self.batch.clear();
        released
    }

    fn release(&mut self) -> Vec<(T, Duration)> {
        let is_at_once = match self.pace {
            Pace::Unknown => self.seems_at_once(),
            Pace::OneAtATime => false,
            Pace::AtOnce(_) => true,
        };
        let latency = |timing: Timing| if is_at_once { timing.since_read } else { timing.since_turn };
        self.held.drain(..).map(|(reply, timing)| (reply, latency(timing))).collect()
    }

    fn seems_at_once(&self) -> bool {
        let Some(first) = self.batch.first() else { return false };
        let is_even = self.batch.iter().all(|timing| timing.since_read <= first.since_read.mul_f64(EVEN_RATIO));
        is_even || self.batch.iter().any(|timing| timing.is_early)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pace, and the latencies by id, after requests that were all read at 0 are answered at these milliseconds.
    fn judge(replies_at: &[u64]) -> (Pace, Vec<u128>) {
        let mut order: Vec<usize> = (0..replies_at.len()).collect();
        order.sort_by_key(|id| replies_at[*id]);
        let mut overlap = Overlap::new(None);
        let mut latencies = vec![0; order.len()];
        let mut previous = 0;
        for (place, &id) in order.iter().enumerate() {
            let later = &order[place + 1..];
            let timing = Timing {
                id: id as u64,
                since_read: Duration::from_millis(replies_at[id]),
                since_turn: Duration::from_millis(replies_at[id] - previous),
                is_early: later.iter().any(|other| *other < id),
                is_last: later.is_empty(),
            };
            previous = replies_at[id];
            for (id, latency) in overlap.note(id, timing) {
                latencies[id] = latency.as_millis();
            }
        }
        (overlap.pace, latencies)
    }

    #[test]
    fn a_queue_inside_the_program_is_not_counted() {
        assert_eq!(judge(&[100, 200, 300, 400, 500]), (Pace::OneAtATime, vec![100; 5]));
        assert_eq!(judge(&[100, 110, 500, 520, 900]), (Pace::OneAtATime, vec![100, 10, 390, 20, 380]));
        assert_eq!(judge(&[100, 200]), (Pace::Unknown, vec![100, 100]));
    }

    #[test]
    fn requests_that_overlap_count_in_full() {
        assert_eq!(judge(&[900, 100, 200, 300, 400]), (Pace::AtOnce(usize::MAX), vec![900, 100, 200, 300, 400]));
        assert_eq!(judge(&[100, 101, 102, 103, 104]), (Pace::Unknown, vec![100, 101, 102, 103, 104]));
    }
}
