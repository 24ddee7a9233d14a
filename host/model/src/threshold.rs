use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A test on a number, such as `>= 0.7`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Threshold {
    /// How to compare.
    pub comparator: Comparator,
    /// What to compare with.
    pub bound: f64,
}

/// The operator of a [`Threshold`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparator {
    /// `>=`
    AtLeast,
    /// `<=`
    AtMost,
    /// `==`
    Equal,
    /// `>`
    Above,
    /// `<`
    Below,
}

impl Comparator {
    /// Longer symbols come first, so that `>=` is not read as `>`.
    const ALL: [Self; 5] = [Self::AtLeast, Self::AtMost, Self::Equal, Self::Above, Self::Below];

    fn symbol(self) -> &'static str {
        match self {
            Self::AtLeast => ">=",
            Self::AtMost => "<=",
            Self::Equal => "==",
            Self::Above => ">",
            Self::Below => "<",
        }
    }
}

impl Threshold {
    /// Whether `value` passes.
    pub fn admits(self, value: f64) -> bool {
        match self.comparator {
            Comparator::AtLeast => value >= self.bound,
            Comparator::AtMost => value <= self.bound,
            Comparator::Equal => value == self.bound,
            Comparator::Above => value > self.bound,
            Comparator::Below => value < self.bound,
        }
    }
}

impl FromStr for Threshold {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |comparator: Comparator| {
            let bound: f64 = text.trim().strip_prefix(comparator.symbol())?.trim().parse().ok()?;
            bound.is_finite().then_some(Self { comparator, bound })
        };
        Comparator::ALL.into_iter().find_map(parse).ok_or_else(|| {
            format!("`{}` is not a threshold; write >=, <=, ==, > or < and a number, as in `>= 0.7`", text.trim())
        })
    }
}

impl TryFrom<String> for Threshold {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.comparator.symbol(), self.bound)
    }
}

impl From<Threshold> for String {
    fn from(threshold: Threshold) -> Self {
        threshold.to_string()
    }
}
