use std::collections::HashSet;

use scorebox_sdk::{Value, plugin, scorer};

/// White space as the built-ins and Python see it.
fn is_space(letter: char) -> bool {
    letter.is_whitespace() || matches!(letter, '\x1c'..='\x1f')
}

fn words(text: &str) -> HashSet<&str> {
    text.split(is_space).filter(|word| !word.is_empty()).collect()
}

/// True when the answer is the expected response, but for case and surrounding space.
#[scorer]
fn exact_match_rust(answer: &str, expected_response: Value<'_>) -> bool {
    answer.trim_matches(is_space).to_lowercase() == expected_response.text().trim_matches(is_space).to_lowercase()
}

/// The share of all distinct words that both the answer and the expected response have.
#[scorer(min = 0, max = 1)]
fn token_overlap_rust(answer: &str, expected_response: Value<'_>) -> f64 {
    let texts = [answer, expected_response.text()].map(str::to_lowercase);
    let [given, expected] = texts.each_ref().map(|text| words(text));
    let shared = given.intersection(&expected).count();
    let all = given.len() + expected.len() - shared;
    if all == 0 { 1.0 } else { shared as f64 / all as f64 }
}

plugin![exact_match_rust, token_overlap_rust];
