//! The conventions and exports of other tools. What their real SDKs write is in `tests/test_other_traces.py`.

use scorebox_data::{Options, parse_trace};
use serde_json::{Value, json};

use crate::traces::{export, field, span};
use crate::{assert_refused, context, mapped, read, rows, rows_with};

/// The type, inputs and outputs of a lone span.
fn meaning(span: Value) -> Value {
    let trace = parse_trace(&export([span])).unwrap();
    json!([trace.spans[0].kind, trace.spans[0].inputs, trace.spans[0].outputs])
}

fn calls(trace: &str) -> Value {
    let calls = field(trace, "tool_calls").unwrap();
    calls.as_array().unwrap().iter().map(|call| json!([call["name"], call["arguments"]])).collect()
}

pub fn run(id: &str, parent: Option<&str>, kind: &str) -> Value {
    json!({
        "id": id, "trace_id": "r", "parent_run_id": parent, "name": id, "run_type": kind, "tags": [], "session_id": "project",
        "start_time": "2026-01-01 00:00:00.5", "end_time": "2026-01-01T01:00:01+01:00", "inputs": {"q": id}, "outputs": {"output": "a"},
    })
}

pub fn observation(id: &str, parent: Option<&str>, kind: &str) -> Value {
    json!({
        "id": id, "traceId": "t", "parentObservationId": parent, "name": id, "type": kind, "input": "{\"x\": 1}",
        "startTime": "2026-01-01T00:00:01Z", "endTime": "2026-01-01T00:00:02Z", "usage": {"input": 0, "output": 0, "total": 0},
    })
}

fn langfuse_trace() -> Value {
    json!({
        "id": "t", "timestamp": "2026-01-01T00:00:00Z", "input": "\"Why?\"", "output": "Because.", "sessionId": "s",
        "tags": ["live"], "bookmarked": false,
    })
}

#[test]
fn wrappers_come_off_only_where_nothing_is_lost() {
    let langfuse = |input: Value| {
        let attributes = json!({"langfuse.observation.type": "span", "langfuse.observation.input": input.to_string()});
        meaning(span(1, 0, attributes))[1].take()
    };
    assert_eq!(langfuse(json!({"args": [], "kwargs": {"a": 1}})), json!({"a": 1}));
    assert_eq!(langfuse(json!({"args": ["q"], "kwargs": {}})), "q");
    for whole in [json!({"args": [1, 2], "kwargs": {}}), json!({"args": [1], "kwargs": {"a": 1}})] {
        assert_eq!(langfuse(whole.clone()), whole);
    }
    let output = |attributes: Value| meaning(span(1, 0, attributes))[2].take();
    let both = json!({"output": "a", "steps": 2});
    assert_eq!(output(json!({"langsmith.span.kind": "chain", "gen_ai.completion": both.to_string()})), both);
    assert_eq!(output(json!({"ai.response.text": "{\"a\": 1}"})), "{\"a\": 1}");
    let message = json!({"lc": 1, "id": ["langchain_core", "messages", "AIMessageChunk"], "kwargs": {"content": "a"}});
    assert_eq!(
        output(json!({"output.value": json!({"generations": [[{"message": message}]]}).to_string()})),
        json!({"messages": [{"content": "a", "type": "ai"}]})
    );
}

