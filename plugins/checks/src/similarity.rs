//! Scorers that say how alike the answer and the reference are, from 0 to 1.

use common::{Reference, ReferenceConfig, with_plain_spaces, zero_to_one};
use scorebox_sdk::{Feedback, FeedbackPlan, Plan, Result, Scorer, config, scorer};

use crate::sequence::{EditDistance, Grams, Subsequence};
use crate::text::{Words, phrase, spell, trim};

/// The words in both the answer and the reference, as a share of the words in either (Jaccard similarity).
///
/// Case is ignored, and words are split at white space, so `Paris.` is not `Paris`. Two blank texts score 1.
#[scorer]
pub fn token_overlap(config: ReferenceConfig) -> Result<impl Scorer> {
    let (mut words, mut seen) = (Words::default(), Vec::new());
    Ok(config.reference.scorer(zero_to_one, move |answer, references| {
        words.read(answer, references, spell::folded_case);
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

#[config]
#[derive(Clone, Copy, Default, PartialEq)]
enum F1Tokenizer {
    #[default]
    Unicode,
    Squad,
}

#[config]
#[derive(Default)]
#[serde(default)]
pub struct F1Config {
    reference: Reference,
    /// `squad` gives the scores of SQuAD's script, which drops all ASCII punctuation and every `a`, `an` and `the`.
    tokenizer: F1Tokenizer,
}

/// The F1 of the answer's words against the reference's.
///
/// Case, punctuation and an `a`, `an` or `the` before a word are dropped. Numbers such as `-27.5` stay whole, and a
/// symbol such as `$` or `<` is a word. In scripts that are written without spaces, each character is a word.
#[scorer]
pub fn token_f1(config: F1Config) -> Result<impl Scorer> {
    let is_squad = config.tokenizer == F1Tokenizer::Squad;
    let spell = if is_squad { spell::squad } else { phrase::for_counting };
    let (mut words, mut grams) = (Words::default(), Grams::default());
    Ok(config.reference.verbatim_if(is_squad).scorer(zero_to_one, move |answer, references| {
        words.read(answer, references, spell);
        let in_answer = words.answer();
        let mut best = 0.0_f64;
        for (in_reference, reference) in words.references().zip(references) {
            let score = if in_answer.is_empty() && in_reference.is_empty() {
                f64::from(is_squad || with_plain_spaces(trim(answer)) == with_plain_spaces(trim(reference)))
            } else {
                let [shared] = grams.shared(in_answer, [in_reference]);
                f1(shared, in_answer.len(), in_reference.len())
            };
            best = best.max(score);
        }
        best
    }))
}

fn f1(shared: usize, in_answer: usize, in_reference: usize) -> f64 {
    if shared == 0 { 0.0 } else { (2 * shared) as f64 / (in_answer + in_reference) as f64 }
}

/// 1 less the Levenshtein distance to the reference, as a share of the longer text.
///
/// It counts code points, and case and white space matter. Two empty texts score 1. The work grows with the length
/// times the distance, so unrelated texts that are both far above 100 KB need a higher fuel limit.
#[scorer]
pub fn edit_similarity(config: ReferenceConfig) -> Result<impl Scorer> {
    let mut edits = EditDistance::default();
    Ok(config.reference.scorer(zero_to_one, move |answer, references| {
        let answer = with_plain_spaces(answer);
        let similarity = |reference: &str| {
            let reference = with_plain_spaces(reference);
            let longer = answer.chars().count().max(reference.chars().count()).max(1);
            1.0 - edits.between(&answer, &reference) as f64 / longer as f64
        };
        references.iter().map(AsRef::as_ref).map(similarity).fold(0.0, f64::max)
    }))
}

#[config]
#[derive(Clone, Copy, Default, PartialEq)]
enum RougeTokenizer {
    #[default]
    Unicode,
    Ascii,
}

#[config]
#[derive(Default)]
#[serde(default)]
pub struct RougeConfig {
    reference: Reference,
    /// `ascii` gives the scores of the rouge-score package, which drops every other letter.
    tokenizer: RougeTokenizer,
}

/// The F1 of shared words (`rouge1`), word pairs (`rouge2`) and the longest common subsequence (`rougeL`).
///
/// Case and punctuation are dropped, and nothing is stemmed. In scripts that are written without spaces, each
/// character is a word. Each of the three takes its own best reference.
#[scorer]
pub fn rouge(config: RougeConfig) -> Result<impl Scorer> {
    const NAMES: [&str; 3] = ["rouge1", "rouge2", "rougeL"];
    let is_ascii = config.tokenizer == RougeTokenizer::Ascii;
    let declare = move |plan: Plan| {
        let plan = NAMES.iter().fold(plan, |plan, &name| plan.gives(FeedbackPlan::named(name).min(0).max(1)));
        if is_ascii { plan.warning("the `ascii` tokenizer ignores every letter outside a to z") } else { plan }
    };
    let spell = if is_ascii { spell::ascii_alphanumeric } else { spell::alphanumeric };
    let (mut words, mut grams, mut subsequence) = (Words::default(), Grams::default(), Subsequence::default());
    Ok(config.reference.verbatim_if(is_ascii).scorer(declare, move |answer, references| {
        words.read(answer, references, spell);
        let answer = words.answer();
        let mut best = [0.0_f64; 3];
        for reference in words.references() {
            let [singles, pairs] = grams.shared(answer, [reference]);
            let longest = subsequence.longest(answer, reference, words.distinct());
            best[0] = best[0].max(f1(singles, answer.len(), reference.len()));
            best[1] = best[1].max(f1(pairs, answer.len().saturating_sub(1), reference.len().saturating_sub(1)));
            best[2] = best[2].max(f1(longest, answer.len(), reference.len()));
        }
        [0, 1, 2].map(|index| Feedback::named(NAMES[index], best[index]))
    }))
}
