//! Looks for each expected fact in the answer.

use common::{Reference, excerpt, zero_to_one};
use memchr::memmem;
use scorebox_sdk::{Failure, Feedback, Result, Scorer, config, scorer};

use crate::text::phrase;

#[config]
pub struct FactsConfig {
    /// The field with the facts.
    #[serde(default = "expected_facts")]
    reference: Reference,
}

fn expected_facts() -> Reference {
    Reference::new("expected_facts")
}

/// The share of the expected facts that the answer states word for word. The row passes when it has them all.
///
/// Case, spacing and punctuation are ignored, and only whole words match: `25`, `-5` and `2.5` do not hold `5`.
/// Symbols count, so `$5` is not `€5`, nor `x > 5` `x < 5`. To accept a fact in other words, use the judge
/// `correctness`.
#[scorer]
pub fn contains_facts(config: FactsConfig) -> Result<impl Scorer> {
    let (mut in_answer, mut in_fact) = (Vec::new(), Vec::new());
    Ok(config.reference.scorer(zero_to_one, move |answer, facts| {
        in_answer.clear();
        phrase::for_search(answer, false, &mut in_answer);
        let mut missing = Vec::new();
        for fact in facts {
            in_fact.clear();
            phrase::for_search(fact, false, &mut in_fact);
            if in_fact == b" " {
                return Err(Failure::new(format!("the fact {:?} has no words", excerpt(fact))));
            }
            if memmem::find(&in_answer, &in_fact).is_none() {
                missing.push(fact.as_ref());
            }
        }
        let share = (facts.len() - missing.len()) as f64 / facts.len() as f64;
        let rationale = (!missing.is_empty()).then(|| format!("Missing: {}", excerpt(&missing.join("; "))));
        Ok(Feedback { rationale, ..Feedback::new(share).passed(missing.is_empty()) })
    }))
}
