//! What the built-in plugins share: references, and when two texts or numbers are the same.

mod decimal;
mod document;
mod reference;
mod unicode;
mod whole_number;

use scorebox_sdk::{FeedbackPlan, Plan};

pub use self::decimal::Decimal;
pub use self::document::{Json, same_number};
pub use self::reference::{Reference, ReferenceConfig};
pub use self::unicode::{ascii_form, canonical, is_stable, with_plain_spaces};
pub use self::whole_number::integer_of;

/// Declares the scorer's one feedback as lying from 0 to 1: a share, or a verdict, whose mean is one.
pub fn zero_to_one(plan: Plan) -> Plan {
    plan.gives(FeedbackPlan::new().min(0).max(1))
}

/// The start of a long text, for a rationale.
pub fn excerpt(text: &str) -> String {
    const CHARACTERS: usize = 200;
    text.char_indices().nth(CHARACTERS).map_or_else(|| text.to_owned(), |(end, _)| [&text[..end], "…"].concat())
}
