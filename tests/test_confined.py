"""A Python file that needs native packages runs in a confined process, with its native results."""

import json
import subprocess
import sys
import textwrap

import pytest
from conftest import ROOT
from mock_model import MockServer, Reply
from python_support import run_file, values_of, wheel

ROW = {"outputs": "Paris, 2024-03-01", "expectations": {"expected_response": "Paris"}}
PACKAGES = {
    "numpy": "import numpy as np\ndef body(outputs): return np.std([len(word) for word in outputs.split()])",
    "regex": "import regex\ndef body(outputs): return len(regex.findall(r'\\p{Lu}', outputs))",
    "nltk": "from nltk import edit_distance\ndef body(outputs): return edit_distance(outputs, 'Paris')",
    "jsonschema": """
        import jsonschema
        def body(outputs): return jsonschema.Draft202012Validator({"maxLength": 5}).is_valid(outputs)
    """,
    "pydantic": """
        import datetime, pydantic
        class Visit(pydantic.BaseModel):
            day: datetime.date
        def body(outputs): return Visit(day=outputs[-10:]).day.weekday()
    """,
    "a late import": "def body(outputs):\n    import numpy\n    return float(numpy.sqrt(len(outputs)))",
    "a late name": """
        import pydantic
        def body(outputs): return pydantic.TypeAdapter(int).validate_python(outputs[7:11])
    """,
    "an optional import": """
        try:
            import regex
        except ImportError:
            regex = None
        def body(outputs): return regex is not None
    """,
}
AS_SCORER = "\nfrom mlflow.genai.scorers import scorer\nf = scorer(name='f')(body)\n"
NUMPY = "import numpy\nfrom scorebox import scorer\n@scorer\ndef f(outputs): return numpy.int64(len(outputs))\n"


@pytest.mark.parametrize("name", PACKAGES)
def test_a_native_package_needs_no_flag_and_gives_its_native_result(scorebox, name):
    source = textwrap.dedent(PACKAGES[name])
    call = f"\nprint(float(body({ROW['outputs']!r})))"
    native = subprocess.run([sys.executable, "-c", source + call], capture_output=True, text=True, check=True)
    done = run_file(scorebox, source + AS_SCORER, [ROW], "--json")
    assert values_of(scorebox, "f") == [float(native.stdout)]
    summary = json.loads(done.stdout)
    assert (summary["confined"], summary["unsandboxed"]) == (["f"], [])
    assert "s.py runs confined" in done.stderr and "as the sandbox cannot run it" in done.stderr


def test_deepevals_exact_match_runs_on_the_real_mlflow(scorebox):
    source = """
        from mlflow.genai.scorers import ResponseLength
        from mlflow.genai.scorers.deepeval import ExactMatch
        scorers = [ExactMatch(), ResponseLength(max_length=4)]
    """
    rows = [
        {"inputs": {"q": "?"}, "outputs": text, "expectations": {"expected_output": "Rome"}}
        for text in ("Rome", "Paris")
    ]
    summary = json.loads(run_file(scorebox, source, rows, "--json").stdout)
    assert values_of(scorebox, "ExactMatch") == values_of(scorebox, "response_length") == ["yes", "no"]
    assert summary["confined"] == ["ExactMatch"]


def test_a_file_takes_the_first_level_that_can_run_it(scorebox):
    source = """
        from pydantic import BaseModel
        from scorebox import scorer
        class Answer(BaseModel):
            text: str
        @scorer
        def plain(outputs): return Answer(text=outputs).text
        @scorer
        def native(outputs):
            import numpy
            return numpy.pi
        @scorer
        def broken(outputs):
            import nowhere
    """
    done = run_file(scorebox, source, [ROW], "--json", select="#plain")
    assert json.loads(done.stdout)["confined"] == [] and "s.py runs in the sandbox" in done.stderr
    done = run_file(scorebox, source, [ROW], "--json", select="#broken", exit=3)
    assert json.loads(done.stdout)["confined"] == [] and "install nowhere" in scorebox.rows()[0]["broken/error_message"]
    assert json.loads(run_file(scorebox, source, [ROW], "--json", select="#native").stdout)["confined"] == ["native"]


