"""One app, recorded with the SDKs of Langfuse, LangSmith, Phoenix, Vercel and OpenTelemetry, reads the same in all."""

import gzip
import json
import random

import pandas
import pytest
from conftest import FIXTURES
from made_up import CONVENTIONS, python_spans
from test_traces import as_otlp, assert_is_the_weather_run, seen

TRACES = FIXTURES / "traces"
FILES = sorted(path.name for path in TRACES.glob("*.gz"))
EXPORTS = [name for name in FILES if ".otlp." not in name]
WITH_TEXTS = [name for name in FILES if name.startswith(("lang", "phoenix"))]
WITH_SEARCH = [*WITH_TEXTS, "openai-logs.otlp.jsonl.gz"]
EXACT = "tool_call_correctness(should_exact_match=true)"


def values(name):
    return [json.loads(line) for line in gzip.decompress((TRACES / name).read_bytes()).splitlines()]


def records(name):
    """The spans, runs or observations of an export."""
    found = values(name)
    if len(found) > 1:
        return found
    return found[0] if isinstance(found[0], list) else found[0]["data"]


def in_time_order(rows):
    return sorted(rows, key=lambda row: row["trace"]["start_ms"])


def with_expectations(scorebox, name, expectations):
    """A dataset of the file's traces, as a run keeps them, each with the same expectations."""
    scorebox("run", TRACES / name, "-s", "non_empty")
    traces = [row["trace"] for row in scorebox.rows("latest", "--traces")]
    return scorebox.write("d.jsonl", [{"trace": trace, "expectations": expectations} for trace in traces])


def test_every_recording_is_here():
    assert (len(FILES), len(EXPORTS), len(WITH_TEXTS)) == (13, 6, 10)


@pytest.mark.parametrize("name", FILES)
def test_each_tool_tells_the_same_story(scorebox, name):
    rows = in_time_order(seen(scorebox, TRACES / name))
    exchanges = [(row["input_text"], row["answer"].strip()) for row in rows]
    assert exchanges == [("Where is order A1?", "A1 has shipped."), ("And order Z9?", "I cannot find Z9.")]
    (found,), (failed,) = (row["tool_calls"] for row in rows)
    assert (found["name"], found["arguments"], found["error"]) == ("get_order", {"order_id": "A1"}, None)
    assert (failed["name"], failed["arguments"]) == ("get_order", {"order_id": "Z9"})
    assert "shipped" in json.dumps(found["result"]) and "no such order" in failed["error"]
    for row in rows:
        summary = row["trace_summary"]
        assert summary["usage"] == {"input_tokens": 50, "output_tokens": 12, "total_tokens": 62, "cost": None}
        assert (summary["state"], row["trace"]["session"], "partial" in summary) == ("OK", "chat-1", False)
        assert 0 < summary["duration_ms"] < 60_000
        if not name.startswith(("openai", "strands")):
            assert [tool.get("function", tool)["name"] for tool in row["tools"]] == ["get_order"]
        if name in WITH_TEXTS:
            (retrieval,) = row["retrievals"]
            assert retrieval["query"] == row["input_text"]
            documents = [(document["text"], document["uri"]) for document in retrieval["documents"]]
            assert documents == [("Orders ship in two days.", "shipping.md"), ("Refunds take five days.", "refunds.md")]


@pytest.mark.parametrize("name", FILES)
def test_the_turns_form_one_conversation(scorebox, name):
    (chat,) = [chat for chat in seen(scorebox, TRACES / name, "chat") if chat]
    assert [turn["user"] for turn in chat["turns"]] == ["Where is order A1?", "And order Z9?"]


@pytest.mark.parametrize("name", WITH_SEARCH)
def test_the_checks_score_what_a_run_kept(scorebox, name):
    expectations = {
        "expected_retrieved_context": ["refunds.md", "returns.md"],
        "expected_tool_calls": [{"name": "get_order", "arguments": {"order_id": "A1"}}],
    }
    data = with_expectations(scorebox, name, expectations)
    checks = ["retrieval_recall", "mrr", EXACT, "tool_sequence", "no_span_errors"]
    metrics = scorebox.json("run", data, *(word for check in checks for word in ("-s", check)))["metrics"]
    assert [metrics[f"{check.partition('(')[0]}/mean"] for check in checks] == [0.5, 0.5, 0.5, 1, 0.5]
    (reason,) = [row["tool_call_correctness/rationale"] for row in scorebox.rows() if not row["no_span_errors/value"]]
    assert reason == 'A call of get_order({"order_id":"A1"}) is missing from [get_order({"order_id":"Z9"})].'


