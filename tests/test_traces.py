"""Recorded traces of every format, as a scorer sees them through the real binary."""

import json

import pytest
from conftest import FIXTURES, public_data
from made_up import CONVENTIONS, python_spans

MLFLOW = FIXTURES / "mlflow"
ECHO = """
import { scorer } from "scorebox";

const fields = ["trace", "tool_calls", "tools", "retrievals", "trace_summary", "input_text", "answer"];
export const row = scorer({ needs: fields.map((field) => `${field}?`), score: (row) => echo(row, fields) });
export const chat = scorer({ needs: ["turns", "expectations?"], score: (row) => echo(row, ["turns", "expectations"]) });

const echo = (row, fields) => ({ value: Object.fromEntries(fields.map((field) => [field, row[field] ?? null])) });
"""


def seen(scorebox, data, scorer="row"):
    """What a scorer is given for each row."""
    scorebox("run", data, "-s", f"{scorebox.write('echo.js', ECHO)}#{scorer}")
    return [row.get(f"{scorer}/value") for row in scorebox.rows()]


def recorded(name):
    return [json.loads(line) for line in (MLFLOW / name).read_text().splitlines()]


def names(row):
    return [call["name"] for call in row["tool_calls"]]


@pytest.mark.parametrize("name", ["traces-agent.jsonl", "traces-rag.jsonl", "traces-sessions.jsonl"])
def test_mlflow_traces_agree_with_mlflow(scorebox, name):
    from mlflow.entities import Trace

    traces = [Trace.from_dict(trace) for trace in recorded(name)]
    for trace, given, row in zip(traces, seen(scorebox, MLFLOW / name), scorebox.rows(), strict=True):
        root, info = trace.data.spans[0], trace.info
        expectations = {each.name: each.value for each in trace.search_assessments(type="expectation")}
        assert (row["id"], row["inputs"], row.get("outputs")) == (info.trace_id, root.inputs, root.outputs)
        assert (row.get("expectations") or {}) == expectations

        calls = [(span.name, span.inputs, span.outputs) for span in trace.search_spans(span_type="TOOL")]
        assert [(call["name"], call["arguments"], call["result"]) for call in given["tool_calls"]] == calls
        summary = given["trace_summary"]
        assert summary["usage"] == (info.token_usage and {**info.token_usage, "cost": None})
        assert (summary["duration_ms"], summary["state"]) == (info.execution_duration, info.state)

        origin = given["trace"]["start_ms"] * 10**6
        spans = [(s["id"], s["parent"], s["type"], origin + s["start_ns"]) for s in given["trace"]["spans"]]
        assert spans == [(s.span_id, s.parent_id, s.span_type, s.start_time_ns) for s in trace.data.spans]


def test_tool_errors_and_offered_tools(scorebox):
    retried = seen(scorebox, MLFLOW / "traces-agent.jsonl")[5]
    assert [call["error"] for call in retried["tool_calls"]] == ["backend timed out", None]
    assert [tool["function"]["name"] for tool in retried["tools"]] == ["get_order", "issue_refund"]
    assert (retried["input_text"], retried["answer"]) == ("Look up B2.", "Found it on the second try.")


def test_retrievals_are_the_same_from_mlflow_and_otlp(scorebox):
    native = seen(scorebox, MLFLOW / "traces-rag.jsonl")
    assert [row["retrievals"] and len(row["retrievals"]) for row in native[:8]] == [1, 1, 2, 1, 1, 1, 1, None]
    first = native[0]["retrievals"][0]
    assert (first["query"], first["documents"][0]["uri"]) == ("When does the library open?", "kb/0.md")
    assert [bool(row["retrievals"][0]["documents"]) for row in native[4:7]] == [True, False, True]

    def essence(row):
        trace, usage = row["trace"], row["trace_summary"]["usage"]
        return trace["id"], trace["state"], row["retrievals"], row["tool_calls"], row["answer"], usage

    assert list(map(essence, seen(scorebox, MLFLOW / "traces-rag.otlp.json"))) == list(map(essence, native))


