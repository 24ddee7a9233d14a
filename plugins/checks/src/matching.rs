//! Scorers that look for given text in the answer.

use common::{Reference, excerpt, with_plain_spaces, zero_to_one};
use memchr::memmem;
use scorebox_sdk::{Failure, Plan, Result, Scorer, config, scorer};

use crate::text::{comparable, folded, is_space, phrase, same_bytes, trim};

#[config]
#[derive(Default)]
#[serde(default)]
pub struct ExactConfig {
    reference: Reference,
    /// Tell upper from lower case.
    case_sensitive: bool,
}

/// True when the answer is the reference, apart from case, the white space around it and the spacing within it.
#[scorer]
pub fn exact_match(config: ExactConfig) -> Result<impl Scorer> {
    let (mut left, mut right) = (Vec::new(), Vec::new());
    Ok(config.reference.scorer(zero_to_one, move |answer, references| {
        let answer = trim(answer);
        references.iter().map(|reference| trim(reference)).any(|reference| {
            if start_differently(answer, reference) {
                return false;
            }
            comparable(answer, config.case_sensitive, &mut left);
            comparable(reference, config.case_sensitive, &mut right);
            same_bytes(&left, &right)
        })
    }))
}

/// Settles most mismatches without folding either text.
fn start_differently(left: &str, right: &str) -> bool {
    let mut pairs = left.bytes().zip(right.bytes()).take(32);
    let difference = pairs.find(|(left, right)| !left.eq_ignore_ascii_case(right));
    difference.is_some_and(|(left, right)| left.is_ascii_graphic() && right.is_ascii_graphic())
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
    /// Match whole words only, and ignore punctuation, as `contains_facts` does.
    whole_words: bool,
    /// Be true when it is absent.
    negate: bool,
}

/// True when the answer contains the reference, in any case.
///
/// Part of a word counts, so `know` contains `no` and `25` contains `5`, unless `whole_words` is set.
#[scorer]
pub fn contains(config: ContainsConfig) -> Result<impl Scorer> {
    let ContainsConfig { text, reference, case_sensitive, whole_words, negate } = config;
    let fixed = text.map(|text| match text {
        Texts::One(text) => vec![text],
        Texts::Several(texts) => texts,
    });
    if fixed.as_ref().is_some_and(|texts| texts.is_empty() || texts.iter().any(String::is_empty)) {
        return Err(Failure::new("`text` must not be empty"));
    }
    let unit = if whole_words {
        Unit::Words
    } else if fixed.iter().flatten().any(|text| names_layout(text)) {
        Unit::Layout
    } else {
        Unit::Characters
    };
    let mut search = Search { unit, case_sensitive, answer: Vec::new(), sought: Vec::new() };
    for text in fixed.iter().flatten() {
        search.prepare(text)?;
    }
    let plan = if fixed.is_some() { Plan::new().needs("answer") } else { reference.plan("answer") };
    Ok(zero_to_one(plan).scorer(move |row| {
        let answer = row.text("answer")?;
        let found = match &fixed {
            Some(texts) => search.finds_any(answer, texts.iter().map(String::as_str))?,
            None => reference.with_texts(row, answer, |references| {
                if references.iter().any(|reference| trim(reference).is_empty()) {
                    return Err(Failure::missing("the reference is blank, so every answer would contain it"));
                }
                search.finds_any(answer, references.iter().map(|reference| trim(reference)))
            })??,
        };
        Ok(found != negate)
    }))
}

/// Someone who asks for a line break, a tab or two spaces means just those.
fn names_layout(text: &str) -> bool {
    text.contains("  ") || text.contains(|character: char| character.is_ascii_control() && is_space(character))
}

/// What a text is made of, for a search.
#[derive(Clone, Copy)]
enum Unit {
    Words,
    /// A run of white space is one character.
    Characters,
    /// White space is kept.
    Layout,
}

struct Search {
    unit: Unit,
    case_sensitive: bool,
    answer: Vec<u8>,
    sought: Vec<u8>,
}

impl Search {
    fn finds_any<'a>(&mut self, answer: &str, texts: impl Iterator<Item = &'a str>) -> Result<bool> {
        spell(answer, self.unit, self.case_sensitive, &mut self.answer);
        let mut found = false;
        for text in texts {
            self.prepare(text)?;
            found = found || memmem::find(&self.answer, &self.sought).is_some();
        }
        Ok(found)
    }

    fn prepare(&mut self, text: &str) -> Result<()> {
        spell(text, self.unit, self.case_sensitive, &mut self.sought);
        if matches!(self.unit, Unit::Words) && self.sought == b" " {
            let text = excerpt(text);
            return Err(Failure::new(format!("{text:?} has no words; leave out `whole_words` to look for it")));
        }
        Ok(())
    }
}

fn spell(text: &str, unit: Unit, case_sensitive: bool, out: &mut Vec<u8>) {
    out.clear();
    match unit {
        Unit::Words => phrase::for_search(text, case_sensitive, out),
        Unit::Characters => comparable(text, case_sensitive, out),
        Unit::Layout if case_sensitive => out.extend_from_slice(with_plain_spaces(text).as_bytes()),
        Unit::Layout => out.extend_from_slice(folded(&with_plain_spaces(text)).as_bytes()),
    }
}
