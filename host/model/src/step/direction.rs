//! Which way a feedback's values are good. Every reader of results asks here.

use crate::{Comparator, Direction, Step, Threshold};

impl Direction {
    /// What a change is multiplied by to become a gain.
    pub fn sign(self) -> f64 {
        match self {
            Self::Higher => 1.0,
            Self::Lower => -1.0,
        }
    }

    /// As a SPEC spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Higher => "higher",
            Self::Lower => "lower",
        }
    }
}

impl Threshold {
    /// The way that it lets a value go. `==` has none.
    pub fn direction(self) -> Option<Direction> {
        match self.comparator {
            Comparator::AtLeast | Comparator::Above => Some(Direction::Higher),
            Comparator::AtMost | Comparator::Below => Some(Direction::Lower),
            Comparator::Equal => None,
        }
    }

    /// Refuses a bound that means nothing for values from `least` to `most`, as when 90 is written for 90%.
    pub fn check_within(self, [least, most]: [f64; 2]) -> Result<(), String> {
        if (least..=most).contains(&self.bound) {
            return Ok(());
        }
        let range = match (least.is_finite(), most.is_finite()) {
            (true, true) => format!("from {least} to {most}"),
            (true, false) => format!("{least} or more"),
            _ => format!("{most} or less"),
        };
        let is_percentage = most == 1.0 && self.bound > 1.0 && self.bound <= 100.0;
        let fix = match is_percentage {
            true => format!("write {}% as {}", self.bound, self.bound / 100.0),
            false => "pick a bound within it".to_owned(),
        };
        Err(format!("`{self}` is outside its range, which is {range}; {fix}"))
    }
}

impl Step {
    /// The least and the greatest valid value of `feedback`, which are infinite unless declared.
    pub fn range(&self, feedback: &str) -> [f64; 2] {
        let declared = self.declared(feedback);
        let least = declared.and_then(|declared| declared.min);
        let most = declared.and_then(|declared| declared.max);
        [least.unwrap_or(f64::NEG_INFINITY), most.unwrap_or(f64::INFINITY)]
    }

    /// The way that its rule for passing points: the SPEC's `pass_if`, or else the scorer's own.
    pub fn pass_direction(&self) -> Option<Direction> {
        self.pass_if.map_or(self.plan.pass_direction, Threshold::direction)
    }

    /// Which way the user or the scorer says that `feedback` is good.
    pub fn stated_direction(&self, feedback: &str) -> Option<Direction> {
        if let Some(direction) = self.direction.or(self.pass_direction()) {
            return Some(direction);
        }
        // A plan says `higher` when its author said nothing.
        self.declared(feedback).map(|declared| declared.direction).filter(|direction| *direction == Direction::Lower)
    }

    /// Which way `feedback` is good: as stated, or else as its `verdicts`, each a value and whether it passed, show.
    ///
    /// There is none when failures lie on both sides of a pass, as with a length that must be within a band.
    pub fn good_direction(&self, feedback: &str, verdicts: impl Iterator<Item = (f64, bool)>) -> Option<Direction> {
        if let Some(direction) = self.stated_direction(feedback) {
            return Some(direction);
        }
        let mut passes = Extent::EMPTY;
        let mut failures = Extent::EMPTY;
        // Only `==` is left, and its bound passes whether or not a row has it.
        if let Some(threshold) = self.pass_if {
            passes.add(threshold.bound);
        }
        for (value, passed) in verdicts {
            if passed { passes.add(value) } else { failures.add(value) }
        }
        if failures.most < passes.least {
            Some(Direction::Higher)
        } else if passes.most < failures.least {
            Some(Direction::Lower)
        } else {
            None
        }
    }
}

struct Extent {
    least: f64,
    most: f64,
}

impl Extent {
    const EMPTY: Self = Self { least: f64::INFINITY, most: f64::NEG_INFINITY };

    fn add(&mut self, value: f64) {
        self.least = self.least.min(value);
        self.most = self.most.max(value);
    }
}
