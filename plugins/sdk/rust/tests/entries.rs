//! The attributes and the traits, used as an author would.

use scorebox_sdk::host::{self, Chat, Message, Reply, Request, Response, fake};
use scorebox_sdk::serde::Deserialize;
use scorebox_sdk::serde_json::{self, to_value};
use scorebox_sdk::trace::{ToolCall, Turn};
use scorebox_sdk::{Failure, Feedback, Outcome, Plan, Prediction, Result, Row, Scorer, Value};
use scorebox_sdk::{adapter, config, json, plugin, scorer};

#[config]
#[derive(Default)]
enum Unit {
    #[default]
    Bytes,
    WholeWords,
}

#[config]
struct Limit {
    /// The most that passes.
    most: usize,
    #[serde(default)]
    unit: Unit,
}

/// True when the answer is short.
///
/// A row may bring its own limit.
#[scorer]
fn short(answer: &str, expected_length: Option<usize>, config: &Limit) -> bool {
    let length = match config.unit {
        Unit::Bytes => answer.len(),
        Unit::WholeWords => answer.split(' ').count(),
    };
    length <= expected_length.unwrap_or(config.most)
}

#[derive(Deserialize)]
struct Question<'a> {
    text: &'a str,
    hints: Vec<String>,
}

#[scorer(feedback = ["hints", "echo"], min = 0, lower_is_better, dynamic, aggregations = ["max"])]
fn echoes(inputs: Question, outputs: Value<'_>, #[field("expectations.gold")] gold: &str) -> [Feedback; 2] {
    let echo = Feedback::named("echo", outputs.text() == inputs.text).span_id("a").metadata(json!({ "gold": gold }));
    [Feedback::named("hints", inputs.hints.len()), echo]
}

#[scorer(corpus = ratio)]
fn failed_calls(tool_calls: &[ToolCall]) -> Option<Feedback> {
    let failed = tool_calls.iter().filter(|call| call.error.is_some()).count();
    (!tool_calls.is_empty()).then(|| Feedback::new(failed).counts(&[failed, tool_calls.len()]))
}

fn ratio(sums: &[f64]) -> f64 {
    sums[0] / sums[1]
}

#[scorer]
fn turn_count(turns: Vec<Turn>) -> usize {
    turns.len()
}

#[config]
struct Source {
    field: String,
}

#[scorer]
fn has_field(config: Source) -> Result<impl Scorer> {
    Ok(Plan::new().may_read(&config.field).scorer(move |row| Ok(row.find(&config.field).is_some())))
}

#[scorer(llm)]
fn polite(answer: &str) -> Result<String> {
    Ok(host::chat(&Chat::new([Message::system("Is this polite?"), Message::user(answer)]))?.content)
}

#[adapter(http = ["https://app.example"])]
fn app(question: &str) -> Result<Prediction> {
    let response = host::fetch(&Request::post_json("https://app.example/ask", &json!({ "q": question })))?;
    Ok(Prediction::new(response.body).span(json!({ "name": "ask" })))
}

plugin![short, echoes, failed_calls, turn_count, has_field, polite, app];

fn score(name: &str, config: serde_json::Value, row: &Row) -> Result<Vec<Feedback>> {
    plugin().scorer(name, config)?.score(row)
}

fn plan(name: &str, config: serde_json::Value) -> serde_json::Value {
    to_value(plugin().scorer(name, config).unwrap().plan()).unwrap()
}

#[test]
fn the_description_comes_from_the_source() {
    let described = plugin().describe();
    assert_eq!((&described["name"], &described["license"]), (&json!("scorebox-sdk"), &json!("Apache-2.0")));
    let [short, echoes, .., polite, app] = &described["entries"].as_array().unwrap()[..] else { panic!() };
    assert_eq!(short["description"], "True when the answer is short.\n\nA row may bring its own limit.");
    assert_eq!(short["config"]["required"], json!(["most"]));
    assert_eq!(short["config"]["properties"]["most"]["description"], "The most that passes.");
    let unit = json!({ "type": "string", "enum": ["bytes", "whole_words"], "default": "bytes" });
    assert_eq!(short["config"]["properties"]["unit"], unit);
    assert_eq!(echoes["config"]["properties"], json!({}));
    assert_eq!((&short["capabilities"]["llm"], &polite["capabilities"]["llm"]), (&json!(false), &json!(true)));
    assert_eq!((&app["kind"], &app["capabilities"]["http"]), (&json!("adapter"), &json!(["https://app.example"])));
}

