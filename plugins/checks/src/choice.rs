//! Reading the final choice out of an answer to a multiple-choice question.

use common::{ReferenceConfig, zero_to_one};
use scorebox_sdk::{Feedback, Result, Scorer, scorer};

/// What announces a choice, in lower case. A noun needs one of [`LINKS`] after it.
const NOUNS: [&str; 5] = ["answer", "choice", "option", "solution", "答案"];
const VERBS: [&str; 5] = ["\\boxed", "choose", "select", "pick", "go with"];
const LINKS: [&str; 11] = ["is", ":", "：", "=", "would be", "should be", "must be", "will be", ">", "是", "为"];
/// What may stand between those and the letter.
const FILLERS: [&str; 14] = [
    "option",
    "choice",
    "letter",
    "answer",
    "therefore",
    "thus",
    "then",
    "most likely",
    "likely",
    "clearly",
    "\\boxed",
    "\\textbf",
    "\\text",
    "\\mathrm",
];
const OPENERS: &str = "*_`'\"$([{（\\";
const CLOSERS: &str = "*_`'\"$)]}）\\";
const APPROVALS: [&str; 5] = ["is correct", "is the correct", "is the best", "is the right", "is the answer"];
/// After these, `A` and `I` are letters and not words.
const REASONS: [&str; 7] = ["because", "since", "as", "which", "and", "or", "is"];

const SHORT_LINE_BYTES: usize = 80;

#[derive(Debug, PartialEq)]
enum Choice {
    One(char),
    Several,
}

/// True when the answer's final choice is the reference, which is a letter.
///
/// The choice is the last one that the answer announces, as in `The answer is (C)`, `Answer: C` or `\boxed{C}`; else a
/// letter that stands alone at its start or its end. An answer with no choice, or with several at once, is false.
#[scorer]
pub fn choice_match(config: ReferenceConfig) -> Result<impl Scorer> {
    let reference = config.reference;
    Ok(zero_to_one(reference.plan("answer")).scorer(move |row| {
        let answer = row.text("answer")?;
        let letters: Option<Vec<char>> =
            reference.with_texts(row, answer, |texts| texts.iter().map(|text| lone_letter(text)).collect())?;
        let letters = letters.ok_or_else(|| reference.must_be("the letter of the right choice, such as `B`"))?;
        Ok(match choice_of(answer) {
            Some(Choice::One(letter)) => {
                let feedback =
                    Feedback::new(letters.contains(&letter)).rationale(format!("The answer chooses {letter}."));
                feedback.metadata(serde_json::json!({ "choice": letter }))
            }
            Some(Choice::Several) => Feedback::new(false).rationale("The answer names several choices at once."),
            None => Feedback::new(false).rationale("The answer makes no choice."),
        })
    }))
}

fn choice_of(answer: &str) -> Option<Choice> {
    let mut lines = answer.lines().filter(|line| !line.trim().is_empty());
    if let Some(letter) = lines.clone().next_back().and_then(lone_letter) {
        return Some(Choice::One(letter));
    }
    announced(answer).or_else(|| {
        // Several labelled lines go through the options, and choose none.
        let mut labels = lines.clone().filter_map(label_of);
        let first = labels.next().filter(|first| labels.all(|other| other == *first))?;
        let is_at_an_end = [lines.next(), lines.next_back()].into_iter().flatten().any(|line| label_of(line).is_some());
        is_at_an_end.then_some(Choice::One(first))
    })
}

fn announced(answer: &str) -> Option<Choice> {
    // Only ASCII changes, so the two have the same offsets.
    let lower = answer.to_ascii_lowercase();
    let after = |words: &'static [&'static str]| {
        let lower = &lower;
        words.iter().flat_map(move |word| lower.match_indices(word).map(|(at, word)| at + word.len()))
    };
    let linked =
        after(&NOUNS).filter_map(|at| Some(answer.len() - after_any(skip_marks(&answer[at..]), &LINKS)?.len()));
    let mut starts: Vec<usize> = linked.chain(after(&VERBS)).collect();
    starts.sort_unstable();
    starts.into_iter().rev().find_map(|at| choice_at(&answer[at..])).or_else(|| {
        let approved = APPROVALS.iter().flat_map(|words| lower.match_indices(words)).map(|(at, _)| at).max()?;
        let subject = answer[..approved].split_whitespace().next_back()?;
        lone_letter(subject).filter(|letter| subject.contains(*letter)).map(Choice::One)
    })
}

fn skip_marks(text: &str) -> &str {
    text.trim_start_matches(|letter: char| letter.is_whitespace() || "*_`\"'".contains(letter))
}

