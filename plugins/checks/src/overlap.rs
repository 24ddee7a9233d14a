//! Scorers that count the words that the answer shares with the reference.

use scorebox_sdk::{FeedbackPlan, Plan, Result, Scorer, scorer};

use crate::reference::ReferenceConfig;
use crate::text::{Words, lower_words};

/// Declares the scorer's one feedback as a number from 0 to 1.
pub fn fraction(plan: Plan) -> Plan {
    plan.gives(FeedbackPlan::new().min(0).max(1))
}

/// The words in both the answer and the reference, as a share of the words in either (Jaccard similarity).
///
/// Words are lower-cased and split at white space, so `Paris.` is not `Paris`. Two blank texts score 1.
#[scorer]
pub fn token_overlap(config: ReferenceConfig) -> Result<impl Scorer> {
    let (mut words, mut seen) = (Words::default(), Vec::new());
    Ok(config.reference.scorer(fraction, move |answer, references| {
        words.read(answer, references, lower_words);
        // The answer is numbered first, so its words are exactly the ids below this.
        let in_answer = words.answer().iter().max().map_or(0, |id| id + 1);
        seen.clear();
        seen.resize(words.distinct(), 0_u32);
        let jaccard = |(reference, mark): (&[u32], u32)| {
            let (mut both, mut in_reference) = (0, 0);
            for &id in reference {
                let is_new = std::mem::replace(&mut seen[id as usize], mark) != mark;
                in_reference += u32::from(is_new);
                both += u32::from(is_new & (id < in_answer));
            }
            let either = in_answer + in_reference - both;
            if either == 0 { 1.0 } else { f64::from(both) / f64::from(either) }
        };
        words.references().zip(1..).map(jaccard).fold(0.0, f64::max)
    }))
}
