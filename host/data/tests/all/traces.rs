use scorebox_data::{Options, parse_trace, trace_usage};
use scorebox_model::{Json, Row};
use serde_json::{Value, json};

use crate::{assert_refused, context, read};

/// An OTLP span. Parent 0 is none.
pub fn span(id: usize, parent: usize, attributes: Value) -> Value {
    let pair = |(key, value): (&String, &Value)| json!({"key": key, "value": if value.is_string() { json!({"stringValue": value}) } else { json!({"doubleValue": value}) }});
    json!({
        "traceId": "ab", "spanId": format!("{id:016x}"), "parentSpanId": format!("{parent:016x}"), "name": "step",
        "startTimeUnixNano": (1_000_000_000 + id).to_string(), "endTimeUnixNano": "1500000001",
        "attributes": attributes.as_object().unwrap().iter().map(pair).collect::<Vec<_>>(),
    })
}

pub fn export(spans: impl IntoIterator<Item = Value>) -> String {
    json!({"resourceSpans": [{"scopeSpans": [{"spans": Vec::from_iter(spans)}]}]}).to_string()
}

pub fn field(trace: &str, name: &str) -> Result<Value, String> {
    context(&Row { trace: Json::parse(trace).ok(), ..Row::default() }, name).map_err(|failure| failure.to_string())
}

fn tokens(count: u32, cost: Option<f64>) -> Value {
    json!({"gen_ai.usage.input_tokens": count, "gen_ai.usage.cost": cost})
}

#[test]
fn usage_is_counted_once() {
    let usage = |agent| {
        let calls = [span(3, 2, tokens(100, Some(0.25))), span(4, 2, tokens(200, Some(0.5)))];
        let trace = export([span(1, 0, agent), span(2, 1, json!({}))].into_iter().chain(calls));
        trace_usage(&parse_trace(&trace).unwrap()).map(|usage| (usage.total_tokens, usage.cost)).unwrap()
    };
    assert_eq!(usage(tokens(300, Some(0.75))), (300, Some(0.75)));
    assert_eq!(usage(tokens(300, None)), (300, Some(0.75)));
    assert_eq!(usage(json!({})), (300, Some(0.75)));
    assert_eq!(usage(tokens(400, Some(1.0))), (400, Some(1.0)), "a call below it was not traced");
    assert_eq!(usage(tokens(100, Some(0.25))), (300, Some(0.75)), "it repeats one call only");
    assert_eq!(trace_usage(&parse_trace(&export([span(1, 0, json!({}))])).unwrap()), None);
}

#[test]
fn deep_and_cyclic_spans_are_walked_once() {
    let attributes = json!({"openinference.span.kind": "RETRIEVER", "llm.token_count.total": 5});
    for last_parent in [0, 1] {
        let parent = |id| if id == 10_000 { last_parent } else { id + 1 };
        let trace = export((1..=10_000).map(|id| span(id, parent(id), attributes.clone())));
        let row = Row { trace: Json::parse(&trace).ok(), ..Row::default() };
        assert_eq!(context(&row, "trace_summary").unwrap()["usage"]["total_tokens"], 5);
        assert_eq!(context(&row, "retrievals").unwrap().as_array().unwrap().len(), 1);
    }
}

#[test]
fn flattened_documents_come_in_numeric_order() {
    let mut attributes = json!({"openinference.span.kind": "RETRIEVER", "input.value": "refunds"});
    for index in [10, 11, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9] {
        attributes[format!("retrieval.documents.{index}.document.content")] = format!("text {index}").into();
        attributes[format!("retrieval.documents.{index}.document.metadata")] = r#"{"source": "a.md"}"#.into();
    }
    let document =
        |index| json!({"text": format!("text {index}"), "id": null, "uri": "a.md", "metadata": {"source": "a.md"}});
    let found = field(&export([span(1, 0, attributes)]), "retrievals").unwrap();
    assert_eq!(
        found,
        json!([{"span_id": "0000000000000001", "query": "refunds", "documents": Vec::from_iter((0..12).map(document))}])
    );
}

