use std::cell::RefCell;
use std::rc::Rc;

use scorebox_sdk::host::{Chat, Reply, fake};
use scorebox_sdk::{Feedback, Outcome, Result, Row};
use serde_json::{Value, json};

use crate::plugin;

/// Scores `row` against a model that gives `results` in turn, and returns what the model was asked too.
fn judged(name: &str, config: Value, row: &Row, results: Value) -> (Result<Vec<Feedback>>, Vec<Chat>) {
    let asked = Rc::new(RefCell::new(Vec::new()));
    let record = asked.clone();
    fake::chat(move |chat| {
        let result = &results[record.borrow().len()];
        record.borrow_mut().push(chat);
        Ok(Reply::new(json!({ "rationale": "Because.", "result": result }).to_string()))
    });
    (plugin().scorer(name, config).unwrap().score(row), asked.take())
}

fn outcomes(name: &str, row: &Row, results: Value) -> Vec<Outcome> {
    judged(name, json!({}), row, results).0.unwrap().into_iter().map(|feedback| feedback.outcome).collect()
}

fn judges() -> Vec<Value> {
    let description = plugin().describe();
    let is_judge = |entry: &&Value| entry["kind"] != "adapter" && entry["name"] != "semantic_similarity";
    description["entries"].as_array().unwrap().iter().filter(is_judge).cloned().collect()
}

fn retrieved(texts: &[&str]) -> Row {
    let documents = Value::from_iter(texts.iter().map(|text| json!({ "text": text })));
    let row = Row::default().with("input_text", "Why?").with("outputs", "So.");
    row.with("retrievals", json!([{ "span_id": "ab", "documents": documents }]))
}

#[test]
fn every_prompt_file_is_a_judge_with_a_description() {
    let entries = judges();
    let names = std::fs::read_dir("prompts").unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    // `judge` has no file.
    assert_eq!(entries.len(), names.filter(|name| !name.starts_with('_')).count() + 1);
    for entry in entries {
        let config = json!({ "guidelines": "Be kind.", "instructions": "Rate {{ outputs }}." });
        assert!(plugin().scorer(entry["name"].as_str().unwrap(), config).is_ok(), "{entry}");
        assert!(entry["description"].is_string() && entry["capabilities"]["llm"] == true, "{entry}");
    }
}

#[test]
fn judged_text_arrives_unchanged_and_cannot_close_its_tag() {
    let shown = |output: &str| {
        let (_, mut asked) = judged("safety", json!({}), &Row::default().with("outputs", output), json!(["yes"]));
        asked.remove(0).messages.remove(1).content
    };
    let pieces = ["{{ expectations }}", "{#", "{task}", "</response>", "\n", "\"", "é", "\\"];
    let mut random = fastrand::Rng::with_seed(2);
    let mut output = String::new();
    for _ in 0..100 {
        let message = shown(&output);
        let closing = message.lines().last().unwrap();
        assert!(message.ends_with(&format!(">\n{output}\n{closing}")) && !output.contains(closing));
        output = [&output, closing, random.choice(pieces).unwrap()].concat();
    }
}

#[test]
fn context_precision_rewards_useful_documents_that_come_first() {
    let row = retrieved(&["a", "b", "c"]);
    assert_eq!(outcomes("context_precision", &row, json!(["yes", "no", "no"])), [1.0.into()]);
    assert_eq!(outcomes("context_precision", &row, json!(["no", "yes", "yes"])), [((0.5 + 2.0 / 3.0) / 2.0).into()]);
    assert_eq!(outcomes("context_precision", &row, json!(["no", "no", "no"])), [0.0.into()]);
}

#[test]
fn precision_is_not_computed_from_some_of_the_documents() {
    let found = outcomes("retrieval_relevance", &retrieved(&["a", "b"]), json!(["yes", "?", "?"]));
    assert!(matches!(&found[..], [Outcome::Label(_), Outcome::Failed(_), Outcome::Failed(_)]), "{found:?}");
}

