"""`scorebox show`, and the summary as text."""

import csv
import io

import pyarrow.parquet
import pytest
from agent_rows import run_agent
from markdown_it import MarkdownIt
from replay import RAISE, feedback, graded, replay, replay_rows

pytest_plugins = ["mock_model"]

MIXED = [True, feedback(False, rationale="Off topic"), RAISE, None, [feedback(1), feedback(0, rationale="Second")]]


def test_json_is_what_run_printed(scorebox):
    assert replay(scorebox, MIXED, "--gate", "s >= 0", exit=3) == scorebox.json("show")


def test_a_line_per_row_keeps_values_skips_and_errors_apart(scorebox):
    replay(scorebox, MIXED, exit=3)
    rows = scorebox.rows()
    data = {"row": 0, "id": None, "inputs": {"q": "q0"}, "outputs": {"returns": True}, "expectations": {}, "tags": {}}
    assert rows[0] == {**data, "s/value": True}
    results = [{key: value for key, value in row.items() if key not in data} for row in rows]
    assert results[1] == {"s/value": False, "s/rationale": "Off topic"}
    assert set(results[2]) == {"s/error_code", "s/error_message", "s/error_details"}
    assert results[3:] == [{}, {"s/value": 1, "s/values": [1, 0], "s/rationales": [None, "Second"]}]


def test_failed_rows_are_not_rows_with_errors(scorebox):
    replay(scorebox, MIXED, exit=3)
    for flags, expected in [(["--failed"], [1]), (["--errors"], [2]), (["--failed", "--errors"], [1, 2])]:
        assert [row["row"] for row in scorebox.rows("latest", *flags)] == expected
    shown = scorebox("show", "--failed")
    assert "failed:   s = false: Off topic" in shown.stdout and "`--errors` to list 1 row" in shown.stderr


def test_many_rows_come_in_dataset_order(scorebox):
    graded(scorebox, [row % 3 for row in range(6000)], "--repeat", 2)
    expected = [(row, repeat) for row in range(0, 6000, 3) for repeat in (0, 1)]
    assert [(row["row"], row["repeat"]) for row in scorebox.rows("latest", "--failed")] == expected
    assert len(scorebox.rows("latest", "--limit", 7)) == 7
    assert "the first 50 of 4,000 rows" in scorebox("show", "--failed").stdout


@pytest.mark.parametrize("format", ["jsonl", "csv", "parquet"])
def test_a_closed_pipe_ends_quietly(scorebox, format):
    graded(scorebox, [True] * 5000)
    process = scorebox.start("show", "--format", format)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)


AWKWARD = [
    {"id": 7, "inputs": {"q": "=1+1", "n": 1}, "outputs": "", "expectations": {"chunks": ["| a |\n|---|", "b"]}},
    {"id": "x", "inputs": {"q": 'é "\n', "n": 1.5}, "outputs": {"answer": "a"}, "tags": {"a.b": "c"}},
]


@pytest.mark.parametrize("format", ["jsonl", "csv", "parquet"])
def test_an_export_can_be_scored_again(scorebox, format):
    scorebox("run", scorebox.write("rows.jsonl", AWKWARD), "-s", "non_empty")
    before = scorebox.rows()
    scorebox("show", "--format", format, "-o", f"export.{format}")
    scorebox("run", f"export.{format}", "-s", "non_empty")
    assert scorebox.rows() == before


def test_tables_have_typed_columns_and_no_formulas(scorebox):
    replay(scorebox, [RAISE, feedback(True, rationale="=HYPERLINK(1)"), False], topics="aab", exit=3)
    rows = list(csv.DictReader(io.StringIO(scorebox("show", "--format", "csv").stdout)))
    assert [row["s/value"] for row in rows] == ["", "true", "false"]
    assert (rows[1]["inputs.q"], rows[1]["tags.topic"], rows[1]["s/rationale"]) == ("q1", "a", "'=HYPERLINK(1)")
    scorebox("show", "--format", "parquet", "-o", "out.parquet")
    assert pyarrow.parquet.read_table(scorebox.folder / "out.parquet")["s/value"].to_pylist() == [None, True, False]


def test_the_summary_is_an_aligned_table_with_the_first_error(scorebox):
    replay(scorebox, [True, False, None, RAISE, {"$raise": "later"}], exit=3)
    printed = scorebox("show").stdout
    assert (
        "| Metric |  Value |     95% interval | Scored | Skipped | Errors |\n"
        "| ------ | -----: | ---------------: | -----: | ------: | -----: |\n"
        "| s/mean | 0.5000 | 0.0945 to 0.9055 |      2 |       1 |      2 |\n"
    ) in printed
    assert "SCORER_ERROR in `s` on 2 calls, first on row 3" in printed
    assert "ValueError: boom" in printed and "later" not in printed


def test_model_use_is_listed_per_scorer(scorebox, model):
    data = scorebox.write("rows.jsonl", [{"outputs": f"{scorebox.folder} {row}"} for row in range(2)])
    for _ in range(2):
        usage = scorebox.json("run", data, "-s", "safety")["usage"]
    assert usage == {"safety": {"calls": 2, "cached_calls": 2, "input_tokens": 200, "output_tokens": 40, "cost": None}}
    assert "| safety    |     2 |      2 |       200 |         40 |" in scorebox("show").stdout


