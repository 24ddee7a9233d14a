"""Other tools' files reach the right scorer with no flag. The tables of names are tested in host/data."""

import datetime
import json
import re
import shlex

import openpyxl
import pandas
import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest
from conftest import FIXTURES
from test_datasets import LINES, ROWS, content, saved

DOCUMENTS = ["Refunds take 5 days.", 'It\'s "free".\nAlways.']
RAGAS = {"user_input": "When?", "retrieved_contexts": DOCUMENTS, "response": "In 5 days.", "reference": "Five days"}
DEEPEVAL = {
    "input": "When?",
    "actual_output": "In 5 days.",
    "expected_output": "Five days",
    "retrieval_context": "|".join(DOCUMENTS),
    "context": "Not retrieved",
}
AZURE = {"query": "When?", "response": "In 5 days.", "context": "\n".join(DOCUMENTS), "ground_truth": "Five days"}


def via_parquet(frame):
    """Its lists come back as numpy's arrays, which are written without commas."""
    return pyarrow.Table.from_pandas(frame).to_pandas()


RAG_FILES = {
    "ragas.jsonl": lambda: [RAGAS],
    "ragas.csv": lambda: pandas.DataFrame([RAGAS]).to_csv(),
    "ragas-numpy.csv": lambda: via_parquet(pandas.DataFrame([RAGAS])).to_csv(index=False),
    "ragas.xlsx": lambda: saved(pandas.DataFrame([RAGAS]).to_excel),
    "ragas.parquet": lambda: saved(pandas.DataFrame([RAGAS]).to_parquet),
    "deepeval.json": lambda: json.dumps([DEEPEVAL], indent=4),
    "deepeval.csv": lambda: pandas.DataFrame([DEEPEVAL]).to_csv(index=False),
    "azure.jsonl": lambda: [AZURE],
}


@pytest.mark.parametrize("name", RAG_FILES)
def test_rag_rows_reach_the_retrieval_judges(scorebox, model, name):
    summary = scorebox.json("run", scorebox.write(name, RAG_FILES[name]()), "-s", "retrieval_sufficiency")
    assert summary["metrics"] == {"retrieval_sufficiency/mean": 1}
    [request] = model.requests
    assert all(text in request.text for text in [*DOCUMENTS, "When?", "Five days"])
    assert "Not retrieved" not in request.text
    assert scorebox.json("run", "run:latest", "-s", "faithfulness")["feedback"]["faithfulness"]["errors"] == 0


def test_recorded_documents_do_not_vouch_for_a_new_answer(scorebox, model):
    data = scorebox.write("d.jsonl", [RAGAS])
    scorebox("run", data, "--predict", 'chat(model="openai:/m")', "-s", "faithfulness", exit=3)
    assert scorebox.rows()[0]["faithfulness/error_code"] == "MISSING_FIELD"


def test_openai_evals_send_their_prompt_and_accept_any_ideal(scorebox, model):
    prompt = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Capital of Japan?"}]
    model.script("Tōkyō")
    data = scorebox.write("samples.jsonl", [{"input": prompt, "ideal": ["Tokyo", "Tōkyō"]}])
    summary = scorebox.json("run", data, "--predict", 'chat(model="openai:/m")', "-s", "exact_match")
    assert summary["metrics"] == {"exact_match/mean": 1}
    assert model.requests[0].body["messages"] == prompt


@pytest.mark.parametrize("outputs, is_any", [("Yes", True), (["Yes", "yes"], False)])
def test_a_judge_is_told_that_any_ideal_will_do(scorebox, model, outputs, is_any):
    data = scorebox.write("samples.jsonl", [{"input": "Is it?", "ideal": ["Yes", "Sure"], "completion": outputs}])
    scorebox("run", data, "-s", "correctness")
    assert ("any_one_suffices" in model.requests[0].last) == is_any


@pytest.mark.parametrize("encode", [list, json.dumps])
def test_typed_parts_and_the_tools_beside_them_reach_the_judge(scorebox, model, encode):
    call = json.dumps({"name": "look_up", "arguments": {"order": 7}})
    turns = [
        ("user", "text", "Where is 7?"),
        ("assistant", "tool_call", call),
        ("tool", "text", "Shipped"),
        ("assistant", "text", "It left."),
    ]
    messages = [{"role": role, "content": [{"type": kind, "value": value}]} for role, kind, value in turns]
    data = scorebox.write("d.jsonl", [{"messages": messages, "tools": encode([{"name": "cancel_order"}])}])
    scorebox("run", data, "-s", "tool_call_correctness")
    assert all(text in model.requests[0].last for text in ["Where is 7?", '"order":7', "Shipped", "cancel_order"])


def test_a_text_part_without_text_is_refused(scorebox):
    data = scorebox.write("d.jsonl", [{"messages": [{"role": "user", "content": [{"type": "text", "body": "Hi"}]}]}])
    assert "message 1 has a text part with no text" in scorebox("run", data, "-s", "non_empty", exit=2).stderr


