//! Runs of limit errors in row order, among calls that end in any order.

use std::collections::BTreeSet;

use super::recorder::ABANDON_AFTER;

/// One scorer's limit errors. Slow calls end together, so counting them as they end would see runs that are not there.
#[derive(Default)]
pub struct Streaks {
    limited: BTreeSet<usize>,
    abandoned_from: Option<usize>,
}

impl Streaks {
    pub fn note_limited(&mut self, place: usize) {
        self.limited.insert(place);
        let is_whole = |start: &usize| self.limited.range(*start..start + ABANDON_AFTER).count() == ABANDON_AFTER;
        let first = (place.saturating_sub(ABANDON_AFTER - 1)..=place).find(is_whole);
        self.abandoned_from = first.map(|start| start + ABANDON_AFTER).into_iter().chain(self.abandoned_from).min();
    }

    pub fn abandons(&self, place: usize) -> bool {
        self.abandoned_from.is_some_and(|first| place >= first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_neighbours_make_a_streak() {
        let mut streaks = Streaks::default();
        (0..100).step_by(2).for_each(|place| streaks.note_limited(place));
        assert!(!streaks.abandons(1000));
        (41..61).rev().step_by(2).for_each(|place| streaks.note_limited(place - 1));
        assert_eq!((streaks.abandons(59), streaks.abandons(60)), (false, true));
    }
}
