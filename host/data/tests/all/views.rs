use scorebox_data::{OwnedArguments, Selector, SessionView, View, session_of};
use scorebox_model::{Field, Need, Row, Value};
use serde_json::json;

use crate::{context, need};

fn selector(fields: &[&str]) -> Selector {
    Selector::new(&fields.iter().map(|field| need(field)).collect::<Vec<_>>())
}

#[test]
fn a_scorer_gets_what_it_names_and_nothing_else() {
    let row =
        Row::parse(r#"{"inputs": {"q": "a\nb", "n": [1]}, "outputs": "x\ty", "expectations": {"e": 1, "secret": 2}}"#)
            .unwrap();
    let view = View::new(&row, None);
    let arguments = view.arguments(&selector(&["inputs.n", "inputs", "expectations.e", "answer"])).unwrap();
    let field = |name, value| Field { name, value };
    assert_eq!(arguments.inputs, [field("q", Value::Text("a\nb")), field("n", Value::Json("[1]"))]);
    assert_eq!(arguments.expectations, [field("e", Value::Json("1"))]);
    assert_eq!((arguments.outputs, &arguments.context[..]), (None, &[field("answer", Value::Text("x\ty"))][..]));
    assert_eq!(OwnedArguments::from(&arguments).borrow(), arguments);

    let outputs = view.arguments(&selector(&["outputs"])).unwrap().outputs.unwrap();
    assert!(std::ptr::eq(outputs.as_str(), arguments.context[0].value.as_str()), "it is decoded once");
}

#[test]
fn only_a_required_field_is_missed() {
    let row = Row::parse(r#"{"outputs": {"city":"Z\u00fcrich"}, "expectations": {"gold": 1}}"#).unwrap();
    let view = View::new(&row, None);
    for (field, cause) in
        [("answer", "its keys are `city`"), ("trace", "no `trace`"), ("expectations.e", "only `gold`")]
    {
        let failure = view.arguments(&selector(&[field])).unwrap_err();
        assert!(failure.code == "MISSING_FIELD" && failure.message.contains(cause), "{failure}");
        let optional = Selector::new(&[Need { field: field.parse().unwrap(), required: false }]);
        assert_eq!(view.arguments(&optional).unwrap().size(), 0);
    }
    assert_eq!(context(&row, "output_text").unwrap(), r#"{"city": "Zürich"}"#);
}

#[test]
fn the_question_is_the_last_user_message_or_the_only_input() {
    let question =
        |inputs| context(&Row::parse(&json!({"inputs": inputs}).to_string()).unwrap(), "input_text").unwrap();
    let messages =
        json!([{"role": "user", "content": "a"}, {"role": "user", "content": "b"}, {"role": "tool", "content": "c"}]);
    assert_eq!(question(json!({"messages": messages, "seed": 1})), "b");
    assert_eq!(question(json!({"q": "a"})), "a");
    assert_eq!(question(json!({"q": "a", "n": 1})), r#"{"q": "a", "n": 1}"#);
}

#[test]
fn flat_rows_form_a_conversation() {
    let rows = [
        r#"{"inputs": {"q": "hi"}, "outputs": "hello", "expectations": {"a": 1}, "tags": {"session": 7}}"#,
        r#"{"inputs": {"q": "bye"}, "expectations": {"a": 2, "b": 3}, "tags": {"mlflow.trace.session": "7"}}"#,
    ]
    .map(|line| Row::parse(line).unwrap());
    assert!(rows.iter().all(|row| session_of(row) == Some(("7".into(), 0))));
    let view = SessionView::new(&rows, None);
    let arguments = view.arguments(&selector(&["turns", "expectations", "expectations.b"])).unwrap();
    let turn = |user, assistant| json!({"user": user, "assistant": assistant, "tool_calls": [], "duration_ms": null, "error": null});
    assert_eq!(arguments.context[0].value.as_str(), json!([turn("hi", Some("hello")), turn("bye", None)]).to_string());
    assert_eq!(arguments.expectations.iter().map(|field| field.value.as_str()).collect::<Vec<_>>(), ["1", "3"]);
    assert!(view.arguments(&selector(&["session"])).is_err(), "no trace is invented");
}
