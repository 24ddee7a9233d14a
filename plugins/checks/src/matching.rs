//! Scorers that look for given text in the answer.

use std::borrow::Cow;
use std::convert::identity;

use memchr::memmem;
use scorebox_sdk::{Failure, Plan, Result, Scorer, config, scorer};

use crate::reference::Reference;
use crate::text::{lower, same_bytes, trim};

#[config]
#[derive(Default)]
#[serde(default)]
pub struct ExactConfig {
    reference: Reference,
    /// Tell upper from lower case.
    case_sensitive: bool,
}

/// True when the answer is the reference, apart from case and the white space around it.
#[scorer]
pub fn exact_match(config: ExactConfig) -> Result<impl Scorer> {
    let (mut left, mut right) = (Vec::new(), Vec::new());
    Ok(config.reference.scorer(identity, move |answer, references| {
        let answer = trim(answer);
        references.iter().map(|reference| trim(reference)).any(|reference| {
            !start_differently(answer, reference)
                && same_bytes(
                    fold(answer, config.case_sensitive, &mut left),
                    fold(reference, config.case_sensitive, &mut right),
                )
        })
    }))
}

/// Settles most mismatches without lower-casing either text.
fn start_differently(left: &str, right: &str) -> bool {
    let mut pairs = left.chars().zip(right.chars()).take(32);
    match pairs.find(|(left, right)| !left.eq_ignore_ascii_case(right)) {
        // A sigma's lower case depends on what follows.
        None | Some(('Σ', _) | (_, 'Σ')) => false,
        Some((left, right)) => left.to_lowercase().next() != right.to_lowercase().next(),
    }
}

fn fold<'a>(text: &'a str, case_sensitive: bool, buffer: &'a mut Vec<u8>) -> &'a [u8] {
    if case_sensitive {
        return text.as_bytes();
    }
    buffer.clear();
    lower(text, buffer);
    buffer
}

#[config]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum Texts {
    One(String),
    Several(Vec<String>),
}

#[config]
#[derive(Default)]
#[serde(default)]
pub struct ContainsConfig {
    /// What to look for in every row, in place of the reference. A list means any of them.
    text: Option<Texts>,
    reference: Reference,
    /// Tell upper from lower case.
    case_sensitive: bool,
    /// Be true when it is absent.
    negate: bool,
}

/// True when the answer contains the reference, in any case. Part of a word counts: `25` contains `5`.
#[scorer]
pub fn contains(config: ContainsConfig) -> Result<impl Scorer> {
    let ContainsConfig { text, reference, case_sensitive, negate } = config;
    let fixed: Option<Vec<Cow<str>>> = text.map(|text| match text {
        Texts::One(text) => vec![text.into()],
        Texts::Several(texts) => texts.into_iter().map(Cow::from).collect(),
    });
    if fixed.as_ref().is_some_and(|texts| texts.is_empty() || texts.iter().any(|text| text.is_empty())) {
        return Err(Failure::new("`text` must not be empty"));
    }
    let plan = if fixed.is_some() { Plan::new().needs("answer") } else { reference.plan("answer") };
    let (mut haystack, mut needle) = (Vec::new(), Vec::new());
    Ok(plan.scorer(move |row| {
        let answer = fold(row.text("answer")?, case_sensitive, &mut haystack);
        let mut has = |text: &str| memmem::find(answer, fold(text, case_sensitive, &mut needle)).is_some();
        let found = match &fixed {
            Some(texts) => texts.iter().any(|text| has(text)),
            None => reference.with_texts(row, |references| {
                if references.iter().any(|reference| trim(reference).is_empty()) {
                    return Err(Failure::missing("the reference is blank, so every answer would contain it"));
                }
                Ok(references.iter().any(|reference| has(trim(reference))))
            })??,
        };
        Ok(found != negate)
    }))
}