#[test]
fn the_plan_comes_from_the_signature_and_the_options() {
    let needs = json!([
        { "field": "answer", "required": true },
        { "field": "expectations.expected_length", "required": false },
    ]);
    assert_eq!(plan("short", json!({ "most": 1 }))["needs"], needs);
    let echoes = plan("echoes", json!({}));
    let hints = json!({ "name": "hints", "min": 0.0, "max": null, "direction": "lower", "corpus": false });
    assert_eq!(echoes["feedback"][0], hints);
    assert_eq!((&echoes["dynamic"], &echoes["aggregations"]), (&json!(true), &json!(["max"])));
    assert_eq!((&echoes["scope"], &plan("turn_count", json!({}))["scope"]), (&json!(null), &json!("session")));
    assert_eq!(plan("has_field", json!({ "field": "tags" }))["needs"], json!([{ "field": "tags", "required": false }]));
}

#[test]
fn a_bad_config_names_its_key() {
    let message = |config| plugin().scorer("short", config).err().unwrap().message;
    assert!(message(json!({ "unit": "bytes", "most": "3" })).starts_with("`most`: invalid type: string"));
    assert_eq!(message(json!({ "unit": "bytes" })), "missing field `most`");
}

#[test]
fn fields_are_read_as_the_parameters_types() {
    let row = Row::default().with("answer", "one two");
    let short = |row: &Row| score("short", json!({ "most": 1, "unit": "whole_words" }), row);
    assert_eq!(short(&row), Ok(vec![Feedback::new(false)]));
    for limit in [json!(2), json!("2")] {
        assert_eq!(short(&row.clone().with("expectations.expected_length", limit)), Ok(vec![Feedback::new(true)]));
    }
    let failure = short(&row.with("expectations.expected_length", "two")).unwrap_err();
    assert!(failure.message.starts_with("cannot read `expectations.expected_length`: invalid type"), "{failure}");
    assert_eq!(short(&Row::default()).unwrap_err().code, "MISSING_FIELD");
}

#[test]
fn several_feedbacks_keep_their_names_and_extras() {
    let row =
        Row::default().with("inputs.text", "a \"b\"").with("inputs.hints", json!(["x"])).with("outputs", "a \"b\"");
    let feedback = score("echoes", json!({}), &row.with("expectations.gold", 42)).unwrap();
    assert_eq!(feedback[0], Feedback::named("hints", 1));
    assert_eq!(feedback[1].outcome, Outcome::Boolean(true));
    assert_eq!(feedback[1].extra.as_deref(), Some(r#"{"span_id":"a","metadata":{"gold":"42"}}"#));
}

#[test]
fn none_skips_the_row_and_counts_are_totalled() {
    let mut scorer = plugin().scorer("failed_calls", json!({})).unwrap();
    assert_eq!(scorer.score(&Row::default().with("tool_calls", json!([]))), Ok(vec![]));
    let calls = json!([{ "name": "a", "error": "timeout" }, { "name": "b", "error": null }]);
    let feedback = scorer.score(&Row::default().with("tool_calls", calls)).unwrap();
    assert_eq!(feedback[0].extra.as_deref(), Some(r#"{"counts":[1,2]}"#));
    assert_eq!(scorer.total("failed_calls", &[1.0, 4.0]), Ok(0.25));
}

#[test]
fn an_integer_too_large_for_the_interface_becomes_a_number() {
    assert_eq!(Outcome::from(1_u64 << 40), Outcome::Number(2_f64.powi(40)));
}

#[test]
fn host_calls_are_denied_until_faked() {
    assert_eq!(polite("Hello").unwrap_err().code, "DENIED");
    fake::chat(|chat| Ok(Reply::new(if chat.messages[1].content == "Hello" { "yes" } else { "no" })));
    assert_eq!(polite("Hello").unwrap(), "yes");

    fake::fetch(|request| Ok(Response { status: 200, body: request.body.unwrap(), ..Response::default() }));
    let prediction = plugin().adapter("app", json!({})).unwrap().predict(&Row::default().with("inputs.question", "?"));
    assert_eq!(prediction.unwrap().outputs, r#"{"q":"?"}"#);

    fake::delegate(|_| Ok(json!([{ "name": "a", "value": "yes" }, { "error": { "code": "X", "message": "m" } }])));
    let delegated = host::delegate(&json!({ "use": "safety" }));
    assert_eq!(delegated, Ok(vec![Feedback::named("a", "yes"), Feedback::new(Failure::with_code("X", "m"))]));
}
