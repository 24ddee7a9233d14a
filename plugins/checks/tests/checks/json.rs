use crate::*;

fn row(outputs: impl Into<Value>, text: &str, reference: Value) -> Row {
    Row::default().with("outputs", outputs).with("output_text", text).with("expectations.expected_response", reference)
}

fn text_row(text: &str, reference: Value) -> Row {
    row(text, text, reference)
}

#[test]
fn valid_json_takes_one_value_and_nothing_else() {
    let is_valid = |text: &str| passes("valid_json", json!({}), &Row::default().with("output_text", text));
    assert!([" {\"a\": [1, null]} ", "42", "\"a\""].into_iter().all(is_valid));
    assert!(!["", "{'a': 1}", "{} {}", "[1,]", "NaN", "```json\n{}\n```"].into_iter().any(is_valid));
    assert!(is_valid(&("[".repeat(100_000) + &"]".repeat(100_000))));
}

#[test]
fn json_match_ignores_spelling_and_names_the_first_difference() {
    let expected = json!({ "a": 1, "b": [{ "c": "x" }] });
    let answer = |text| text_row(text, expected.clone());
    assert!(passes("json_match", json!({}), &answer(r#"{"b": [{"c": "\u0078"}], "a": 1.0}"#)));
    assert!(passes("json_match", json!({}), &text_row("[1, 2]", json!("[1,2]"))));
    assert!(!passes("json_match", json!({}), &text_row("1", json!([1, 2]))));
    assert!(!passes("json_match", json!({}), &text_row("9007199254740993", json!(9007199254740992_u64))));

    let why = |text| rationale("json_match", json!({}), &answer(text));
    assert_eq!(why(r#"{"a": 1, "b": [{"c": "y"}]}"#), r#"At $.b[0].c: expected "x", found "y"."#);
    assert_eq!(why(r#"{"a": 1}"#), "At $.b: the key is missing.");
    assert!(why("Sure!").starts_with("The answer is not JSON"));

    let extra = answer(r#"{"a": 1, "b": [{"c": "x", "id": 7}]}"#);
    assert!(!passes("json_match", json!({}), &extra));
    assert!(passes("json_match", json!({ "allow_extra_keys": true }), &extra));
    assert!(passes("json_match", json!({ "ignore_keys": ["id"] }), &extra));
}

#[test]
fn json_match_tries_the_answer_text_and_then_the_whole_output() {
    assert!(passes("json_match", json!({}), &row(json!({ "response": "[1]" }), "[1]", json!([1]))));
    for answer in ["Paris", "42"] {
        let outputs = json!({ "answer": answer, "sure": true });
        assert!(passes("json_match", json!({}), &row(outputs.clone(), answer, outputs.clone())));
        assert!(!passes("json_match", json!({}), &row(outputs, answer, json!({ "answer": "Lyon", "sure": true }))));
    }
}