def test_a_trace_column_holds_an_object_or_its_text(scorebox):
    import pandas

    traces = recorded("traces-agent.jsonl")
    expected = seen(scorebox, MLFLOW / "traces-agent.jsonl")
    assert seen(scorebox, scorebox.write("d.jsonl", [{"trace": trace} for trace in traces])) == expected
    table = pandas.DataFrame({"trace": map(json.dumps, traces)})
    assert seen(scorebox, scorebox.write("d.csv", table.to_csv(index=False))) == expected
    assert seen(scorebox, scorebox.write("ours.jsonl", [row["trace"] for row in expected])) == expected


def test_the_servers_reply_reads_as_the_file_does(scorebox):
    from google.protobuf.json_format import MessageToDict
    from mlflow.entities import Trace

    def essence(row):
        return {**row, "trace": [(span["inputs"], span["outputs"], span["events"]) for span in row["trace"]["spans"]]}

    protos = [Trace.from_dict(trace).to_proto() for trace in recorded("traces-agent.jsonl")]
    reply = {"traces": [MessageToDict(proto, preserving_proto_field_name=True) for proto in protos]}
    served = seen(scorebox, scorebox.write("reply.json", json.dumps(reply)))
    assert list(map(essence, served)) == list(map(essence, seen(scorebox, MLFLOW / "traces-agent.jsonl")))


@pytest.mark.parametrize(
    ("name", "spans", "tools", "tokens", "question", "answer"),
    [
        ("jaeger-helm.json", 96, ["helm_list_releases"], (3776, 130), "list all helm releases", "There are two"),
        ("jaeger-k8s.json", 73, [], (2203, 139), "", ""),
        ("tempo-helm.json", 86, ["helm_list_releases"], (4648, 129), "list all helm releases", "There are two"),
    ],
)
def test_public_exports_of_jaeger_and_tempo_have_their_counts(scorebox, name, spans, tools, tokens, question, answer):
    (row,) = seen(scorebox, public_data(f"otel-agent-traces/{name}"))
    summary = row["trace_summary"]
    assert (summary["spans"], names(row)) == (spans, tools)
    assert (summary["usage"]["input_tokens"], summary["usage"]["output_tokens"]) == tokens
    assert row["input_text"].lower().startswith(question) and row["answer"].startswith(answer)


def as_otlp(dump):
    """Wraps a dump of OpenTelemetry's Python spans."""

    def typed(value):
        kinds = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}
        if isinstance(value, list):
            return {"arrayValue": {"values": [typed(item) for item in value]}}
        return {kinds[type(value)]: value}

    def span(span):
        parent = (span["parent"] or {}).get("span_id")
        return {
            "traceId": f"{span['context']['trace_id']:032x}",
            "spanId": f"{span['context']['span_id']:016x}",
            "parentSpanId": f"{parent:016x}" if parent else "",
            "name": span["name"],
            "startTimeUnixNano": str(span["start_time"]),
            "endTimeUnixNano": str(span["end_time"]),
            "attributes": [{"key": key, "value": typed(value)} for key, value in span["attributes"].items()],
        }

    return {"resourceSpans": [{"scopeSpans": [{"spans": [span(each) for each in dump["spans"]]}]}]}


def as_tempo(dump):
    [resource] = as_otlp(dump)["resourceSpans"]
    for span in resource["scopeSpans"][0]["spans"]:
        span.update({name: int(span[name]) for name in ("startTimeUnixNano", "endTimeUnixNano")})
    return {"batches": [{"instrumentationLibrarySpans": resource["scopeSpans"]}]}