@pytest.mark.parametrize("name", ["langfuse-graph.observations.json.gz", "langsmith-graph.runs.jsonl.gz"])
def test_a_judge_gets_the_documents_and_the_answer(scorebox, model, name):
    scorebox("run", TRACES / name, "-s", "retrieval_groundedness")
    (asked,) = [request.text for request in model.requests if "A1 has shipped." in request.text]
    assert "Orders ship in two days." in asked


def test_runs_with_uuids_are_logged_to_mlflow_as_a_tree(scorebox, tracking):
    scorebox("run", TRACES / "langsmith-decorators.runs.jsonl.gz", "-s", "no_span_errors")
    traces = tracking.traces()
    assert len(traces) == 2
    for trace in traces:
        (root,) = [span for span in trace.data.spans if span.parent_id is None]
        below = sorted(span.span_type for span in trace.data.spans if span.parent_id == root.span_id)
        assert below == ["LLM", "LLM", "RETRIEVER", "TOOL"]
        assert [assessment.name for assessment in trace.info.assessments] == ["no_span_errors"]


def test_documents_that_are_only_ids_never_reach_a_judge(scorebox, model):
    scorebox("run", TRACES / "openai-logs.otlp.jsonl.gz", "-s", "retrieval_groundedness", exit=3)
    assert [row["retrieval_groundedness/error_code"] for row in scorebox.rows()] == ["MISSING_FIELD"] * 2
    assert not model.requests


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_reads_the_same_however_it_is_saved(scorebox, name):
    def essence(data):
        rows = in_time_order(seen(scorebox, data))
        return [{**row, "trace": sorted(map(json.dumps, row["trace"]["spans"]))} for row in rows]

    shuffled = records(name)
    random.Random(1).shuffle(shuffled)
    pages = [{"data": shuffled[:6], "meta": {}}, {"data": shuffled[4:]}, {"data": []}]
    expected = essence(TRACES / name)
    assert essence(scorebox.write("lines.jsonl", shuffled)) == expected
    assert essence(scorebox.write("list.json", json.dumps(shuffled, indent=2))) == expected
    assert essence(scorebox.write("pages.jsonl", pages)) == expected


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_of_roots_has_answers_but_cannot_show_tools(scorebox, name):
    parents = ["parentObservationId", "parent_run_id", "parent_id"]
    roots = [record for record in records(name) if not any(map(record.get, parents))]
    checks = ["-s", "non_empty", "-s", "tool_sequence(tools=[])", "-s", "no_span_errors"]
    scorebox("run", scorebox.write("roots.jsonl", roots), *checks, exit=3)
    assert len(scorebox.rows()) == 2
    for row in scorebox.rows():
        assert row["non_empty/value"] is True
        assert row["tool_sequence/error_code"] == row["no_span_errors/error_code"] == "MISSING_FIELD"


@pytest.mark.parametrize(
    "name", ["langfuse-decorators.otlp.jsonl.gz", "strands-events.otlp.jsonl.gz", "vercel.otlp.jsonl.gz"]
)
def test_without_tool_spans_the_models_requests_are_the_calls(scorebox, name):
    exports = [{}, *values(name), {}]
    for resource in (resource for export in exports for resource in export.get("resourceSpans", [])):
        for scope in resource["scopeSpans"]:
            scope["spans"] = [span for span in scope["spans"] if not span["name"].endswith(("get_order", "toolCall"))]
    rows = in_time_order(seen(scorebox, scorebox.write("d.jsonl", exports)))
    calls = [[(call["name"], call["arguments"], call["result"]) for call in row["tool_calls"]] for row in rows]
    assert calls == [[("get_order", {"order_id": order}, None)] for order in ("A1", "Z9")]


