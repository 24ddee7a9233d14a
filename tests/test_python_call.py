"""`python(call=…)` from the binary, in an environment that lacks the package."""

import sys

import pytest

ROWS = [{"inputs": {"n": n}, "expected_response": str(n)} for n in range(6)]


@pytest.fixture(autouse=True)
def rows(scorebox):
    scorebox.env.pop("PYTHONPATH", None)
    scorebox.write("rows.jsonl", ROWS)


def predict(scorebox, source, keys='call="app:answer"', *flags, **options):
    scorebox.write("app.py", source)
    return scorebox("run", "rows.jsonl", "--predict", f"python({keys})", "-s", "exact_match", *flags, **options)


def column(scorebox, key):
    return [row.get(key) for row in scorebox.rows()]


def test_calls_share_one_process_and_may_print(scorebox):
    source = """
import os, sys, threading
print("loading")
together = threading.Barrier(5)
def answer(n):
    print("no newline", end="")
    os.system("echo from a child")
    assert sys.stdin.read() == ""
    # The first prediction is made alone.
    if n: together.wait(timeout=120)
    return str(n)
"""
    assert "`answer` ran unsandboxed" in predict(scorebox, source).stdout
    assert column(scorebox, "exact_match/value") == [True] * 6


def test_an_async_app_and_scorers_written_for_the_sdk(scorebox):
    source = """
import asyncio, numpy, scorebox
async def answer(n, suffix):
    with scorebox.span("lookup", "TOOL"):
        await asyncio.sleep(0)
    return f"{n}{suffix}"
@scorebox.scorer
def tools(tool_calls): return scorebox.Feedback(value=numpy.int64(len(tool_calls)))
def ends(outputs, expected_response): return outputs == expected_response + "!"
scorers = [tools, ends]
"""
    keys = f'call="app:answer", suffix="!", python="{sys.executable}"'
    predict(scorebox, source, keys, "-s", f'python(call="app:scorers", python="{sys.executable}")')
    metrics = scorebox.json("show")["metrics"]
    assert metrics == {"exact_match/mean": 0, "tools/mean": 1, "ends/mean": 1}


def test_a_crash_or_a_hang_costs_its_row_and_resumes(scorebox):
    source = """
import os, sys, time
def answer(n):
    if not os.path.exists("fixed"):
        if n == 1: raise KeyError("lost")
        if n == 2: print("last words", file=sys.stderr, flush=True); os._exit(9)
        if n == 4: time.sleep(600)
    return str(n)
"""
    predict(scorebox, source, 'call="app:answer", limits={timeout="3s"}', "--concurrency", 1, exit=3)
    assert column(scorebox, "predict/error_code") == [None, "PREDICT_ERROR", "PREDICT_ERROR", None, "TIMEOUT", None]
    details = column(scorebox, "predict/error_details")
    assert 'app.py", line 5' in details[1] and "scorebox_worker" not in details[1] and "last words" in details[2]
    scorebox.write("fixed", "")
    assert scorebox.json("resume", "latest", "--errors")["metrics"] == {"exact_match/mean": 1}


@pytest.mark.parametrize(
    ("source", "keys", "words"),
    [
        ("import absent", 'call="app:answer"', "No module named 'absent'"),
        ("", 'call="app:answer"', "app.py has no `answer`"),
        ("", 'call="app"', "MODULE:NAME"),
        ("", "", "either `call` or `factory`"),
        ("answer = 3", 'call="app:answer"', "gives a int"),
        ("import os; os._exit(1)", 'call="app:answer"', "ended while it loaded your code"),
        ("", 'call="app:answer", python="no-such-python"', "cannot start `no-such-python`"),
        ("def answer(question): ...", 'call="app:answer"', "inputs.question"),
        ("def make(): ...", 'factory="app:make", promt="x"', "unexpected keyword argument 'promt'"),
        ("def answer(n): ...", 'call="app:answer", model="small"', "answer() lacks a parameter `model`"),
        ("def answer(n): ...", 'call="app:answer", sufix="!"', "answer() lacks a parameter `sufix`"),
        ("def make(): return lambda n: n", 'factory="app:make", base_url="http://a"', "lacks a parameter `base_url`"),
    ],
)
def test_a_mistake_is_refused_before_the_run(scorebox, source, keys, words):
    assert words in predict(scorebox, source, keys, exit=2).stderr


