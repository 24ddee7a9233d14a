//! chrF, with the defaults of sacrebleu.

use common::{Reference, canonical};
use scorebox_sdk::{Feedback, FeedbackPlan, Plan, Result, Row, Scorer, config, scorer};

use crate::sequence::Grams;
use crate::text::is_space;

const ORDERS: usize = 6;
/// The square of how much more recall matters than precision.
const RECALL_WEIGHT: f64 = 4.0;

#[config]
#[derive(Default)]
#[serde(default)]
pub struct ChrfConfig {
    reference: Reference,
    /// Compare code points as they are, without the rules for equal text. This gives sacrebleu's scores on any text.
    verbatim: bool,
}

/// The F-score of character n-grams from 0 to 100, as sacrebleu computes it, and the whole run's as `chrf/corpus`.
///
/// It counts n-grams of 1 to 6 characters, weighs recall twice, and ignores white space. Case matters.
#[scorer]
pub fn chrf(config: ChrfConfig) -> Result<impl Scorer> {
    let ChrfConfig { reference, verbatim } = config;
    Ok(Chrf { reference: reference.verbatim_if(verbatim), verbatim, ..Chrf::default() })
}

#[derive(Default)]
struct Chrf {
    reference: Reference,
    verbatim: bool,
    in_answer: Vec<u32>,
    in_reference: Vec<u32>,
    grams: Grams,
}

impl Scorer for Chrf {
    fn plan(&self) -> Plan {
        self.reference.plan("answer").gives(FeedbackPlan::new().min(0).max(100).corpus())
    }

    fn score(&mut self, row: &Row) -> Result<Vec<Feedback>> {
        let answer = row.text("answer")?;
        read_characters(answer, self.verbatim, &mut self.in_answer);
        let (mut best, mut best_counts) = (f64::NEG_INFINITY, [[0; 3]; ORDERS]);
        self.reference.with_texts(row, answer, |references| {
            for reference in references {
                read_characters(reference, self.verbatim, &mut self.in_reference);
                let shared: [_; ORDERS] = self.grams.shared(&self.in_answer, [&self.in_reference[..]]);
                let counts = std::array::from_fn(|order| match self.in_reference.len().saturating_sub(order) {
                    0 => [0; 3],
                    in_reference => [self.in_answer.len().saturating_sub(order), in_reference, shared[order]],
                });
                let value = from_counts(&counts.map(|counts| counts.map(|count| count as f64)));
                if value > best {
                    (best, best_counts) = (value, counts);
                }
            }
        })?;
        Ok(vec![Feedback::new(best).counts(best_counts.as_flattened())])
    }

    fn total(&self, _name: &str, sums: &[f64]) -> Result<f64> {
        Ok(from_counts(sums.as_chunks().0))
    }
}

fn read_characters(text: &str, verbatim: bool, characters: &mut Vec<u32>) {
    let text = if verbatim { text.into() } else { canonical(text) };
    characters.resize(text.len(), 0);
    let (slots, mut kept) = (&mut characters[..], 0);
    for character in text.chars() {
        slots[kept] = character.into();
        kept += usize::from(!is_space(character));
    }
    characters.truncate(kept);
}

/// Takes, for each order, the n-grams in the answer, in the reference and in both.
fn from_counts(counts: &[[f64; 3]]) -> f64 {
    let (mut precision, mut recall, mut orders) = (0.0, 0.0, 0.0);
    for &[in_answer, in_reference, shared] in counts {
        if in_answer > 0.0 && in_reference > 0.0 {
            precision += shared / in_answer;
            recall += shared / in_reference;
            orders += 1.0;
        }
    }
    if precision == 0.0 {
        return 0.0;
    }
    let (precision, recall) = (precision / orders, recall / orders);
    100.0 * ((1.0 + RECALL_WEIGHT) * precision * recall / (RECALL_WEIGHT * precision + recall))
}
