//! The vectorised and bit-parallel code against plain definitions, on seeded random text.

use std::collections::HashSet;

use fastrand::Rng;

use crate::*;

fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

/// Pieces that fall across vector boundaries, change length in lower case, or are white space to Python alone.
fn awkward_text(random: &mut Rng) -> String {
    const PIECES: [&str; 32] = [
        "ß",
        "\u{301}",
        "\u{3099}",
        "か",
        " ",
        " ",
        " ",
        "\n",
        "\x1c",
        "\u{a0}",
        "\u{2003}",
        "a",
        "A",
        "Z",
        "@",
        "[",
        "\0",
        "é",
        "É",
        "İ",
        "Σ",
        "\u{212a}",
        "今",
        "я",
        "Я",
        "ω",
        "あ",
        "\u{3000}",
        "한",
        "📚",
        "fifteen-letters",
        "SIXTEEN-LETTERS!",
    ];
    (0..random.usize(..60)).map(|_| PIECES[random.usize(..PIECES.len())]).collect()
}

fn words_of(text: &str) -> Vec<String> {
    let folded = text.to_lowercase().to_uppercase().to_lowercase().replace('ς', "σ");
    common::canonical(&folded).split(is_space).filter(|word| !word.is_empty()).map(String::from).collect()
}

fn jaccard(left: &str, right: &str) -> f64 {
    let words = |text: &str| -> HashSet<String> { words_of(text).into_iter().collect() };
    match words(left).union(&words(right)).count() {
        0 => 1.0,
        either => words(left).intersection(&words(right)).count() as f64 / either as f64,
    }
}

/// The least cost of turning one into the other, where an insertion or a deletion costs 1.
fn distance(left: &[char], right: &[char], substitution: usize) -> usize {
    let mut row: Vec<_> = (0..=right.len()).collect();
    for (index, left) in left.iter().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], index + 1);
        for (column, right) in right.iter().enumerate() {
            let cost =
                (diagonal + if left == right { 0 } else { substitution }).min(row[column].min(row[column + 1]) + 1);
            diagonal = std::mem::replace(&mut row[column + 1], cost);
        }
    }
    row[right.len()]
}

/// Two sequences of letters: unrelated, or one made from the other by moving, dropping and adding runs.
fn related_letters(random: &mut Rng, longest: usize) -> (Vec<char>, Vec<char>) {
    let alphabet = &['a', 'b', '今', 'é', '𠀀', 'c', 'd', 'e', 'f', 'g'][..random.usize(2..=10)];
    let letters =
        |random: &mut Rng, most| Vec::from_iter((0..random.usize(1..=most)).map(|_| *random.choice(alphabet).unwrap()));
    let left = letters(random, longest);
    let mut right = if random.u8(..4) == 0 { letters(random, longest) } else { left.clone() };
    for _ in 0..random.usize(..6) {
        let start = random.usize(..right.len());
        let end = right.len().min(start + random.usize(..40));
        right.splice(start..end, letters(random, 40));
    }
    if random.bool() {
        let turn = random.usize(..right.len());
        right.rotate_left(turn);
    }
    (left, right)
}

#[test]
fn case_folding_and_splitting_follow_their_definitions() {
    let mut random = Rng::with_seed(1);
    let [mut overlap, mut exact] =
        ["token_overlap", "exact_match"].map(|name| checks::plugin().scorer(name, json!({})).unwrap());
    for _ in 0..3000 {
        let answer = awkward_text(&mut random);
        let reference = match random.u8(..3) {
            0 => awkward_text(&mut random),
            1 => answer.to_uppercase(),
            _ => answer.to_lowercase() + ["", " ", "x"][random.usize(..3)],
        };
        let row = pair(&answer, reference.as_str());
        assert_eq!(numbers(overlap.score(&row)), [jaccard(&answer, &reference)], "{answer:?} {reference:?}");
        let same = words_of(&answer) == words_of(&reference);
        assert_eq!(numbers(exact.score(&row)), [f64::from(same)], "{answer:?} {reference:?}");
    }
}

