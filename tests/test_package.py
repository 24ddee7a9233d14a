"""The Python package without MLflow."""

import json
import signal
import subprocess
import sys

import pytest
from conftest import ROOT
from made_up import tagged, word_problems
from mock_model import Reply
from package_support import install


def test_the_wheel_runs_in_a_fresh_environment(scorebox, wheel):
    problems = word_problems(1000)
    data = scorebox.write("rows.jsonl", problems)
    home = scorebox.folder / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home], check=True)
    install(wheel, home / "bin" / "python")
    # An empty cache, so that the package has to start its compiler.
    env = {**scorebox.env, "SCOREBOX_CACHE_DIR": str(scorebox.folder / "cache"), "PYTHONPATH": ""}

    def run(program, *args):
        return json.loads(subprocess.check_output([home / "bin" / program, *args], cwd=scorebox.folder, env=env))

    code = f"import json, scorebox; print(json.dumps(scorebox.evaluate({data!r}, ['numeric_match']).metrics))"
    correct = sum(tagged(problems, "is_right"))
    assert run("python", "-c", code) == {"numeric_match/mean": pytest.approx(correct / 1000)}
    assert run("scorebox", "run", data, "-s", "numeric_match", "--json")["metrics"] == run("python", "-c", code)
    assert "abi3" in wheel.name
    assert {"py.typed", "_scorebox.pyi"} <= {path.name for path in home.glob("lib/*/site-packages/scorebox/*")}


def test_importing_is_light_and_offers_the_sdk(script):
    facts = script(
        """
        import runpy, sys, scorebox
        report(heavy=sorted({"mlflow", "pandas", "pyarrow", "pyspark", "numpy"} & set(sys.modules)))
        report(lacks=[name for name in runpy.run_path(sys.argv[1])["__all__"] if name not in scorebox.__all__])
        """,
        ROOT / "host/assets/sdk/python/scorebox/__init__.py",
    )
    assert facts == {"heavy": [], "lacks": []}


def test_every_kind_of_data_gives_the_same_results(script):
    facts = script("""
        import pathlib, pandas, polars, pyarrow, scorebox
        rows = [{"inputs": {"q": f"é{i}"}, "outputs": str(i % 3), "expected_response": "1"} for i in range(3000)]
        pathlib.Path("rows.jsonl").write_text("".join(json.dumps(row) + "\\n" for row in rows))
        kinds = [rows, iter(rows), pandas.DataFrame(rows), polars.DataFrame(rows), polars.DataFrame(rows).lazy(),
                 pyarrow.Table.from_pylist(rows), "rows.jsonl", pathlib.Path("rows.jsonl")]
        results = [scorebox.evaluate(data, ["exact_match"]) for data in kinds]
        report(metrics=[result.metrics for result in results], same=[r.rows() == results[0].rows() for r in results])
    """)
    assert facts == {"metrics": [{"exact_match/mean": pytest.approx(1 / 3)}] * 8, "same": [True] * 8}


def test_python_values_arrive_as_their_json(script):
    facts = script("""
        import dataclasses, datetime, enum, random, numpy, pandas, scorebox
        random.seed(3)
        def value(depth):
            leaves = [None, True, -7, 2**70, 1.0, random.random(), "", 'a"\\\\\\n\\x00é😀']
            nested = lambda: [value(depth - 1) for _ in range(random.randrange(4))]
            return random.choice([*leaves, nested(), {str(k): k for k in nested()}] if depth else leaves)
        def seen(inputs):
            return [row["inputs"] for row in scorebox.evaluate([{"inputs": i} for i in inputs], [lambda: 1]).rows()]
        inputs = [{"v": value(3)} for _ in range(500)]
        report(same=json.dumps(seen(inputs)) == json.dumps(inputs))
        Point, Colour = dataclasses.make_dataclass("Point", ["x"]), enum.Enum("Colour", {"RED": "red"})
        odd = [(1, 2), numpy.arange(2), numpy.int64(3), numpy.bool_(True), float("nan"), pandas.NA, Point(1),
               Colour.RED, datetime.date(2020, 1, 2), {1: {2}}]
        report(odd=seen([{"v": odd}])[0]["v"])
    """)
    assert facts["same"]
    assert facts["odd"] == [[1, 2], [0, 1], 3, True, None, None, {"x": 1}, "red", "2020-01-02", {"1": [2]}]


