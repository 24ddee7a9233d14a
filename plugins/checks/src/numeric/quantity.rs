//! What a written number means.

use common::Decimal;

pub struct Quantity {
    pub amount: Amount,
    /// A currency, `%`, `‰`, or `a` or `p` for a time of day. A quantity without one matches any.
    pub unit: Option<char>,
}

pub enum Amount {
    Fraction(Fraction),
    /// The parts of a time or a ratio, such as `10:30`.
    Parts(Vec<Decimal>),
}

pub struct Fraction {
    pub numerator: Decimal,
    /// Never 0.
    pub denominator: u64,
}

#[derive(Clone, Copy)]
pub struct Tolerance {
    pub absolute: f64,
    pub relative: f64,
}

impl Quantity {
    pub fn matches(&self, expected: &Self, tolerance: Tolerance) -> bool {
        if self.unit.zip(expected.unit).is_some_and(|(found, expected)| found != expected) {
            return false;
        }
        match (&self.amount, &expected.amount) {
            (Amount::Fraction(found), Amount::Fraction(expected)) => {
                found.equals(expected) || tolerance.admits(found, expected)
            }
            (Amount::Parts(found), Amount::Parts(expected)) => found == expected,
            _ => false,
        }
    }
}

impl Fraction {
    pub fn whole(numerator: Decimal) -> Self {
        Self { numerator, denominator: 1 }
    }

    fn equals(&self, other: &Self) -> bool {
        if self.denominator == other.denominator {
            return self.numerator == other.numerator;
        }
        self.numerator.times(other.denominator) == other.numerator.times(self.denominator)
    }

    fn to_f64(&self) -> f64 {
        self.numerator.to_f64() / self.denominator as f64
    }
}

impl Tolerance {
    fn admits(self, found: &Fraction, expected: &Fraction) -> bool {
        if self.absolute == 0.0 && self.relative == 0.0 {
            return false;
        }
        let (found, expected) = (found.to_f64(), expected.to_f64());
        let allowed = self.absolute.max(self.relative * expected.abs());
        // Without the slack, 1.1 would not be within 0.1 of 1.
        let slack = 4.0 * f64::EPSILON * expected.abs();
        expected.is_finite() && (found - expected).abs() <= allowed + slack
    }
}