#[test]
fn each_spelling_of_gen_ai_events_gives_the_question_and_the_answer() {
    let (question, answer) = (r#"[{"role": "user", "content": "q"}]"#, r#"[{"role": "assistant", "content": "[1]"}]"#);
    let pairs = [
        [("gen_ai.user.message", json!({"content": "q"})), ("gen_ai.choice", json!({"content": "[1]"}))],
        [
            ("gen_ai.user.message", json!({"gen_ai.event.content": r#"{"content": "q"}"#})),
            ("gen_ai.choice", json!({"gen_ai.event.content": r#"{"index": 0, "message": {"content": "[1]"}}"#})),
        ],
        [
            ("gen_ai.content.prompt", json!({"gen_ai.prompt": question})),
            ("gen_ai.content.completion", json!({"gen_ai.completion": answer})),
        ],
        [
            ("gen_ai.client.inference.operation.details", json!({"gen_ai.input.messages": question})),
            ("gen_ai.client.inference.operation.details", json!({"gen_ai.output.messages": answer})),
        ],
    ];
    for pair in pairs {
        let mut call = span(1, 0, json!({"gen_ai.operation.name": "chat"}));
        let event = |(name, attributes)| json!({"name": name, "attributes": span(0, 0, attributes)["attributes"]});
        call["events"] = pair.into_iter().map(event).collect();
        let (rows, _) = read("d.jsonl", export([call.clone()]), &Options::default()).unwrap();
        assert_eq!(["input_text", "answer"].map(|name| context(&rows[0], name).unwrap()), ["q", "[1]"], "{call}");
    }
}

#[test]
fn langfuses_shares_of_usage_add_up() {
    let usage = json!({"input": 10, "input_cached_tokens": 90, "output": 5, "output_reasoning_tokens": 2});
    let attributes = json!({
        "langfuse.observation.usage_details": usage.to_string(),
        "langfuse.observation.cost_details": r#"{"input": 0.25, "output": 0.5}"#,
    });
    let summary = field(&export([span(1, 0, attributes)]), "trace_summary").unwrap();
    assert_eq!(summary["usage"], json!({"input_tokens": 100, "output_tokens": 7, "total_tokens": 107, "cost": 0.75}));
}

#[test]
fn a_span_whose_parent_was_not_exported_stands_for_the_app() {
    let app = span(1, 9, json!({"langfuse.observation.input": "q", "langfuse.observation.output": "a"}));
    let model = span(2, 1, json!({"openinference.span.kind": "LLM", "input.value": "prompt", "output.value": "draft"}));
    let found = rows("d.jsonl", export([model, app]));
    assert_eq!(json!([found[0]["inputs"], found[0]["outputs"]]), json!([{"input": "q"}, "a"]));
}

#[test]
fn a_trace_of_unknown_spans_shows_no_absence_unless_mlflow_recorded_it() {
    for name in ["tool_calls", "tools", "retrievals", "rankings"] {
        assert!(field(&export([span(1, 0, json!({"acme": "x"}))]), name).unwrap_err().contains("recognises"), "{name}");
    }
    assert_eq!(calls(&export([span(1, 0, json!({"mlflow.traceRequestId": "\"tr-1\""}))])), json!([]));
    assert_eq!(calls(&export([span(1, 0, json!({"openinference.span.kind": "CHAIN"}))])), json!([]));
}

#[test]
fn wrapped_arguments_are_the_tools_own() {
    for arguments in [json!({"x": 1}), json!("{\"x\": 1}")] {
        let inputs = json!({"call": {"tool_name": "f", "args": arguments}}).to_string();
        let trace = export([span(1, 0, json!({"mlflow.spanType": "\"TOOL\"", "mlflow.spanInputs": inputs}))]);
        assert_eq!(calls(&trace), json!([["f", {"x": 1}]]));
    }
    let request = json!({"name": "f", "args": {"x": 1}, "id": "c", "type": "tool_call"}).to_string();
    let trace = export([span(1, 0, json!({"gen_ai.tool.name": "f", "input.value": request}))]);
    assert_eq!(calls(&trace), json!([["f", {"x": 1}]]));
}

#[test]
fn a_bare_argument_is_named_only_by_requests_that_agree() {
    let named = |requests: &[Value]| {
        let requests = Vec::from_iter(requests.iter().map(|arguments| json!({"name": "f", "args": arguments})));
        let reply = json!({"tool_calls": requests}).to_string();
        let model = span(1, 0, json!({"openinference.span.kind": "LLM", "output.value": reply}));
        calls(&export([model, span(2, 0, json!({"gen_ai.tool.name": "f", "input.value": "7"}))]))[0][1].take()
    };
    assert_eq!(named(&[json!({"x": 7}), json!({"y": 8})]), json!({"x": 7}));
    assert_eq!(named(&[json!({"x": 7}), json!({"y": 7})]), "7");
    assert_eq!(named(&[json!({"x": 8})]), "7");
}

#[test]
fn a_request_that_an_outer_span_repeats_counts_once() {
    let attributes =
        json!({"ai.operationId": "ai.generateText", "ai.response.toolCalls": r#"[{"toolName": "f", "input": {}}]"#});
    let trace = export([span(1, 0, attributes.clone()), span(2, 1, attributes.clone()), span(3, 1, attributes)]);
    assert_eq!(calls(&trace), json!([["f", {}], ["f", {}]]));
}

#[test]
fn documents_that_are_only_ids_are_ranked_but_are_no_context() {
    let found = |documents: &str, name| {
        let attributes = json!({"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": documents});
        field(&export([span(1, 0, attributes)]), name)
    };
    let ids = r#"[{"id": "a", "score": 0.9}]"#;
    assert_eq!(
        found(ids, "rankings").unwrap()[0]["documents"],
        json!([{"text": null, "id": "a", "uri": null, "metadata": {}}])
    );
    assert!(found(ids, "retrievals").unwrap_err().contains("its keys are `id`, `score`"));
    assert!(found(r#"[{"score": 0.9}]"#, "rankings").unwrap_err().contains("its keys are `score`"));
}

#[test]
fn a_langfuse_trace_reads_alike_beside_or_around_its_observations() {
    let observations = json!([observation("a", None, "TOOL"), observation("b", None, "GENERATION")]);
    let mut nested = langfuse_trace();
    nested["observations"] = observations.clone();
    let download = json!({"trace": langfuse_trace(), "observations": observations});
    for document in [json!({"trace": nested}), json!({"data": [nested]}), nested, download] {
        let (rows, notes) = read("d.json", document.to_string(), &Options::default()).unwrap();
        let [row] = &rows[..] else { panic!("{document}") };
        let expected = json!(["t", {"input": "Why?"}, "Because.", {"live": "true"}, ""]);
        assert_eq!(json!([row.id, row.inputs, row.outputs, row.tags, notes]), expected);
        assert_eq!(context(row, "tool_calls").unwrap()[0]["arguments"], json!({"x": 1}));
        assert_eq!(context(row, "trace").unwrap()["session"], "s");
        let summary = json!({"duration_ms": 2000.0, "first_token_ms": null, "state": "OK", "spans": 3, "usage": null, "errors": []});
        assert_eq!(context(row, "trace_summary").unwrap(), summary);
    }
}

#[test]
fn runs_read_alike_flat_or_nested() {
    let (root, tool) = (run("r", None, "chain"), run("f", Some("r"), "tool"));
    let mut nested = root.clone();
    nested["child_runs"] = json!([tool]);
    let flat = parse_trace(&json!([root, tool]).to_string()).unwrap();
    assert_eq!(parse_trace(&nested.to_string()).unwrap(), flat);
    assert_eq!((flat.start_ms, flat.duration_ms, flat.session), (1_767_225_600_500, Some(500.0), None));
}

#[test]
fn an_export_that_names_spans_which_it_lacks_is_partial() {
    let mut listed = langfuse_trace();
    listed["observations"] = json!(["a"]);
    let mut root = run("r", None, "chain");
    root["child_run_ids"] = json!(["f", "g"]);
    let orphan = run("f", Some("r"), "tool");
    for records in [json!([listed]), json!([langfuse_trace()]), json!([root, orphan]), json!([orphan])] {
        assert!(field(&records.to_string(), "tool_calls").unwrap_err().contains("lacks some"), "{records}");
    }
    // Beside a trace that has children, a lone root is all that there was.
    let mut lone = run("l", None, "chain");
    lone["trace_id"] = "l".into();
    let (rows, _) =
        read("d.json", json!([lone, run("r", None, "chain"), orphan]).to_string(), &Options::default()).unwrap();
    assert_eq!(context(&rows[0], "tool_calls").unwrap(), json!([]));
}

#[test]
fn a_root_keeps_its_expectations_and_what_is_mapped() {
    let mut root = run("r", None, "chain");
    root["expected"] = "a".into();
    root["extra"] = json!({"metadata": {"tier": "gold"}});
    let lines = format!("{}\n{root}", run("f", Some("r"), "tool"));
    let found = rows_with("d.jsonl", lines, &mapped(&[("tags.tier", "extra.metadata.tier")]));
    assert_eq!(
        json!([found[0]["expectations"], found[0]["tags"]]),
        json!([{"expected_response": "a"}, {"tier": "gold"}])
    );
}

#[test]
fn times_are_read_in_any_unit_that_is_not_in_doubt() {
    let start_ms = |time: Value| {
        let span = json!({"context.trace_id": "t", "context.span_id": "s", "start_time": time});
        parse_trace(&span.to_string()).map(|trace| trace.start_ms).map_err(|error| error.to_string())
    };
    let start: i64 = 1_767_225_600_500;
    for time in [
        json!(1_767_225_600.5),
        json!(start),
        json!(start * 1000),
        json!(start * 1_000_000),
        json!([1_767_225_600, 500_000_000]),
    ] {
        assert_eq!(start_ms(time), Ok(start));
    }
    for time in [json!(5), json!("01/02/2026")] {
        assert!(start_ms(time).unwrap_err().contains("is not a time"));
    }
}

#[test]
fn rows_that_resemble_records_stay_rows() {
    let log =
        json!({"id": "a", "timestamp": "2026-01-01", "session_id": "s", "tags": {}, "type": "TOOL", "output": "x"});
    let with_runs = json!({"outputs": "x", "runs": [run("r", None, "chain")]});
    for row in [log, with_runs] {
        let found = rows("d.jsonl", row.to_string());
        assert_eq!((&found[0]["outputs"], found[0].get("trace")), (&json!("x"), None));
    }
}

#[test]
fn a_fault_in_an_export_is_named_with_its_line() {
    let first = run("r", None, "chain");
    assert_refused(
        "d.jsonl",
        format!("{first}\n{{\"outputs\": 1}}"),
        "line 2: this is not a LangSmith run like the first",
    );
    assert_refused("d.jsonl", format!("{first}\n{{\"id\": "), "line 2: invalid JSON");
    assert_refused(
        "d.json",
        json!({"runs": [first, {"a": 1}]}).to_string(),
        "line 1: item 2 of the list is not a LangSmith run",
    );
    let mut child = run("f", Some("r"), "tool");
    child["trace_id"].take();
    assert_refused("d.jsonl", format!("{first}\n{child}"), "line 2: this is a LangSmith run without `trace_id`");
}