def test_spans_that_nothing_recognises_are_an_error_and_no_zero(scorebox):
    attributes = [{"key": "acme.tool", "value": {"stringValue": "look"}}]
    span = {"traceId": "ab", "spanId": "cd", "name": "look", "attributes": attributes}
    data = scorebox.write("d.jsonl", [{"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}])
    scorebox("run", data, "-s", 'tool_sequence(tools=["look"])', "-s", "no_span_errors", exit=3)
    (row,) = scorebox.rows()
    assert "has a type that scorebox recognises" in row["tool_sequence/error_message"]
    assert row["no_span_errors/value"] is True


def test_wrapped_arguments_pass_the_exact_check(scorebox):
    span = {"id": "a", "name": "dispatch", "type": "TOOL", "inputs": {"call": {"tool_name": "f", "args": {"x": 1}}}}
    rows = [{"trace": {"spans": [span]}, "expected_tool_calls": [{"name": "f", "arguments": {"x": x}}]} for x in (1, 2)]
    scorebox("run", scorebox.write("d.jsonl", rows), "-s", EXACT)
    right, wrong = scorebox.rows()
    assert (right["tool_call_correctness/value"], wrong["tool_call_correctness/value"]) == ("yes", "no")
    assert '[f({"x":1})]' in wrong["tool_call_correctness/rationale"]


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_a_dump_of_python_spans_reads_as_its_otlp_does(scorebox, convention):
    dump = python_spans(convention)
    (direct,) = seen(scorebox, scorebox.write("dump.json", json.dumps(dump)))
    (converted,) = seen(scorebox, scorebox.write("d.jsonl", [as_otlp(dump)]))
    assert_is_the_weather_run(direct)
    for field in ["input_text", "answer", "tools"]:
        assert direct[field] == converted[field]
    # An id stays as its file spells it.
    in_hex = [call | {"span_id": f"{int(call['span_id']):016x}"} for call in direct["tool_calls"]]
    assert in_hex == converted["tool_calls"]
    assert direct["trace_summary"]["usage"] == converted["trace_summary"]["usage"]


@pytest.mark.parametrize("name", ["openai-logs.otlp.jsonl.gz", "langsmith-graph.runs.jsonl.gz"])
def test_a_trace_may_be_spread_over_the_files_of_a_folder(scorebox, name):
    for number, value in enumerate(values(name)):
        scorebox.write(f"spans/part-{number}.jsonl", [value])
    assert seen(scorebox, "spans") == seen(scorebox, TRACES / name)
    scorebox.write("spans/part-99.jsonl", [{}, {"outputs": "a"}])
    assert "part-99.jsonl, line 2: this is not" in scorebox("run", "spans", "-s", "non_empty", exit=2).stderr


def test_the_ranking_checks_read_a_rows_own_documents(scorebox):
    row = {"documents": [{"id": "a", "content": "On a"}], "expectations": {"expected_retrieved_context": ["a", "b"]}}
    metrics = scorebox.json("run", scorebox.write("d.jsonl", [row]), "-s", "retrieval_recall")["metrics"]
    assert metrics["retrieval_recall/mean"] == 0.5


@pytest.mark.parametrize("name", ["spans.csv", "spans.parquet"])
def test_a_table_of_spans_reads_as_its_json_does(scorebox, name):
    def story(path):
        rows = in_time_order(seen(scorebox, path))
        spans = [[(span["name"], span["type"], span["outputs"]) for span in row["trace"]["spans"]] for row in rows]
        return [(row["input_text"], row["answer"]) for row in rows], spans

    table = pandas.DataFrame(records("phoenix.table.jsonl.gz")).set_index("context.span_id", drop=False)
    path = scorebox.folder / name
    (table.to_csv if name.endswith("csv") else table.to_parquet)(path)
    assert story(path) == story(TRACES / "phoenix.table.jsonl.gz")


def generation(second, output, **more):
    times = {key: f"2026-01-01T00:00:0{second}Z" for key in ["startTime", "endTime"]}
    return {"id": str(second), "traceId": "t", "type": "GENERATION", "input": "Help?", "output": output} | times | more


def test_of_model_calls_with_no_span_around_them_the_last_has_the_answer(scorebox):
    data = scorebox.write("d.jsonl", [generation(1, "Let me look."), generation(2, "It is fixed.")])
    scorebox("run", data, "-s", "non_empty")
    assert [row["outputs"] for row in scorebox.rows()] == ["It is fixed."]


def test_what_langfuse_encoded_twice_is_decoded(scorebox):
    def twice(value):
        return json.dumps(json.dumps(value))

    data = scorebox.write("d.jsonl", [generation(1, twice("Sure."), input=twice({"question": "Help?"}))])
    scorebox("run", data, "-s", "non_empty")
    assert [(row["inputs"], row["outputs"]) for row in scorebox.rows()] == [({"question": "Help?"}, "Sure.")]
