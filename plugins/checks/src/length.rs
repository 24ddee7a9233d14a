//! Scorers of how long the answer is.

use common::{canonical, zero_to_one};
use scorebox_sdk::{Failure, Feedback, Plan, Result, Scorer, config, scorer};

use crate::text::{is_space, trim};

/// True when the answer is more than white space.
#[scorer(min = 0, max = 1)]
pub fn non_empty(answer: &str) -> bool {
    !trim(answer).is_empty()
}

#[config]
#[derive(Default)]
enum Unit {
    #[default]
    Chars,
    Words,
}

#[config]
#[derive(Default)]
#[serde(default)]
pub struct LengthConfig {
    /// The least that passes.
    min_length: Option<usize>,
    /// The most that passes.
    max_length: Option<usize>,
    /// Code points, or words between white space.
    unit: Unit,
}

/// `yes` when the length of the output is within bounds, as MLflow's `ResponseLength`. A row with no output gets `no`.
#[scorer]
pub fn response_length(config: LengthConfig) -> Result<impl Scorer> {
    if config.min_length.is_none() && config.max_length.is_none() {
        return Err(Failure::new("set `min_length`, `max_length` or both"));
    }
    let (least, most) = (config.min_length.unwrap_or(0), config.max_length.unwrap_or(usize::MAX));
    if least > most {
        return Err(Failure::new("`min_length` is above `max_length`"));
    }
    Ok(zero_to_one(Plan::new().may_read("output_text")).scorer(move |row| {
        let Some(text) = row.optional::<&str>("output_text")? else {
            return Ok(Feedback::new("no").rationale("The row has no output."));
        };
        let (length, unit) = match config.unit {
            Unit::Chars => (canonical(text).chars().count(), "characters"),
            Unit::Words => (text.split(is_space).filter(|word| !word.is_empty()).count(), "words"),
        };
        Ok(if length < least {
            Feedback::new("no").rationale(format!("{length} {unit}, below the minimum of {least}."))
        } else if length > most {
            Feedback::new("no").rationale(format!("{length} {unit}, above the maximum of {most}."))
        } else {
            Feedback::new("yes").rationale(format!("{length} {unit}."))
        })
    }))
}