def test_errors_on_rows_are_in_the_result(script):
    facts = script("""
        import numpy, scorebox
        def app(n):
            if n == 4: raise SystemExit("gone")
            return n
        def agrees(outputs, expected_response):
            if outputs == 1: raise ValueError("<b>bad</b>")
            if outputs == 2: return float("nan")
            if outputs == 3: return {"no": "feedback"}
            return scorebox.Feedback(value=numpy.bool_(outputs == expected_response), rationale="why")
        result = scorebox.evaluate([{"inputs": {"n": n}, "expected_response": 0} for n in range(5)], [agrees], app)
        frame = result.result_df
        report(cells=json.loads(frame.to_json(orient="columns")), metrics=result.metrics, passed=result.passed)
        report(unsandboxed=result.unsandboxed, html=result._repr_html_(), table=result.tables["eval_results"] is frame)
    """)
    column = {key: list(cells.values()) for key, cells in facts["cells"].items()}
    assert column["agrees/error_code"] == [
        None,
        "SCORER_ERROR",
        "INVALID_SCORER_VALUE",
        "SCORER_ERROR",
        "PREDICT_ERROR",
    ]
    assert column["agrees/error_message"][1] == "ValueError: <b>bad</b>"
    assert (column["agrees/value"][0], column["agrees/rationale"][0]) == (True, "why")
    assert (column["inputs"][1], column["expectations"][1]) == ({"n": 1}, {"expected_response": 0})
    assert column["outputs"] == [0, 1, 2, 3, None]
    assert facts["metrics"] == {"agrees/mean": 1, "agrees/error_count": 3, "predict_error_count": 1}
    assert (facts["passed"], facts["table"], facts["unsandboxed"]) == (False, True, ["app", "agrees"])
    assert "<th>agrees/mean</th><td>1</td>" in facts["html"]


def test_refusals_are_typed(script):
    facts = script("""
        import scorebox
        row, loop = {"outputs": "a", "expected_response": "a"}, {}
        loop["inputs"] = loop
        def broken():
            yield row
            raise OSError("the cursor broke")
        def twin(outputs): return True
        def refusal(*args, **options):
            try: scorebox.evaluate(*args, **options)
            except scorebox.ScoreboxError as error: return f"{type(error).__name__}: {error}"
        report(empty=refusal([], ["exact_match"]), dict=refusal(row, ["exact_match"]), loop=refusal([loop], [twin]),
               broken=refusal(broken(), [twin]), name=refusal([row], ["exact_mach"]),
               twins=refusal([row], [twin, twin]),
               option=refusal([row], [twin], gate="twin >= 1"), number=refusal([row], [3]),
               argument=refusal([{"inputs": {"q": 1}}], [twin], lambda question: question))
    """)
    expected = {
        "empty": ("DataError", "empty"),
        "dict": ("DataError", "not dict"),
        "loop": ("DataError", "contains itself"),
        "broken": ("DataError", "index 1: OSError: the cursor broke"),
        "name": ("UsageError", "did you mean `exact_match`"),
        "twins": ("UsageError", "two scorers are named 'twin'"),
        "option": ("UsageError", "did you mean `gates`"),
        "number": ("UsageError", "3 is no scorer"),
        "argument": ("DataError", "inputs.question"),
    }
    for case, (kind, words) in expected.items():
        assert facts[case].startswith(kind) and words in facts[case], case


def test_gates_comparison_and_stored_runs(scorebox, script):
    facts = script("""
        import scorebox
        @scorebox.scorer(aggregations=["median", sum], pass_if=lambda length: length < 9)
        def length(answer): return len(answer)
        def run(right, **options):
            rows = [{"inputs": {"n": n}, "outputs": "yes" if n < right else "no", "expected": "yes"} for n in range(10)]
            return scorebox.evaluate(rows, ["exact_match", length], **options)
        base, better = run(5, name="base"), run(8, gates=["exact_match >= 0.8"])
        others = [run(8, quality_criteria="exact_match >= 0.8"), run(10), run(7, gates=["exact_match >= 0.8"])]
        report(passed=[result.passed for result in [base, better, *others]], metrics=base.metrics, id=better.run_id)
        report(change=scorebox.compare("base", better).feedback["exact_match"])
        report(loaded=scorebox.load_run("base").metrics)
    """)
    assert facts["passed"] == [False, True, False, True, False]
    assert facts["metrics"] == facts["loaded"] == {"exact_match/mean": 0.5, "length/median": 2.5, "length/sum": 25}
    assert facts["change"] == scorebox.json("compare", "base", facts["id"])["feedback"]["exact_match"]
    assert facts["change"]["improved"] == 3


def test_calls_that_wait_run_at_once(script):
    facts = script("""
        import asyncio, threading, scorebox
        threads, loops, waiting = threading.Barrier(8), set(), []
        async def app(n):
            loops.add(asyncio.get_running_loop())
            # The first prediction is made alone.
            waiting.append(n)
            while n and len(waiting) < 8:
                await asyncio.sleep(0.01)
            return n
        def meets(outputs): return threads.wait(timeout=120) >= 0
        result = scorebox.evaluate([{"inputs": {"n": n}} for n in range(8)], [meets], app, concurrency=8)
        report(metrics=result.metrics, loops=len(loops))
    """)
    assert facts == {"metrics": {"meets/mean": 1}, "loops": 1}