def test_a_result_of_promptfoo_keeps_the_prompt_that_was_sent(scorebox):
    result = {"vars": {"text": "Hi"}, "success": True, "score": 1, "response": {"output": "Salut"}}
    scorebox("run", scorebox.write("d.jsonl", [result | {"prompt": {"raw": "In French: Hi"}}]), "-s", "non_empty")
    assert scorebox.rows()[0]["inputs"] == {"text": "Hi", "rendered_prompt": "In French: Hi"}


def test_a_scenario_of_deepeval_is_a_goal(scorebox):
    golden = {"scenario": "Get a refund", "user_description": "Curt", "expected_outcome": "Paid", "output": "Done"}
    scorebox("run", scorebox.write("d.jsonl", [golden]), "-s", "non_empty")
    assert scorebox.rows()[0]["inputs"] == {"goal": "Get a refund", "persona": "Curt"}


def test_promptfoo_assertions_run_as_the_notes_say(scorebox, model):
    tests = ["TOKYO!,icontains: tokyo", "Kyoto,icontains: tokyo", "lima,Lima", "Oslo,not-contains: oslo"]
    data = scorebox.write("tests.csv", "\n".join(["output,__expected", *tests]))
    specs = re.findall(r"runs only with -s ('.*?')", scorebox("run", data, "-s", "non_empty").stderr)
    summary = scorebox.json("run", data, *(f"--scorer={shlex.split(spec)[0]}" for spec in specs))
    assert summary["metrics"] == {"icontains/mean": 0.5, "equals/mean": 0, "not_contains/mean": 1}


def test_one_refusal_gives_every_map_to_type(scorebox, model):
    data = scorebox.write("d.csv", "question,prediction,context,target\nWhen?,Now,Open now,Now\n")
    scorers = ["-s", "exact_match", "-s", "retrieval_sufficiency"]
    maps = re.findall(r"--map (\S+=\w+)", scorebox("run", data, *scorers, exit=2).stderr.split("Name the right")[1])
    assert len(maps) == 3 and model.requests == []
    summary = scorebox.json("run", data, *scorers, *(f"--map={each}" for each in maps))
    assert summary["metrics"] == {"exact_match/mean": 1, "retrieval_sufficiency/mean": 1}


def test_search_traces_saved_as_csv_gives_the_rows_of_its_traces(scorebox):
    from mlflow.entities import Trace

    lines = FIXTURES / "mlflow" / "traces-agent.jsonl"
    table = pandas.DataFrame(Trace.from_json(line).to_pandas_dataframe_row() for line in lines.read_text().splitlines())
    results = []
    for data in [lines, scorebox.write("traces.csv", table.to_csv())]:
        scorebox("run", data, "-s", "no_span_errors")
        results.append(
            [(row["id"], row["inputs"], row["outputs"], row["no_span_errors/value"]) for row in scorebox.rows()]
        )
    assert results[0] == results[1]


def stream(table):
    sink = pyarrow.BufferOutputStream()
    with pyarrow.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=2)
    return sink.getvalue().to_pybytes()


TABLE = pyarrow.Table.from_pylist(ROWS)
FILES = {
    "brotli.parquet": lambda: saved(lambda file: pyarrow.parquet.write_table(TABLE, file, compression="brotli")),
    "stream.arrow": lambda: stream(TABLE),
    "lz4.feather": lambda: saved(lambda file: pyarrow.feather.write_feather(TABLE, file)),
    "zstd.arrow": lambda: saved(lambda file: pyarrow.feather.write_feather(TABLE, file, compression="zstd")),
    "lines.jsonl.zst": lambda: pyarrow.compress(LINES.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("name", FILES)
def test_further_formats_give_the_same_rows(scorebox, name):
    scorebox("run", scorebox.write(name, FILES[name]()), "-s", "exact_match")
    assert content(scorebox) == ROWS


@pytest.mark.parametrize("data", ["shards", "shards/*.parquet"])
def test_shards_are_one_dataset_that_no_output_replaces(scorebox, data):
    scorebox.write("shards/_SUCCESS", "")
    for number in range(3):
        part = TABLE.slice(number, 1)
        pyarrow.parquet.write_table(part, scorebox.folder / f"shards/part-{number + 9}.parquet")
    scorebox("run", data, "-s", "exact_match", "--junit", "shards/part-9.parquet", exit=2)
    scorebox("run", data, "-s", "exact_match")
    assert content(scorebox) == ROWS


def test_a_workbook_is_read_as_it_is_shown(scorebox):
    book = openpyxl.Workbook()
    page = book.active
    for row in [["Results"], ["output", "expected", "remark"], ["02134", 2134, "=1+1"], ["02134"], ["2026-01-02"]]:
        page.append(row)
    page["B3"].number_format = "00000"
    page["B5"] = datetime.date(2026, 1, 2)
    page.merge_cells("A1:C1")
    page.merge_cells("B3:B4")
    summary = scorebox.json("run", scorebox.write("d.xlsx", saved(book.save)), "-s", "exact_match")
    assert (summary["rows"], summary["metrics"]) == (3, {"exact_match/mean": 1})

    page["A4"] = "=A3"
    refusal = scorebox("run", scorebox.write("d.xlsx", saved(book.save)), "-s", "exact_match", exit=2).stderr
    assert "d.xlsx, row 4: `output` holds a formula with no saved result" in refusal