@pytest.mark.parametrize(
    ("source", "key"),
    [
        ("def answer(n, model='large', inference_params=None): return str([model, inference_params])", "call"),
        ("def answer(n, **options): return str([*options.values()])", "call"),
        ("def answer(model, inference_params): return lambda n: str([model, inference_params])", "factory"),
    ],
)
def test_the_keys_of_a_model_reach_the_app(scorebox, source, key):
    predict(scorebox, source, f'{key}="app:answer", model="small", inference_params={{temperature=0}}')
    assert column(scorebox, "outputs") == [str(["small", {"temperature": 0}])] * 6


def test_a_key_reaches_the_scorers_that_take_it_and_is_refused_if_none_does(scorebox):
    source = "def which(inputs, model='large'): return model\ndef one(inputs): return 1\nscorers = [which, one]"
    scorebox.write("evals.py", source)
    scorebox("run", "rows.jsonl", "-s", 'python(call="evals:scorers", model="small")')
    assert column(scorebox, "which/value") == ["small"] * 6
    refused = scorebox("run", "rows.jsonl", "-s", 'python(call="evals:scorers", modle="small")', exit=2)
    assert "no scorer has a parameter `modle`" in refused.stderr


@pytest.mark.parametrize("result", ["{'error': {'message': 'rate limited'}}", "RuntimeError('rate limited')"])
def test_an_error_that_is_returned_is_no_answer(scorebox, result):
    predict(scorebox, f"def answer(n): return {result} if n == 2 else str(n)", exit=3)
    assert column(scorebox, "exact_match/value") == [True, True, None, True, True, True]
    assert "rate limited" in column(scorebox, "predict/error_message")[2]


def test_a_factory_gets_the_template(scorebox):
    source = (
        "def make(prompt):\n    return lambda n: prompt.format(n=n) + prompt.replace('{{ n }}', '') + prompt.template"
    )
    predict(scorebox, source, 'factory="app:make", prompt="<{{ n }}>"')
    assert column(scorebox, "outputs")[1] == "<1><><{{ n }}>"


def test_a_factory_written_for_an_address_gets_the_registered_prompt(scorebox, tracking):
    source = """
import mlflow
def make(prompt_uri):
    def answer(n):
        with mlflow.start_span("fill"):
            return mlflow.genai.load_prompt(prompt_uri).format(n=n)
    return answer
"""
    scorebox("prompt", "register", tracking.name, scorebox.write("prompt.txt", "{{ n }}"), "--alias", "candidate")
    predict(
        scorebox, source, f'factory="app:make", prompt="prompts:/{tracking.name}@candidate", python="{sys.executable}"'
    )
    assert column(scorebox, "exact_match/value") == [True] * 6
    (run,) = tracking.runs()
    assert tracking.name in run.data.tags["mlflow.linkedPrompts"]
    assert [[span.name for span in trace.data.spans] for trace in tracking.traces()] == [["answer", "fill"]] * 6


def test_optimize_passes_its_candidates_to_the_factory(scorebox, model):
    scorebox.write("rows.jsonl", [{"inputs": {"n": n}, "expected_response": f"{n}!"} for n in range(40)])
    scorebox.write("app.py", "def make(prompt):\n    return lambda n: prompt.format(n=n)")
    adapter = '{ use = "python", factory = "app:make", prompt = "{{n}}?" }'
    scorebox.write("suite.toml", f'data = "rows.jsonl"\nscorers = ["exact_match"]\npredict = {adapter}')
    model.answer = lambda request: {"diagnosis": "Not sure enough.", "prompt": "{{n}}!"}
    found = scorebox.json("optimize", "suite.toml", "--trials", 1)
    assert (found["gain"], found["held_out"]["candidate"]) == ("significant", 1)


def test_spans_made_with_mlflow_and_with_the_sdk_are_both_kept(scorebox):
    source = """
import mlflow, scorebox
def answer(n):
    with mlflow.start_span("search", "TOOL"), scorebox.span("lookup", "TOOL"):
        return str(n)
"""
    scorebox.write("tools.py", "import scorebox\n@scorebox.scorer\ndef tools(tool_calls): return len(tool_calls)")
    predict(scorebox, source, 'call="app:answer"', "-s", "tools.py")
    assert column(scorebox, "tools/value") == [2] * 6