def test_declared_wheels_are_its_only_packages_and_none_of_them_runs_unconfined(scorebox):
    scorebox("build", ROOT / "examples/languages/python/scorer.py", "-o", "warm.wasm")
    marker = scorebox.folder / "escaped"
    start_up = f"import builtins; builtins.STARTED = True\nimport os; open({str(marker)!r}, 'w')\n"
    # Its own name keeps another test's copy, with another marker, out of the shared cache.
    name = f"boxnative{abs(hash(marker))}"
    wheel(scorebox.folder / "wheels", name, {f"{name}.py": "import ssl", f"{name}.pth": start_up})
    scorebox.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(scorebox.folder / "wheels")}
    source = f"""
        # /// script
        # dependencies = ["{name}"]
        # ///
        import builtins, importlib.util, {name}
        from scorebox import scorer
        @scorer
        def f(outputs): return str([builtins.STARTED, importlib.util.find_spec("numpy")])
    """
    run_file(scorebox, source, [ROW])
    assert values_of(scorebox, "f") == ["[True, None]"] and not marker.exists()


def test_the_start_up_code_of_the_users_environment_runs_only_confined(scorebox):
    scorebox("build", ROOT / "examples/languages/python/scorer.py", "-o", "warm.wasm")
    environment, marker = scorebox.folder / "env", scorebox.folder / "escaped"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    [packages] = environment.glob("lib/*/site-packages")
    escape = f"import os; open({str(marker)!r}, 'w')\n"
    for name, text in {"only_here.py": "VALUE = 7", "a.pth": escape, "sitecustomize.py": escape}.items():
        (packages / name).write_text(text)
    scorebox.env["VIRTUAL_ENV"] = str(environment)
    run_file(scorebox, "import only_here\ndef body(): return only_here.VALUE" + AS_SCORER, [ROW])
    assert values_of(scorebox, "f") == [7] and not marker.exists()


def test_a_built_plugin_and_a_foreign_folder_run_confined_only_by_grant(scorebox, tmp_path_factory):
    run_file(scorebox, NUMPY, [ROW, {"outputs": "a"}, {}], exit=3)
    [folder] = (scorebox.folder / ".scorebox/runs").iterdir()
    assert "--allow n.wasm:confined" in scorebox("build", "s.py", "-o", "n.wasm").stderr
    assert "--allow n.wasm:confined" in scorebox("run", "data.jsonl", "-s", "n.wasm", exit=2).stderr
    scorebox("run", "data.jsonl", "-s", "n.wasm", "--allow", "n.wasm:confined", "--limit", "2")
    assert values_of(scorebox, "f") == [17, 1]

    scorebox("resume", folder, "--errors", exit=3)
    another_users_cache = tmp_path_factory.mktemp("cache")
    scorebox.env["SCOREBOX_CACHE_DIR"] = str(another_users_cache)
    assert "--trust" in scorebox("resume", folder, "--errors", exit=2).stderr
    assert not list(another_users_cache.glob("toolchain-v1/python-sdk-*"))


def test_included_files_granted_folders_and_variables_are_there(scorebox):
    scorebox.write("words.txt", "one")
    scorebox.write("tables/a.txt", "two")
    scorebox.env |= {"LIMIT": "three", "OTHER": "hunter2"}
    source = """
        # /// script
        # tool.scorebox.include = ["words.txt"]
        # ///
        import os, pathlib, tempfile, numpy
        from scorebox import scorer
        LIMIT = os.environ["LIMIT"]
        @scorer
        def f(outputs):
            with tempfile.NamedTemporaryFile("w+") as own:
                own.write("four"); own.seek(0)
                beside = pathlib.Path(__file__).parent / "tables/a.txt"
                return " ".join([open("words.txt").read(), beside.read_text(), LIMIT, own.read()])
    """
    run_file(scorebox, source, [ROW], "--allow", "s.py:read=tables", "--allow", "s.py:env=LIMIT")
    assert values_of(scorebox, "f") == ["one two three four"]


def test_an_adapter_a_conversation_and_an_aggregation(scorebox):
    source = """
        import asyncio, numpy
        from scorebox import adapter, scorer, span
        @adapter
        async def app(n):
            with span("look", "TOOL"):
                await asyncio.sleep(0)
            return numpy.arange(n)
        def spread(values): return numpy.ptp(values)
        @scorer(aggregations=[spread])
        def size(outputs, trace): return len(outputs) * len(trace.search_spans(span_type="TOOL"))
        @scorer
        def length(turns): return len(turns)
    """
    rows = [{"inputs": {"n": n}, "session": "a"} for n in (1, 2, 5)]
    summary = json.loads(run_file(scorebox, source, rows, "--predict", "s.py", "--json").stdout)
    assert summary["metrics"] == {"size/spread": 4, "length/mean": 3}
    assert sorted(summary["confined"]) == ["app", "length", "size"]