HOSTILE = "\x1b[2J<img src=x> ![a](http://b) **c** | `d ``` \\| @e\r\n\n# f\n::error::g\u202e"


def test_untrusted_text_is_inert_in_a_terminal_and_in_markdown(scorebox):
    def rows(value):
        values = [feedback(value, rationale=HOSTILE), {"$raise": HOSTILE}, feedback("<b>|*x*", name="label")]
        shared = {"inputs": {HOSTILE: HOSTILE}, "tags": {"topic": HOSTILE}, "expectations": {"human": True}}
        return [{**shared, "id": f"{HOSTILE}{row}", "outputs": {"returns": one}} for row, one in enumerate(values)]

    replay_rows(scorebox, rows(True), "--name", "base", exit=3)
    replay_rows(scorebox, rows(False), "--slice", "topic", "--gate", "s[topic=*] > 0", "--baseline", "base", exit=3)
    commands = [["show", "--limit", 9], ["compare", "base"], ["calibrate", "--scorer", "s", "--labels", "human"]]
    for printed in (scorebox(*command).stdout for command in commands):
        assert "<img src=x>" in printed and not set(printed) & set("\x1b\r\u202e")
        assert not any(line.lstrip().startswith("::") for line in printed.split("\n"))
        page = MarkdownIt("commonmark").enable("table").render(printed)
        assert not any(tag in page for tag in ["<img", "<a ", "<b>", "<strong", "<em", "<h1"])


def test_a_failed_run_has_a_cause_and_no_metrics(scorebox):
    data = scorebox.write("rows.jsonl", '{"outputs": "a"}\n' * 3000 + "{oops\n")
    scorebox("run", data, "-s", "non_empty", "--name", "broken", exit=2)
    summary = scorebox.json("show", "broken")
    assert (summary["status"], summary["metrics"]) == ("failed", {})
    assert "3001" in scorebox("show", "broken").stdout
    for command in [["show", "broken", "--format", "jsonl"], ["compare", "broken", "broken"]]:
        assert "has no results" in scorebox(*command, exit=2).stderr


def test_one_row_has_its_messages_documents_tool_calls_and_spans(scorebox):
    run_agent(scorebox)
    printed = scorebox("show", "--row", 0).stdout
    for part in [
        "user: And for order 41?",
        "failed contains = false",
        "refunds.md: Refunds take five days.",
        'look_up_order({"city": "Zürich", "account": 12345678901234567890123})',
        "support_agent (AGENT, 30.0 ms)",
        "│ look_up_order (TOOL, 6.0 ms, failed)",
        'File "shop.py", line 7',
        "session: anna",
    ]:
        assert part in printed
    assert [row["row"] for row in scorebox.rows("latest", "--row", 2)] == [2]
    assert "3 rows, counted from 0, and no row 3" in scorebox("show", "--row", 3, exit=2).stderr
    assert "row 0: And for order 41?" in scorebox("show", "--failed").stdout
    assert scorebox("show", "--failed", "--traces").stdout.endswith(printed)


def test_a_traces_session_is_a_slice(scorebox):
    slices = run_agent(scorebox, "--slice", "session", "--gate", "contains >= 0.5")["slices"]["session"]
    assert {name: slice["metrics"]["contains/mean"] for name, slice in slices.items()} == {"anna": 0.5, "ben": 1}
    run_agent(scorebox, "--name", "plain")
    assert list(scorebox.json("compare", "plain", "--slice", "session")["slices"]["session"]) == ["anna", "ben"]
    scorebox.write("rows.jsonl", [{"outputs": "a"}])
    assert "session" in scorebox("run", "rows.jsonl", "-s", "non_empty", "--slice", "session", exit=2).stderr


def test_runs_are_filtered_by_tag_and_have_their_intervals(scorebox):
    summary = graded(scorebox, [True, False], "--tag", "team=search", "--tag", "env=ci")
    graded(scorebox, [True], "--tag", "team=search")
    [listed] = scorebox.json("runs", "--tag", "team=search", "--tag", "env=ci")
    assert listed["ci95"] == {"exact_match/mean": summary["feedback"]["exact_match"]["ci95"]}
    assert "0.5000 (0.0945 to 0.9055)" in scorebox("runs", "--tag", "env=ci").stdout
    assert "No run has those tags" in scorebox("runs", "--tag", "env=prod").stderr


def test_a_failing_assertion_in_pytest_names_the_rows(scorebox, script):
    test = """
import scorebox

def test_answers():
    rows = [{"id": f"case-{n}", "outputs": str(n), "expected_response": "1"} for n in range(3)]
    result = scorebox.evaluate(rows, ["exact_match"])
    assert result.passed, result.reason
"""
    scorebox.write("test_app.py", test)
    code = "import subprocess, sys; report(out=subprocess.getoutput(f'{sys.executable} -m pytest -q test_app.py'))"
    printed = script(code)["out"]
    assert "row 0 (id case-0)" in printed and "row 2 (id case-2)" in printed and "(id case-1)" not in printed