def test_a_stuck_scorer_times_out_alone(script):
    facts = script("""
        import threading, scorebox
        def sticks(outputs): return outputs > 0 or threading.Event().wait()
        result = scorebox.evaluate([{"outputs": n} for n in range(4)], [sticks], limits={"timeout": "2s"})
        report(codes=[row.get("sticks/error_code") for row in result.rows()])
    """)
    assert facts["codes"] == ["TIMEOUT", None, None, None]


def test_other_threads_run_and_ctrl_c_stops_a_run(scorebox, script, model):
    model.answer = lambda request: Reply(hang=True)
    with script.start("""
        import os, sys, threading, time, scorebox
        def echo():
            while not os.path.exists("asked"): time.sleep(0.02)
            print("running", flush=True)
        threading.Thread(target=echo).start()
        try: scorebox.evaluate([{"outputs": "a"}], ["safety"])
        except KeyboardInterrupt: print(scorebox.evaluate([{"outputs": "a"}], [lambda outputs: 1]).metrics)
    """) as process:
        model.wait_for(1)
        scorebox.write("asked", "")
        assert process.stdout.readline() == "running\n"
        process.send_signal(signal.SIGINT)
        assert "mean" in process.communicate(timeout=120)[0]
    assert sorted(run["status"] for run in scorebox.json("runs")) == ["finished", "interrupted"]


def test_latency_leaves_out_the_wait_for_a_turn(script):
    facts = script("""
        import time, scorebox
        def app(n):
            started = time.perf_counter()
            time.sleep(0.05)
            return time.perf_counter() - started
        began = time.perf_counter()
        result = scorebox.evaluate([{"inputs": {"n": n}} for n in range(12)], ["latency"], app, concurrency=1)
        report(rows=[(row["outputs"] * 1000, row["latency/value"]) for row in result.rows()])
        report(whole=(time.perf_counter() - began) * 1000)
    """)
    # The calls take turns, so only times that hold no waiting can fit into that of the whole run.
    assert sum(latency for _, latency in facts["rows"]) <= facts["whole"]
    assert all(latency >= own - 1 for own, latency in facts["rows"])


def test_an_error_that_counts_as_a_failure_is_a_failed_row(script):
    facts = script("""
        import scorebox
        rows = [{"outputs": outputs, "expected_response": "a"} for outputs in ["a", "a", "a", {"x": 1, "y": 2}]]
        def run(on_error, **options):
            result = scorebox.evaluate(rows, [{"use": "contains", "on_error": on_error}], **options)
            return result.passed, result.reason, result.metrics["contains/mean"], result.summary["error_rows"]
        report(failed=run("fail"), gated=run("fail", gates=["contains >= 0.75"]), error=run("error"))
    """)
    passed, reason, *figures = facts["failed"]
    assert (passed, reason.splitlines()[0], figures) == (False, "no_failed_rows: 1 of 4 rows failed a check", [0.75, 1])
    assert facts["gated"] == [True, "", 0.75, 1]
    assert (facts["error"][0], facts["error"][2]) == (False, 1) and "max_errors" in facts["error"][1]


def test_a_disk_that_fails_raises_an_os_error(scorebox, script):
    scorebox.write("rows.jsonl", [{"outputs": "a" * 100, "expected_response": "a"}] * 20_000)
    facts = script("""
        import resource, scorebox
        def fault(limit, work):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
            try: work()
            except scorebox.ScoreboxError as error:
                kinds = [OSError, scorebox.StorageError, scorebox.IncompleteError, scorebox.UsageError]
                return [kind.__name__ for kind in kinds if isinstance(error, kind)]
            finally: resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        scorebox.report(scorebox.evaluate("rows.jsonl", ["exact_match"], limit=1), output="page.html")
        report(page=fault(100, lambda: scorebox.report(output="page.html")))
        report(start=fault(100, lambda: scorebox.evaluate("rows.jsonl", ["exact_match"])))
        report(middle=fault(1_500_000, lambda: scorebox.evaluate("rows.jsonl", ["exact_match"])))
        report(rows=scorebox.resume().summary["feedback"]["exact_match"]["scored"])
    """)
    storage = ["OSError", "StorageError"]
    assert facts == {"page": storage, "start": storage, "middle": [*storage, "IncompleteError"], "rows": 20_000}


def test_python_exits_cleanly_while_a_stopped_function_runs_on(script):
    facts = script("""
        import os, signal, time, scorebox
        def app(n):
            os.kill(os.getpid(), signal.SIGINT)
            while True: time.sleep(0.001)
        try: scorebox.evaluate([{"inputs": {"n": 0}}], ["non_empty"], app)
        except KeyboardInterrupt: report(stopped=True)
    """)
    assert facts == {"stopped": True}