#[test]
fn every_character_matches_its_lower_case_alone_and_among_the_others() {
    let text = String::from_iter('!'..'\u{20000}');
    assert_eq!(value("exact_match", &text, text.to_lowercase()), 1.0);
    let mut exact = checks::plugin().scorer("exact_match", json!({})).unwrap();
    for capital in text.chars().filter(|character| character.is_uppercase()) {
        let row = pair(&capital.to_string(), capital.to_lowercase().to_string());
        assert_eq!(numbers(exact.score(&row)), [1.0], "{capital}");
    }
}

#[test]
fn exactly_the_white_space_divides_words() {
    let text = String::from_iter('\0'..'\u{10000}').replace('ı', "");
    let words =
        |between: &str| String::from_iter(text.chars().map(|character| format!("{between}{character}{between} ")));
    let (joined, apart) = (words("x"), words(" x "));
    assert_eq!(value("token_overlap", &joined, apart.as_str()), jaccard(&joined, &apart));
}

#[test]
fn edit_similarity_follows_the_full_table() {
    let mut random = Rng::with_seed(2);
    let mut scorer = checks::plugin().scorer("edit_similarity", json!({})).unwrap();
    for round in 0..240 {
        let (left, right) = related_letters(&mut random, [8, 140, 900][round % 3]);
        let expected = 1.0 - distance(&left, &right, 1) as f64 / left.len().max(right.len()) as f64;
        let row = pair(&String::from_iter(&left), String::from_iter(&right));
        assert_eq!(numbers(scorer.score(&row)), [expected], "round {round}");
    }
}

#[test]
fn rouge_l_follows_the_full_table() {
    let mut random = Rng::with_seed(3);
    let mut scorer = checks::plugin().scorer("rouge", json!({})).unwrap();
    for round in 0..200 {
        let (left, right) = related_letters(&mut random, 300);
        let both = left.len() + right.len();
        let [answer, reference] =
            [&left, &right].map(|letters| String::from_iter(letters.iter().flat_map(|&letter| [letter, ' '])));
        let expected = (both - distance(&left, &right, 2)) as f64 / both as f64;
        assert_eq!(numbers(scorer.score(&pair(&answer, reference)))[2], expected, "round {round}");
    }
}

#[test]
fn no_text_makes_a_scorer_panic_or_leave_its_range() {
    let mut random = Rng::with_seed(4);
    let names = ["numeric_match", "contains", "contains_facts", "token_f1", "rouge", "bleu", "chrf", "edit_similarity"];
    for name in names {
        let mut scorer = checks::plugin().scorer(name, json!({ "reference": "expected_response" })).unwrap();
        let most = if matches!(name, "bleu" | "chrf") { 100.0 } else { 1.0 };
        for _ in 0..500 {
            let [answer, reference] = [(); 2].map(|()| {
                let number = String::from_iter(
                    (0..random.usize(..12)).filter_map(|_| random.choice("0019.,-+$e٣".chars().collect::<Vec<_>>())),
                );
                awkward_text(&mut random) + &number
            });
            if let feedback @ Ok(_) = scorer.score(&pair(&answer, reference)) {
                assert!(numbers(feedback).iter().all(|value| (0.0..=most).contains(value)), "{name} {answer:?}");
            }
        }
    }
}

#[test]
fn no_notation_makes_numeric_match_panic() {
    let pieces: Vec<&str> =
        r"0|1|25|300|99999999999|.|,| |-|−|/|:|^|e|x|π|½|²|万|$|€|(|)|[|]|{|}|\|\frac|\boxed{|M|h|é|_|*|\circ| and "
            .split('|')
            .collect();
    let mut random = Rng::with_seed(5);
    let mut scorer = checks::plugin().scorer("numeric_match", json!({})).unwrap();
    for _ in 0..50_000 {
        let text: String = (0..random.usize(1..10)).map(|_| *random.choice(&pieces).unwrap()).collect();
        if let feedback @ Ok(_) = scorer.score(&pair(&text, text.as_str())) {
            assert_eq!(numbers(feedback), [1.0], "{text}");
        }
    }
}