#[test]
fn documents_are_found_or_their_keys_are_listed() {
    let retrieved = |outputs: &str| {
        field(
            &export([span(1, 0, json!({"mlflow.spanType": "\"RETRIEVER\"", "mlflow.spanOutputs": outputs}))]),
            "retrievals",
        )
    };
    assert_eq!(
        retrieved(r#"[{"content": "Refunds take 5 days"}]"#).unwrap()[0]["documents"][0]["text"],
        "Refunds take 5 days"
    );
    assert!(retrieved(r#"[{"body": "x", "rank": 1}]"#).unwrap_err().contains("its keys are `body`, `rank`"));
    assert!(field(&export([span(1, 0, json!({}))]), "retrievals").unwrap_err().contains("no RETRIEVER span"));
}

#[test]
fn a_collectors_lines_are_regrouped_by_trace() {
    let root = span(1, 0, json!({"input.value": "q", "output.value": "a"}));
    let tool = span(2, 1, json!({"gen_ai.tool.name": "look", "gen_ai.tool.call.arguments": "{\"a\": 1}"}));
    let mut other = span(1, 0, json!({}));
    other["traceId"] = "cd".into();
    let lines = [export([tool.clone(), other]), export([root]), export([tool])].join("\n");
    let (rows, notes) = read("d.jsonl", lines, &Options::default()).unwrap();
    assert_eq!((rows.len(), notes.as_str()), (2, ""));
    assert_eq!(json!([rows[0].id, rows[0].inputs, rows[0].outputs]), json!(["ab", {"input": "q"}, "a"]));
    let call =
        json!({"span_id": "0000000000000002", "name": "look", "arguments": {"a": 1}, "result": null, "error": null});
    assert_eq!(context(&rows[0], "tool_calls").unwrap(), json!([call]));
    assert_eq!(context(&rows[0], "trace_summary").unwrap()["duration_ms"], 500.0);
}

#[test]
fn our_shape_and_a_string_read_back_alike() {
    let trace = parse_trace(&export([span(1, 0, json!({"input.value": "{\"q\": 1.0}", "session.id": "s"}))])).unwrap();
    let ours = Json::of(&trace);
    assert_eq!(parse_trace(ours.get()).unwrap(), trace);
    assert_eq!(parse_trace(Json::of(ours.get()).get()).unwrap(), trace);
    assert_eq!(trace.session.as_deref(), Some("s"));
    let line = ours.get().replacen('{', r#"{"expected": "a","#, 1);
    let (rows, notes) = read("d.jsonl", line, &Options::default()).unwrap();
    assert_eq!(json!([rows[0].inputs, rows[0].expectations]), json!([{"q": 1.0}, {"expected_response": "a"}]));
    assert!(!notes.contains("Unused"), "{notes}");
}

#[test]
fn mlflow_2_traces_are_read() {
    let trace = json!({
        "info": {"request_id": "r", "timestamp_ms": 1000, "execution_time_ms": 7, "status": "ERROR", "request_metadata": {}},
        "data": {"request": "{}", "spans": [{
            "name": "look", "context": {"span_id": "0x0a", "trace_id": "0x01"}, "parent_id": null, "start_time": 1_000_000_005,
            "end_time": 1_007_000_000, "status_code": "ERROR", "status_message": "boom", "attributes": {"mlflow.spanType": "\"TOOL\""},
        }]},
    });
    let errors = json!([{"span_id": "0a", "name": "look", "message": "boom"}]);
    let summary = json!({"duration_ms": 7.0, "first_token_ms": null, "state": "ERROR", "spans": 1, "usage": null, "errors": errors});
    assert_eq!(field(&trace.to_string(), "trace_summary").unwrap(), summary);
}

#[test]
fn an_unreadable_trace_costs_only_those_who_read_it() {
    let (rows, _) = read("d.jsonl", r#"{"outputs": "a", "trace": {"steps": []}}"#, &Options::default()).unwrap();
    assert_eq!(context(&rows[0], "answer").unwrap(), "a");
    assert!(context(&rows[0], "tool_calls").unwrap_err().message.contains("its keys are `steps`"));
    assert_refused("d.jsonl", r#"{"trace": {"steps": []}}"#, "line 1: the trace is in none");
    assert!(
        field(r#"{"spans": [{"name": "a", "span_type": "TOOL"}]}"#, "tool_calls").unwrap_err().contains("no `type`")
    );
    assert!(field(r#"{"info": {"trace_id": "t"}}"#, "tool_calls").unwrap_err().contains("no spans"));
}
