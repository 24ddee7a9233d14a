//! BLEU, with the defaults of sacrebleu.

use common::Reference;
use scorebox_sdk::{Failure, Feedback, FeedbackPlan, Plan, Result, Row, Scorer, config, scorer};

use crate::sequence::Grams;
use crate::text::{Words, spell};

const ORDERS: usize = 4;

/// The lengths of the answer and the reference, then the shared n-grams of each order, then the answer's n-grams.
type Counts = [usize; 2 + 2 * ORDERS];

#[config]
#[derive(Default, PartialEq)]
enum Tokenizer {
    #[default]
    Unicode,
    #[serde(rename = "13a")]
    Wmt,
}

#[config]
#[derive(Default)]
#[serde(default)]
pub struct BleuConfig {
    reference: Reference,
    /// `13a` gives sacrebleu's scores on any text. `unicode` differs in that it follows the rules for equal text, and
    /// takes each character of a script that is written without spaces for a word.
    tokenizer: Tokenizer,
}

/// Sentence BLEU from 0 to 100, as sacrebleu computes it, and the whole run's BLEU as `bleu/corpus`.
///
/// The corpus figure comes from the summed n-gram counts, and is not a mean of the rows. Case matters. An n-gram may
/// match in any of several references.
#[scorer]
pub fn bleu(config: BleuConfig) -> Result<impl Scorer> {
    let reference = config.reference.verbatim_if(config.tokenizer == Tokenizer::Wmt);
    Ok(Bleu { config: BleuConfig { reference, ..config }, words: Words::default(), grams: Grams::default() })
}

struct Bleu {
    config: BleuConfig,
    words: Words,
    grams: Grams,
}

impl Scorer for Bleu {
    fn plan(&self) -> Plan {
        self.config.reference.plan("answer").gives(FeedbackPlan::new().min(0).max(100).corpus())
    }

    fn score(&mut self, row: &Row) -> Result<Vec<Feedback>> {
        let answer = row.text("answer")?;
        let spell = match self.config.tokenizer {
            Tokenizer::Unicode => spell::wmt_any_script,
            Tokenizer::Wmt => spell::wmt,
        };
        self.config.reference.with_texts(row, answer, |references| self.words.read(answer, references, spell))?;

        let length = self.words.answer().len();
        let closest = self.words.references().map(<[u32]>::len).min_by_key(|&other| (other.abs_diff(length), other));
        let shared: [_; ORDERS] = self.grams.shared(self.words.answer(), self.words.references());
        let mut counts = Counts::default();
        (counts[0], counts[1]) = (length, closest.unwrap_or(0));
        for order in 0..ORDERS {
            (counts[2 + order], counts[2 + ORDERS + order]) = (shared[order], length.saturating_sub(order));
        }
        // A sentence is not marked down for the orders that it is too short to have.
        let value = from_counts(&counts.map(|count| count as f64), length.min(ORDERS));
        Ok(vec![Feedback::new(value).counts(&counts)])
    }

    fn total(&self, _name: &str, sums: &[f64]) -> Result<f64> {
        Ok(from_counts(sums.try_into().map_err(|_| Failure::new("these are not BLEU's counts"))?, ORDERS))
    }
}

fn from_counts(counts: &[f64; 2 + 2 * ORDERS], orders: usize) -> f64 {
    let [length, reference_length, grams @ ..] = counts;
    let (shared, totals) = grams.split_at(ORDERS);
    if shared[0] == 0.0 || totals[orders - 1] == 0.0 {
        return 0.0;
    }
    // NIST's smoothing: each order without a match counts half as much as the last such order.
    let (mut product, mut smoothed) = (1.0, 1.0);
    for (&shared, total) in shared.iter().zip(totals).take(orders) {
        smoothed /= if shared == 0.0 { 2.0 } else { 1.0 };
        product *= if shared == 0.0 { smoothed } else { shared } / total;
    }
    let brevity_penalty = (1.0 - reference_length / length).min(0.0);
    100.0 * (brevity_penalty + product.ln() / orders as f64).exp()
}
