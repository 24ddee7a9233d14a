"""Which of a program's lines answers which row, and what is said when none does."""

import json
import sys

import pytest
from program_support import READS_AHEAD, THREADED, column, command, numbered

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows what a process waits for")


def predict(scorebox, spec, rows=6, **options):
    return scorebox("run", numbered(scorebox, rows), "--predict", spec, "-s", "exact_match", **options)


def test_nothing_else_that_an_app_prints_becomes_an_answer(scorebox):
    setup = """print('{"outputs": "warm-up"}\\n{"id": 0, "outputs": "warm-up"}\\n42', flush=True)"""
    body = """
print(json.dumps(row))
print(json.dumps({"id": row["id"], "level": "warn", "error": "retrying"}))
print(json.dumps({"id": row["id"] - 1, "outputs": "again"}))
print("sending", json.dumps({"id": row["id"], "outputs": "draft"}), flush=True)
os.write(1, b'\\xff\\n\\n"text"\\n')
reply = {"outputs": str(n)}"""
    predict(scorebox, command(scorebox, body, setup=setup))
    assert column(scorebox, "outputs") == list("012345")


def test_a_debug_line_and_a_crash_move_no_answer_across_a_resume(scorebox):
    body = """
if n == 1: print('{"debug": 1}', flush=True)
if n == 4 and not os.path.exists("fixed"): os._exit(1)
reply = {"outputs": str(n)}"""
    predict(scorebox, command(scorebox, body), exit=3)
    assert column(scorebox, "outputs") == ["0", "1", "2", "3", None, "5"]
    scorebox.write("fixed", "")
    assert scorebox.json("resume", "--errors")["metrics"] == {"exact_match/mean": 1}


@pytest.mark.parametrize("extra", ["", ", concurrency=5"])
def test_one_process_answers_several_rows_at_once_and_out_of_order(scorebox, extra):
    # After the first row, which is predicted alone, each waits for all to arrive and for the reply to the next.
    setup = "answered = [threading.Event() for _ in range(7)]\nanswered[6].set()\narrived = threading.Barrier(5)"
    body = """
if n > 0: arrived.wait(60)
assert n == 0 or answered[n + 1].wait(60)
threading.Timer(0.02, answered[n].set).start()
reply = {"outputs": str(n)}"""
    predict(scorebox, command(scorebox, body, extra, setup=setup, loop=THREADED))
    assert column(scorebox, "outputs") == list("012345")


@pytest.mark.parametrize(
    ("reply", "loop"),
    [
        pytest.param('{"value": n}', "for line in sys.stdin:", marks=on_linux),
        pytest.param("n", "for line in sys.stdin:", marks=on_linux),
        ('{"id": 1, "value": n}', "for line in [input()]:"),
        (
            "[{'value': n}]",
            "while not select.select([0], [], [])[1] and (line := os.read(0, 1)):\n  if line == b'\\n':",
        ),
    ],
)
def test_a_first_reply_without_its_id_is_refused_with_the_line_to_write(scorebox, reply, loop):
    source = f"import json, os, select, sys\nn = 1\nopen('starts', 'a').write('x')\n{loop}\n    "
    scorebox.write("old.py", f"{source}print(json.dumps({reply}), flush=True)")
    spec = f"command(run={json.dumps([sys.executable, 'old.py'])})"
    printed = scorebox("run", numbered(scorebox, 200), "-s", spec, exit=3, timeout=60).stdout
    assert """lacks the request's `id`; print {"id": request["id"], "value": …}""" in printed
    assert column(scorebox, "command/value") == [None] * 200
    assert (scorebox.folder / "starts").read_text() == "x"


@pytest.mark.parametrize(
    ("wait", "extra"),
    [
        pytest.param("", "", marks=on_linux),
        pytest.param("", ", concurrency=4", marks=on_linux),
        ("threading.Timer(600, print).start()", ', limits={timeout="1s"}'),
    ],
)
def test_a_program_that_does_not_flush_is_told_so_once(scorebox, wait, extra):
    scorebox.env.pop("PYTHONUNBUFFERED", None)
    setup = f"open('starts', 'a').write('x')\n{wait}"
    loop = "for line in sys.stdin:\n    if line.strip(): answer(json.loads(line))\nsys.stdout.flush()"
    spec = command(scorebox, 'return print(json.dumps({"id": row["id"], "value": 1}))', extra, setup=setup, loop=loop)
    assert "it does not flush" in scorebox("run", numbered(scorebox, 40), "-s", spec, exit=3, timeout=60).stdout
    assert (scorebox.folder / "starts").read_text() == "x"


@on_linux
@pytest.mark.parametrize(
    ("misdeed", "words"),
    [("return", "went on without a reply"), ("return print({'id': row['id']}, flush=True)", "not one line of JSON")],
)
def test_a_row_that_gets_no_reply_is_not_waited_for(scorebox, misdeed, words):
    spec = command(scorebox, f"if n == 2: {misdeed}\nreply = {{'outputs': str(n)}}")
    assert words in predict(scorebox, spec, exit=3, timeout=60).stdout
    assert column(scorebox, "outputs") == ["0", "1", None, "3", "4", "5"]


def test_an_error_of_any_shape_is_an_error(scorebox):
    limited = {"message": "rate limited"}
    replies = [
        {"outputs": "0", "error": ""},
        {"error": limited},
        {"error": {"code": 429, **limited}, "outputs": "partial"},
        {"error": ["rate limited"]},
        {"outputs": {"type": "error", "error": limited, "request_id": "r1"}},
        {"outputs": {"answer": "", "error": "rate limited"}},
        {"outputs": {"error": "a typo", "line": 3}, "error": None},
    ]
    predict(scorebox, command(scorebox, f"reply = {replies}[n]", loop=READS_AHEAD), rows=7, exit=3)
    assert column(scorebox, "outputs") == ["0", *[None] * 5, {"error": "a typo", "line": 3}]
    assert all("rate limited" in message for message in column(scorebox, "predict/error_message")[1:6])


def test_a_scorer_skips_lists_and_fails(scorebox):
    listed = [{"name": "a", "value": 1}, {"name": "b", "error": {"message": "no b"}}]
    replies = [{"value": None}, {"feedback": []}, {"feedback": listed}, {"error": {"message": "down"}}, {"value": 2}]
    scorebox("run", numbered(scorebox, 5), "-s", command(scorebox, f"reply = {replies}[n]"), exit=3)
    rows = scorebox.rows()
    assert [row.get("command/value") for row in rows] == [None, None, None, None, 2]
    assert [row.get("command/error_message") for row in rows] == [None, None, None, "down", None]
    assert (rows[2]["a/value"], rows[2]["b/error_message"]) == (1, "no b")
