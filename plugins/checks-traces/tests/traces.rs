//! The scorers, compiled natively.

#[path = "../../checks/tests/checks/support.rs"]
mod support;

use checks_traces::plugin;
use scorebox_sdk::{Feedback, Row, json};
use serde_json::Value;
use support::{assert_close, failure, numbers, passes, rationale, refusal, score};

fn ranking(uris: &[&str], expected: Value) -> Row {
    let documents =
        Vec::from_iter(uris.iter().map(|uri| json!({ "text": format!("On {uri}"), "id": null, "uri": uri })));
    Row::default()
        .with("rankings", json!([{ "span_id": "s", "query": null, "documents": documents }]))
        .with("expectations.expected_retrieved_context", expected)
}

fn measures(config: Value, row: &Row) -> [f64; 4] {
    ["retrieval_recall", "retrieval_precision", "mrr", "ndcg"].map(|name| numbers(score(name, config.clone(), row))[0])
}

#[test]
fn retrieval_measures_count_the_top_k() {
    let row = ranking(&["x", "a", "y", "b"], json!([{ "doc_uri": "a" }, "On b", "c"]));
    let [recall, precision, mrr, ndcg] = measures(json!({}), &row);
    assert_eq!([recall, precision, mrr], [2.0 / 3.0, 0.5, 0.5]);
    assert_close(ndcg, (1.0 / 3_f64.log2() + 1.0 / 5_f64.log2()) / (1.0 + 1.0 / 3_f64.log2() + 0.5));
    assert_eq!(measures(json!({ "k": 1 }), &row), [0.0; 4]);
    assert_eq!(measures(json!({ "k": 1 }), &ranking(&["a"], json!(["a", "b"]))), [0.5, 1.0, 1.0, 1.0]);
    assert_eq!(measures(json!({}), &ranking(&[], json!(["a"]))), [0.0; 4]);
    assert!(refusal("mrr", json!({ "k": 0 })).starts_with("`k`"));
}

#[test]
fn a_document_is_recalled_once_and_gains_its_relevance() {
    assert_eq!(measures(json!({}), &ranking(&["a", "a"], json!(["a", "a"]))), [1.0; 4]);
    let graded =
        json!([{ "uri": "a", "relevance": 1 }, { "uri": "b", "relevance": 3 }, { "uri": "c", "relevance": 0 }]);
    assert_eq!(measures(json!({ "k": 1 }), &ranking(&["a", "b"], graded)), [0.5, 1.0, 1.0, 1.0 / 3.0]);
}

#[test]
fn a_row_with_nothing_to_find_is_skipped_and_a_bad_list_is_an_error() {
    assert_eq!(score("retrieval_recall", json!({}), &ranking(&["a"], json!([]))), Ok(vec![]));
    assert!(failure("mrr", json!({}), &ranking(&["a"], json!([{ "title": "a" }]))).message.contains("must be a list"));
}

#[test]
fn documents_without_text_are_found_by_id_and_never_by_text() {
    let row = |expected: Value| {
        let documents = json!([{ "text": null, "id": "a" }, { "text": null, "id": "b" }]);
        Row::default()
            .with("rankings", json!([{ "span_id": "s", "documents": documents }]))
            .with("expectations.expected_retrieved_context", expected)
    };
    assert_eq!(measures(json!({}), &row(json!(["b", { "id": "c", "content": "On c" }])))[..3], [0.5, 0.5, 0.5]);
    for texts in [json!(["On a"]), json!([{ "content": "a" }])] {
        assert!(failure("retrieval_recall", json!({}), &row(texts)).message.contains("recorded only ids"));
    }
}

#[test]
fn a_partial_trace_can_show_an_error_but_not_its_absence() {
    let row = |state: &str| Row::default().with("trace_summary", json!({ "state": state, "partial": true }));
    assert!(!passes("no_span_errors", json!({}), &row("ERROR")));
    assert!(failure("no_span_errors", json!({}), &row("OK")).message.contains("lacks some of this trace's spans"));
}

fn calls(made: Value, expected: Value) -> Row {
    Row::default().with("tool_calls", made).with("expectations.expected_tool_calls", expected)
}

#[test]
fn tool_sequence_has_four_modes() {
    let made = json!([{ "name": "a" }, { "name": "b", "arguments": { "x": 1 } }, { "name": "a" }]);
    let verdicts = |expected: Value| {
        let row = calls(made.clone(), expected);
        ["exact", "in_order", "any_order", "includes"]
            .map(|mode| passes("tool_sequence", json!({ "mode": mode }), &row))
    };
    assert_eq!(verdicts(json!(["a", { "name": "b", "arguments": { "x": 2 } }, "a"])), [true; 4]);
    assert_eq!(verdicts(json!(r#"["a", "a"]"#)), [false, true, false, true]);
    assert_eq!(verdicts(json!(["b", "a", "a"])), [false, false, true, true]);
    assert_eq!(verdicts(json!(["a", "b", "b"])), [false; 4]);
    assert!(passes("tool_sequence", json!({ "tools": [] }), &Row::default().with("tool_calls", json!([]))));
}

#[test]
fn an_expected_call_without_arguments_leaves_the_others_their_own() {
    let made = json!([{ "name": "a", "arguments": { "x": 1 } }, { "name": "a", "arguments": { "x": 2 } }]);
    let config = json!({ "should_exact_match": true });
    let row = |x: i32| calls(made.clone(), json!([{ "name": "a" }, { "name": "a", "arguments": { "x": x } }]));
    assert!(passes("tool_call_correctness", config.clone(), &row(1)));
    assert_eq!(
        rationale("tool_call_correctness", config, &row(3)),
        r#"A call of a({"x":3}) is missing from [a({"x":1}), a({"x":2})]."#
    );
    assert!(refusal("tool_call_correctness", json!({})).contains("should_exact_match"));
}

#[test]
fn latency_and_tokens_are_measurements_until_they_have_a_maximum() {
    let usage = json!({ "input_tokens": 7, "output_tokens": 3, "total_tokens": 10, "cost": null });
    let row = Row::default().with("trace_summary", json!({ "duration_ms": 250.0, "usage": usage }));
    assert_eq!(score("latency", json!({}), &row), Ok(vec![Feedback::new(250.0)]));
    assert_eq!(score("latency", json!({ "max_ms": 250 }), &row), Ok(vec![Feedback::new(250.0).passed(true)]));
    let config = json!({ "tokens": "output", "max_tokens": 2 });
    assert_eq!(score("token_usage", config, &row), Ok(vec![Feedback::new(3).passed(false)]));

    let unrecorded = Row::default().with("trace_summary", json!({ "duration_ms": null, "usage": null }));
    for name in ["latency", "token_usage"] {
        assert_eq!(failure(name, json!({}), &unrecorded).code, "MISSING_FIELD");
    }
}

#[test]
fn a_recovered_error_is_still_an_error() {
    let row = |state: &str, errors| {
        Row::default().with("trace_summary", json!({ "state": state, "spans": 3, "errors": errors }))
    };
    assert!(passes("no_span_errors", json!({}), &row("OK", json!([]))));
    assert!(!passes("no_span_errors", json!({}), &row("ERROR", json!([]))));
    let recovered = row("OK", json!([{ "span_id": "s", "name": "search", "message": "timed out" }]));
    assert_eq!(rationale("no_span_errors", json!({}), &recovered), "1 of 3 spans failed. search: timed out");
}