/// What follows the first of `words` that `text` starts with, in any case.
fn after_any<'a>(text: &'a str, words: &[&str]) -> Option<&'a str> {
    words.iter().find_map(|word| {
        let (start, rest) = text.split_at_checked(word.len())?;
        let splits_a_word =
            word.ends_with(|end: char| end.is_ascii_alphabetic()) && rest.starts_with(char::is_alphabetic);
        (start.eq_ignore_ascii_case(word) && !splits_a_word).then_some(rest)
    })
}

fn choice_at(text: &str) -> Option<Choice> {
    let (letter, rest) = letter_at(text)?;
    let after = rest.trim_start_matches(|mark: char| mark == ' ' || CLOSERS.contains(mark));
    let listed = after_any(after, &[", and", ", or", ",", "/", "&", "and", "or"]).and_then(letter_at);
    let is_other = |(other, rest): (char, &str)| {
        other != letter && after_any(rest.trim_start_matches([')', ' ']), &["is"]).is_none()
    };
    Some(if listed.is_some_and(is_other) { Choice::Several } else { Choice::One(letter) })
}

/// The letter of a choice at the start of `text`, and what follows it.
fn letter_at(mut text: &str) -> Option<(char, &str)> {
    while let Some(rest) = after_any(text, &FILLERS).or_else(|| {
        text.strip_prefix(|mark: char| mark.is_whitespace() || OPENERS.contains(mark) || ":,".contains(mark))
    }) {
        text = rest;
    }
    let letter = text.chars().next().filter(char::is_ascii_alphabetic)?;
    let rest = &text[1..];
    let next = rest.trim_start_matches([' ', '$']);
    let continues = |marks: &[char]| {
        rest.strip_prefix(marks).is_some_and(|after| after.starts_with(|next: char| next.is_ascii_alphanumeric()))
    };
    let is_part_of_more =
        rest.starts_with(|next: char| next.is_ascii_alphanumeric()) || continues(&['\'', '’', '.', '-', '_', '(']);
    let is_in_formula = next.starts_with(['=', '^', '+']);
    let is_before_word = rest.starts_with(' ') && next.starts_with(char::is_alphanumeric);
    let may_be_word = letter.is_ascii_lowercase() || ("AI".contains(letter) && after_any(next, &REASONS).is_none());
    let is_choice = !(is_part_of_more || is_in_formula || (is_before_word && may_be_word));
    is_choice.then_some((letter.to_ascii_uppercase(), rest))
}

/// The letter, if `text` is nothing else but marks around it.
fn lone_letter(text: &str) -> Option<char> {
    let is_mark = |mark: char| mark.is_whitespace() || OPENERS.contains(mark) || CLOSERS.contains(mark) || mark == '.';
    let mut letters = text.trim_matches(is_mark).chars();
    let letter = letters.next().filter(char::is_ascii_alphabetic)?;
    letters.next().is_none().then_some(letter.to_ascii_uppercase())
}

/// The letter of a line such as `B`, `B) Paris`, `(B) Paris` or `Option B: Paris`.
fn label_of(line: &str) -> Option<char> {
    let (letter, rest) = letter_at(line)?;
    // Worked solutions number their parts so.
    if !line[..line.len() - rest.len()].ends_with(letter) && line.len() > SHORT_LINE_BYTES {
        return None;
    }
    let rest = rest.trim_start_matches('*');
    (rest.trim().is_empty() || rest.starts_with([')', '.', ':', ']']) || rest.starts_with(" - ")).then_some(letter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_final_choice_is_read() {
        for answer in [
            "c",
            " **(C).**\n",
            "C) Paris",
            "C. Paris\n\nIt lies on the Seine.",
            "At first the answer is (A). But no: the answer is C because of the Seine.",
            "A is wrong, and so is B.\n**Final Answer:** Option C",
            "The answer is (C), and (A) is wrong. The answer is a city.",
            "So $\\boxed{\\text{(C)}}$",
            "{\"reason\": \"B is too far\", \"answer\": \"c\"}",
            "<answer>C</answer>",
            "A) Rome: no\nB) Oslo: no\nC) Paris: yes\nOption C is correct.",
            "I would choose C. I think that it fits.",
            "The correct option is:\n\nC: Paris",
            "Let me think.\nC",
            "答案是C。",
        ] {
            assert_eq!(choice_of(answer), Some(Choice::One('C')), "{answer}");
        }
    }

    #[test]
    fn a_word_a_formula_or_a_hedge_is_no_choice() {
        for answer in [
            "",
            "I do not know.",
            "A cat is a mammal.",
            "The answer is not B.",
            "The answer is A bit unclear",
            "The answer is $T = 655$",
            "The answer is I'm unsure",
            "A) Rome\nB) Oslo\nC) Paris",
        ] {
            assert_eq!(choice_of(answer), None, "{answer}");
        }
        for answer in ["The answer is (B), (C), and (H).", "Answer: A or B", "The answer is B/C"] {
            assert_eq!(choice_of(answer), Some(Choice::Several), "{answer}");
        }
    }
}
