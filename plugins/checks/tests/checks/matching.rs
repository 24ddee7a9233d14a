use crate::*;

#[test]
fn exact_match_ignores_case_and_spacing_only() {
    let same = [(" Paris\n", "paris"), ("ÉCOLE", "école"), ("ΟΔΟΣ", "οδος"), ("\u{a0}a\x1f", "A"), ("\u{212a}", "k")];
    for (answer, reference) in same {
        assert_eq!(value("exact_match", answer, reference), 1.0, "{answer}");
    }
    for (answer, reference) in [("Paris.", "Paris"), ("a b", "ab"), ("a", "ab"), ("a\u{301}", "a"), ("", "a")] {
        assert_eq!(value("exact_match", answer, reference), 0.0, "{answer}");
    }
    assert!(!passes("exact_match", json!({ "case_sensitive": true }), &pair("Paris", "paris")));
}

#[test]
fn a_reference_may_be_a_number_a_list_or_another_field() {
    assert_eq!(value("exact_match", "42", 42), 1.0);
    assert_eq!(value("exact_match", "True", true), 1.0);
    assert_eq!(value("exact_match", "\"b\"", json!(["a", "\"b\""])), 1.0);
    let row = pair("x", "y")
        .with("expectations.gold", json!({ "names": ["w", "x"] }))
        .with("inputs.source", "x")
        .with("tags", json!({ "label": "x" }));
    for reference in ["gold.names", "expectations.gold.names.1", "inputs.source", "tags.label"] {
        assert!(passes("exact_match", json!({ "reference": reference }), &row), "{reference}");
    }
    assert_eq!(failure("exact_match", json!({ "reference": "gold.other" }), &row).code, "MISSING_FIELD");
    assert!(failure("exact_match", json!({ "reference": "gold" }), &row).message.starts_with("`gold` must be text"));
    assert_eq!(failure("exact_match", json!({}), &pair("x", json!([]))).code, "MISSING_FIELD");
}

#[test]
fn contains_finds_the_reference_or_given_text() {
    assert_eq!(value("contains", "It is in ÉCOLE street", json!(["Lyon", " école "])), 1.0);
    assert_eq!(value("contains", "It is Lyon", "Paris"), 0.0);
    let row = Row::default().with("answer", "An error came");
    assert!(!passes("contains", json!({ "text": "Error", "negate": true }), &row));
    assert!(passes("contains", json!({ "text": ["Error"], "negate": true, "case_sensitive": true }), &row));
    assert_eq!(failure("contains", json!({}), &pair("anything", json!([" "]))).code, "MISSING_FIELD");
    assert_eq!(refusal("contains", json!({ "text": "" })), "`text` must not be empty");
}

#[test]
fn contains_facts_matches_whole_words() {
    let row = |answer: &str, facts| Row::default().with("answer", answer).with("expectations.expected_facts", facts);
    let share = |answer, facts| numbers(score("contains_facts", json!({}), &row(answer, facts)))[0];
    assert_eq!(share("**Paris** is\nthe capital of France", json!(["paris is the capital.", "France"])), 1.0);
    assert_eq!(share("25, -5 or 2.5 in C++", json!(["5", "C", "2.5", "-5"])), 0.5);
    assert_eq!(share("首都是北京。", json!(["北京", "南京"])), 0.5);
    assert_eq!(rationale("contains_facts", json!({}), &row("a", json!(["a", "b", "c"]))), "Missing: b; c");
    assert!(failure("contains_facts", json!({}), &row("a", json!(["?"]))).message.contains("has no words"));
}

#[test]
fn numeric_match_reads_the_last_number() {
    let same = [
        ("It is (42).", "42"),
        ("3 boxes cost -$1,250.50", "-1250.5"),
        ("COVID-19", "19"),
        ("wait--5", "5"),
        ("x = −3", "-3"),
        ("答案是-５", "-5"),
        ("1,2345", "1.2345"),
        ("about .5", "0.50"),
        ("No.5", "5"),
        ("so...5", "5"),
        ("1.5e3", "1,500"),
        ("1e-7", "0.0000001"),
        ("-0", "0.0"),
        ("007", "7"),
        ("50%", "50"),
    ];
    for (answer, reference) in same {
        assert_eq!(value("numeric_match", answer, reference), 1.0, "{answer}");
    }
    let different =
        [("It is 25", "5"), ("5", "-5"), ("10", "1"), ("none", "0"), ("9007199254740993", "9007199254740992")];
    for (answer, reference) in different {
        assert_eq!(value("numeric_match", answer, reference), 0.0, "{answer}");
    }
    assert_eq!(rationale("numeric_match", json!({}), &pair("So 1,200.", 5)), "The last number is 1,200.");
    assert_eq!(failure("numeric_match", json!({}), &pair("5", "five")).message, "the reference holds no number");
}

#[test]
fn numeric_match_keeps_to_its_tolerance() {
    assert!(passes("numeric_match", json!({ "tolerance": 0.1 }), &pair("1.1", 1)));
    assert!(!passes("numeric_match", json!({ "tolerance": 0.1 }), &pair("1.11", 1)));
    assert!(passes("numeric_match", json!({ "relative_tolerance": 0.01 }), &pair("-990", -1000)));
    assert!(!passes("numeric_match", json!({ "relative_tolerance": 0.01 }), &pair("5", "1e999")));
    assert!(refusal("numeric_match", json!({ "tolerance": -1 })).contains("negative"));
}

#[test]
fn white_space_is_empty() {
    assert_eq!(value("non_empty", " \u{3000}\n", ""), 0.0);
    assert_eq!(value("non_empty", " 0 ", ""), 1.0);
}