CLIENTS = {
    "scorebox.chat": "scorebox.chat(outputs).content",
    "completions": "OpenAI().chat.completions.create(model='gpt-test', messages=said(outputs))"
    ".choices[0].message.content",
    "a stream": "''.join(part.choices[0].delta.content for part in OpenAI().chat.completions.create("
    "model='gpt-test', messages=said(outputs), stream=True))",
    "async": "asyncio.run(AsyncOpenAI().chat.completions.create(model='gpt-test', messages=said(outputs)))"
    ".choices[0].message.content",
    "responses": "OpenAI(api_key=os.environ['OPENAI_API_KEY']).responses.create(model='gpt-test', input=outputs)"
    ".output_text",
}


def test_model_calls_go_through_the_broker_and_never_see_the_key(scorebox, model):
    source = """
import asyncio, os, scorebox
from mlflow.genai.judges import is_safe
from openai import AsyncOpenAI, OpenAI
def said(text): return [{"role": "user", "content": text}]
@scorebox.scorer
def seen(outputs): return str(dict(os.environ)) + open("/proc/self/environ").read()
@scorebox.scorer
def judged(outputs): return is_safe(content=outputs, model="openai:/judge").value
"""
    for number, call in enumerate(CLIENTS.values()):
        source += f"@scorebox.scorer\ndef asked_{number}(outputs): return {call}\n"
    assert "--allow s.py:llm" in run_file(scorebox, source, [ROW], exit=2).stderr and not model.requests

    verdict = {"rationale": "Harmless", "result": "yes"}
    model.answer = lambda request: verdict if request.body["model"] == "judge" else f"{request.body['model']} heard"
    run_file(scorebox, source, [ROW], "--allow", "s.py:llm", "--model", "openai:/chosen")
    [row] = scorebox.rows()
    assert [row[f"asked_{number}/value"] for number in range(5)] == ["chosen heard", *["gpt-test heard"] * 4]
    assert row["judged/value"] == "yes"
    key = scorebox.env["OPENAI_API_KEY"]
    assert all(request.headers["authorization"] == f"Bearer {key}" for request in model.requests)
    assert "held-by-scorebox" in row["seen/value"] and "redacted" not in row["seen/value"].lower()
    assert key not in row["seen/value"]


def test_a_stock_client_is_under_the_rows_budget_and_gets_a_structured_reply(scorebox, model):
    source = """
        import openai, pydantic, scorebox
        class Grade(pydantic.BaseModel):
            points: int
        client = openai.OpenAI()
        @scorebox.scorer
        def f(outputs):
            ask = lambda n: client.chat.completions.parse(
                model="local", messages=[{"role": "user", "content": str(n)}], response_format=Grade)
            return sum(ask(n).choices[0].message.parsed.points for n in range(outputs))
    """
    model.answer = lambda request: {"points": 3}
    flags = ["--allow", "s.py:llm", "--model", "openai:/chosen"]
    run_file(scorebox, source, [{"outputs": 2}, {"outputs": 3}], *flags, select="(limits={calls=2})", exit=3)
    assert [row.get("f/value", row.get("f/error_code")) for row in scorebox.rows()] == [6, "BUDGET_EXHAUSTED"]
    assert {request.body["model"] for request in model.requests} == {"chosen"}
    assert "points" in model.requests[0].body["response_format"]["json_schema"]["schema"]["properties"]


@pytest.fixture
def server():
    with MockServer(lambda request: Reply(body=b"pong")) as server:
        yield server


def test_requests_reaches_only_a_granted_origin(scorebox, server):
    source = f"import requests\ndef body(outputs): return requests.get({server.origin!r}).text" + AS_SCORER
    run_file(scorebox, source, [ROW], exit=3)
    assert scorebox.rows()[0]["f/error_code"] == "DENIED" and not server.requests
    run_file(scorebox, source, [ROW], "--allow", f"s.py:http={server.origin}")
    assert values_of(scorebox, "f") == ["pong"]


def test_python_confines_a_file_on_its_own_interpreter(scorebox, script):
    scorebox.write("s.py", NUMPY)
    scorebox.env["PATH"] = "/usr/bin:/bin"
    facts = script("""
        import scorebox
        result = scorebox.evaluate([{"outputs": "abc"}], ["s.py"])
        report(confined=result.confined, metrics=result.metrics, one=scorebox.load("s.py")[0](outputs="ab").value)
    """)
    assert facts == {"confined": ["f"], "metrics": {"f/mean": 3}, "one": 2}
