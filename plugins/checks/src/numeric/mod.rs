//! Compares the last numbers of two texts.
//!
//! `notation` rewrites a text in one plain notation, `last` picks the number in it, and `reader` reads that.

mod last;
mod notation;
mod numeral;
mod quantity;
mod reader;

use common::{Reference, zero_to_one};
use scorebox_sdk::{Failure, Feedback, Result, Scorer, config, scorer};

use self::last::{Found, last_number};
use self::quantity::{Quantity, Tolerance};

#[config]
#[derive(Default)]
#[serde(default)]
pub struct NumericConfig {
    reference: Reference,
    /// How far the two numbers may be apart.
    tolerance: f64,
    /// The same, as a share of the reference.
    relative_tolerance: f64,
}

/// True when the last number in the answer equals the last number in the reference. A `\boxed{…}` one comes first.
///
/// It reads `-$1,250.50`, `1.250,50`, `1 250`, `3/4`, `1½`, `\frac{3}{4}`, `$1.2M`, `1.2 million`, `1.5e3`,
/// `1.5 × 10^3` and `10:30`, and compares them exactly. `1,250` is 1250 and `1.250` is 1.25. Units are passed over, so
/// `50%` is 50, but two currencies differ, as do am and pm.
///
/// A range, a date, a list or an expression, such as `3-5` or `7π`, is not one number. An answer that ends in one, or
/// has no number, fails. Such a reference is an error.
#[scorer]
pub fn numeric_match(config: NumericConfig) -> Result<impl Scorer> {
    let tolerance = Tolerance { absolute: config.tolerance, relative: config.relative_tolerance };
    if tolerance.absolute < 0.0 || tolerance.relative < 0.0 {
        return Err(Failure::new("a tolerance must not be negative"));
    }
    Ok(config.reference.verbatim_if(true).scorer(zero_to_one, move |answer, references| {
        let expected = expected_numbers(references)?;
        let rationale = match last_number(answer) {
            Some(Found { quantity: Some(found), written }) => {
                if expected.iter().any(|expected| found.matches(expected, tolerance)) {
                    return Ok(Feedback::new(true));
                }
                ["The last number is ", &written, "."].concat()
            }
            Some(Found { written, .. }) => format!("The answer ends in {written}, which is not one number."),
            None => "The answer holds no number.".to_owned(),
        };
        Ok::<_, Failure>(Feedback::new(false).rationale(rationale))
    }))
}

/// The alternatives that are numbers. There is at least one.
fn expected_numbers(references: &[impl AsRef<str>]) -> Result<Vec<Quantity>> {
    let mut numbers = Vec::new();
    let mut problem = None;
    for found in references.iter().filter_map(|reference| last_number(reference.as_ref())) {
        match found.quantity {
            Some(number) => numbers.push(number),
            None => problem = Some(found.written),
        }
    }
    if !numbers.is_empty() {
        return Ok(numbers);
    }
    Err(Failure::new(match problem {
        Some(written) => format!(
            "the reference ends in {written}, which cannot be read as one number; \
             write it as one, or use `exact_match` or the judge `equivalence`"
        ),
        None => "the reference holds no number".to_owned(),
    }))
}