def as_jaeger(dump):
    trace_id = f"{dump['spans'][0]['context']['trace_id']:032x}"

    def span(span):
        parent = span["parent"]["span_id"]
        return {
            "traceID": trace_id,
            "spanID": f"{span['context']['span_id']:016x}",
            "operationName": span["name"],
            "references": [{"refType": "CHILD_OF", "traceID": trace_id, "spanID": f"{parent:016x}"}] if parent else [],
            "startTime": span["start_time"] // 1000,
            "duration": (span["end_time"] - span["start_time"]) // 1000,
            "tags": [{"key": key, "value": value} for key, value in span["attributes"].items()],
        }

    return {"data": [{"traceID": trace_id, "spans": [span(each) for each in dump["spans"]]}]}


def assert_is_the_weather_run(row):
    calls = [(call["name"], call["arguments"]) for call in row["tool_calls"]]
    assert calls == [("get_weather", {"city": "Lima"}), ("get_time", {"city": "Lima"})]
    usage = row["trace_summary"]["usage"]
    assert (row["trace_summary"]["spans"], usage["input_tokens"], usage["output_tokens"]) == (8, 250, 30)
    assert (row["input_text"], row["answer"]) == ("How is Lima?", "Sunny, at noon.")


@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize("export", [as_jaeger, as_tempo])
def test_jaeger_and_tempo_count_each_call_once(scorebox, export, convention):
    (row,) = seen(scorebox, scorebox.write("export.json", json.dumps(export(python_spans(convention)))))
    assert_is_the_weather_run(row)


def test_four_frameworks_in_two_conventions_give_one_tool_sequence(scorebox):
    closing = {
        "openinference-langchain": [],
        "openinference-llama_index": [],
        "openinference-openai": [],
        "openinference-smolagents": ["final_answer"],
        "genai-langchain": [],
        "genai-llama_index": ["final_output"],
        "genai-openai": [],
        "genai-smolagents": ["final_answer"],
    }
    dumps = [json.loads(public_data(f"framework-traces/{name}.json").read_text()) for name in closing]
    rows = seen(scorebox, scorebox.write("d.jsonl", list(map(as_otlp, dumps))))
    assert list(map(names, rows)) == [["get_current_time", "write_file", *last] for last in closing.values()]
    # The first records its arguments as a Python repr, which stays text.
    assert [row["tool_calls"][0]["arguments"] for row in rows[1:]] == [{"timezone": "America/New_York"}] * 7


def test_a_row_without_a_trace_costs_one_score(scorebox):
    first, second = recorded("traces-agent.jsonl")[:2]
    data = scorebox.write("d.jsonl", [{"trace": first}, {"outputs": "untraced"}, {"trace": second}])
    feedback = scorebox.json("run", data, "-s", "no_span_errors", "-s", "non_empty", exit=3)["feedback"]
    assert [(feedback[name]["scored"], feedback[name]["errors"]) for name in ("no_span_errors", "non_empty")] == [
        (2, 1),
        (3, 0),
    ]
    assert scorebox.rows()[1]["no_span_errors/error_code"] == "MISSING_FIELD"


def test_conversations_are_in_time_order_whatever_the_files_order(scorebox):
    newest_first = recorded("traces-sessions.jsonl")[-2::-1]
    chats = [chat for chat in seen(scorebox, scorebox.write("d.jsonl", newest_first), "chat") if chat]
    by_opening = {chat["turns"][0]["user"]: chat for chat in chats}
    ada, parcel = by_opening["My name is Ada and I am vegetarian."], by_opening["My parcel is late."]
    assert [turn["assistant"] for turn in ada["turns"]] == ["Noted, Ada.", "Try a mushroom risotto.", "You are Ada."]
    assert [turn["error"] is not None for turn in parcel["turns"]] == [False, True, False]
    assert (len(chats), ada["expectations"]) == (3, {"goal_met": True})


def test_flat_rows_form_conversations_in_file_order(scorebox):
    data = scorebox.write("d.csv", "session,question,response\na,z,1\nb,y,2\na,x,3\n")
    chats = [chat for chat in seen(scorebox, data, "chat") if chat]
    assert [[turn["user"] for turn in chat["turns"]] for chat in chats] == [["z", "x"], ["y"]]