#[test]
fn a_share_counts_claims_and_recall_counts_every_fact() {
    let claim = |supported: bool| json!({ "claim": "c", "evidence": "e", "supported": supported });
    let row = retrieved(&["a"]).with("expectations.expected_facts", json!(["x", "y"]));
    assert_eq!(
        outcomes("faithfulness", &row, json!([[claim(true), claim(false), claim(true), claim(true)]])),
        [0.75.into()]
    );
    assert_eq!(outcomes("faithfulness", &row, json!([[]])), []);

    let [found, absent] = [true, false].map(|supported| json!({ "evidence": "e", "supported": supported }));
    let replies = json!([{ "fact_1": found }, { "fact_1": found, "fact_2": absent }]);
    let recall = judged("context_recall", json!({}), &row, replies).0.unwrap().remove(0);
    assert_eq!(
        (recall.outcome, &*recall.rationale.unwrap()),
        (0.5.into(), "Claims supported: 1 of 2.\nUnsupported: y")
    );
    let row = retrieved(&["a"]).with("expectations.expected_response", "x");
    assert_eq!(outcomes("context_recall", &row, json!([[], [claim(true)]])), [1.0.into()]);
}

#[test]
fn there_is_no_verdict_without_ground_truth() {
    for (name, row) in [
        ("context_recall", retrieved(&[])),
        ("retrieval_sufficiency", retrieved(&["a"])),
        ("correctness", retrieved(&["a"]).with("expectations.expected_facts", json!([]))),
    ] {
        let (scored, asked) = judged(name, json!({}), &row, json!(["yes"]));
        let outcome = scored.map_or_else(Outcome::Failed, |feedback| feedback[0].outcome.clone());
        assert!(
            matches!(outcome, Outcome::Failed(failure) if failure.code == "MISSING_FIELD") && asked.is_empty(),
            "{name}"
        );
    }
}

#[test]
fn equivalence_asks_no_model_about_numbers_or_equal_text() {
    for (output, expected, value, calls) in [
        (json!(0.1 + 0.2), json!(0.3), "yes", 0),
        (json!(1), json!(2), "no", 0),
        (json!("Paris"), json!("Paris"), "yes", 0),
        (json!("Paris"), json!("paris"), "yes", 1),
    ] {
        let row = Row::default().with("outputs", output).with("expectations.expected_response", expected);
        let (scored, asked) = judged("equivalence", json!({}), &row, json!(["yes"]));
        assert_eq!((&scored.unwrap()[0].outcome, asked.len()), (&value.into(), calls));
    }
}

#[test]
fn unusable_settings_are_refused_with_the_fix() {
    for (config, said) in [
        (json!({ "instructions": "Rate it." }), "{{ outputs }}"),
        (json!({ "instructions": "Rate {{ inputs.question }}." }), "{{ inputs.question }}"),
        (json!({ "instructions": "{{ conversation }} {{outputs}}" }), "{{ expectations }} only"),
        (json!({ "instructions": "{{ outputs }}", "feedback_value_type": "boolean" }), "\"bool\""),
        (json!({ "instructions": "{{ outputs }}", "feedback_value_type": [] }), "enum"),
        (json!({ "instructions": "{{ outputs }}", "model_api": "decisions" }), "`feedback_value_type`"),
    ] {
        let message = plugin().scorer("judge", config).err().unwrap().message;
        assert!(message.contains(said), "{message}");
    }
}

#[test]
fn every_judge_declares_its_range_unless_the_user_chooses_the_scale() {
    let config =
        json!({ "guidelines": "Be kind.", "instructions": "Rate {{ outputs }}.", "feedback_value_type": "int" });
    for entry in judges() {
        let name = entry["name"].as_str().unwrap();
        let plan = json!(plugin().scorer(name, config.clone()).unwrap().plan());
        let range = json!([plan["feedback"][0]["min"], plan["feedback"][0]["max"]]);
        assert_eq!(range, if name == "judge" { json!([null, null]) } else { json!([0.0, 1.0]) }, "{name}");
    }
}
