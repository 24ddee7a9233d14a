"""The command line and Python take the same options, and come to the same verdict."""

import json
import re
from typing import NamedTuple

import pytest

ROWS = [
    {"inputs": {"n": n}, "outputs": "a", "expected_response": "a", "tags": {"odd": n % 2}, "x": n} for n in range(4)
]
SUITE = 'data = "rows.jsonl"\ngates = ["exact_match >= 0"]\n'
SCORERS = 'scorers = ["exact_match", "non_empty"]\n'
# Neither option that is tried on it lets a request go out.
REMOTE = 'scorers = ["exact_match", "https://127.0.0.1:1/team.wasm"]\n'
JUDGE = 'scorers = ["exact_match", "safety"]\n'
#: What the command line does with a result, and Python's caller does with the object.
OUTPUT_FLAGS = {"--help", "--json", "--junit"}


class Option(NamedTuple):
    """One setting in both spellings. It shows in the run's manifest, or else as a `refusal`."""

    key: str
    value: object
    flags: list[str]
    suite: str = SCORERS
    refusal: str | None = None


OPTIONS = [
    Option("data", "other.jsonl", ["--data", "other.jsonl"]),
    Option("name", "mine", ["--name", "mine"]),
    Option("model", "nobody:/m", ["--model", "nobody:/m"], JUDGE, "nobody"),
    Option("predict", "nothing", ["--predict", "nothing"], refusal="`nothing` is neither"),
    Option("user", "simulated_user", ["--user", "simulated_user"], refusal="needs an app"),
    Option("max_turns", 2, ["--max-turns", "2"], refusal="simulated"),
    Option("scorers", ["contains"], ["--scorer", "contains"]),
    Option("map", {"tags.x": "x"}, ["--map", "tags.x=x"]),
    Option("answer", "text", ["--answer", "text"]),
    Option("slices", ["odd"], ["--slice", "odd"]),
    Option("attempts_by", "odd", ["--attempts-by", "odd"]),
    Option("k", 1, ["--k", "1"]),
    Option("matrix", {"model": ["a", "b"]}, ["--matrix", "model=a,b"], refusal="there is none"),
    Option("gates", ["non_empty >= 1"], ["--gate", "non_empty >= 1"]),
    Option("max_errors", "5%", ["--max-errors", "5%"]),
    Option("baseline", "base", ["--baseline", "base"]),
    Option("tags", {"k": "v"}, ["--tag", "k=v"]),
    Option("limit", 2, ["--limit", "2"]),
    Option("sample", 2, ["--sample", "2"]),
    Option("seed", 2**63 + 1, ["--seed", str(2**63 + 1)]),
    Option("repeat", 2, ["--repeat", "2"]),
    Option("jobs", 0, ["--jobs", "0"], refusal="`jobs` must be"),
    Option("concurrency", 3, ["--concurrency", "3"]),
    Option("limits", {"fuel": 10**9}, ["--fuel", "1_000_000_000"]),
    Option("limits", {"memory": "128MiB"}, ["--memory", "128MiB"]),
    Option("limits", {"timeout": "9s"}, ["--timeout", "9s"]),
    Option("limits", {"output": "1MiB"}, ["--max-output", "1MiB"]),
    Option("limits", {"calls": 3}, ["--calls-per-row", "3"]),
    Option("cache", False, ["--no-cache"]),
    Option("cache", True, ["--cache"], SCORERS + "cache = false"),
    Option("max_calls", 7, ["--max-calls", "7"]),
    Option("max_tokens", 7, ["--max-tokens", "7"]),
    Option("rate_limit", 0.5, ["--rate-limit", "0.5"]),
    Option("prices", {"openai:/m": {"input": 0.4, "output": 2}}, ["--price", "openai:/m=0.4,2"]),
    Option("skip_unavailable", True, ["--skip-unavailable"], JUDGE),
    Option("skip_unavailable", False, ["--no-skip-unavailable"], JUDGE + "skip_unavailable = true", "OPENAI_API_KEY"),
    Option("mlflow", False, ["--no-mlflow"]),
    Option("mlflow", True, ["--mlflow"], SCORERS + "mlflow = false"),
    Option("experiment", "trial", ["--experiment", "trial"]),
    Option("mlflow_rows", "failed", ["--mlflow-rows", "failed"]),
    Option("allow", ["nobody:llm"], ["--allow", "nobody:llm"], refusal="neither a scorer nor a plugin"),
    Option("only", ["exact_match"], ["--only", "exact_match"]),
    Option("shard", "1/2", ["--shard", "1/2"]),
    Option("locked", True, ["--locked"], REMOTE, "does not pin"),
    Option("offline", True, ["--offline"], REMOTE, "forbids a download"),
]


def flags_of(scorebox, command):
    usage = scorebox(command, "--help").stdout
    return set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", usage, re.MULTILINE)) - OUTPUT_FLAGS


def settings_of(scorebox, run_id):
    manifest = json.loads((scorebox.folder / ".scorebox/runs" / run_id / "manifest.json").read_text())
    own = ("id", "started_ms", "finished_ms", "results_bytes", "metrics", "intervals")
    return {key: value for key, value in manifest.items() if key not in own and "checksum" not in key}


def test_no_front_end_has_an_option_that_is_not_tried_here(scorebox, script):
    keywords = script("import scorebox; report(options=scorebox._scorebox.OPTIONS)")["options"]
    assert set(keywords) == {option.key for option in OPTIONS}
    assert flags_of(scorebox, "run") == {option.flags[0] for option in OPTIONS}
    scorebox("init")
    schema = json.loads((scorebox.folder / "suite.schema.json").read_text())
    limits = {key for option in OPTIONS if option.key == "limits" for key in option.value}
    assert set(schema["definitions"]["LimitSettings"]["properties"]) == limits


def test_every_option_does_the_same_from_both_front_ends(scorebox, script):
    scorebox.write("rows.jsonl", ROWS)
    scorebox.write("other.jsonl", ROWS[:3])
    suites = {text: scorebox.write(f"{n}.toml", SUITE + text) for n, text in enumerate({o.suite for o in OPTIONS})}
    scorebox("run", suites[SCORERS], "--name", "base")
    outcomes = script(
        """
        import sys, scorebox
        def outcome(suite, key, value):
            keywords = {"data": value, "suite": suite} if key == "data" else {"data": suite, key: value}
            if key == "predict": keywords["predict_fn"] = keywords.pop(key)
            try: return scorebox.evaluate(**keywords).run_id
            except scorebox.UsageError as error: return str(error)
        report(outcomes=[outcome(*case) for case in json.loads(sys.argv[1])])
        """,
        json.dumps([(suites[option.suite], option.key, option.value) for option in OPTIONS]),
    )["outcomes"]
    for option, outcome in zip(OPTIONS, outcomes, strict=True):
        arguments = ["run", suites[option.suite]]
        if option.refusal:
            assert option.refusal in outcome, option
            assert option.refusal in scorebox(*arguments, *option.flags, exit=2).stderr, option
            continue
        settings = settings_of(scorebox, scorebox.json(*arguments, *option.flags, exit=None)["run_id"])
        assert settings == settings_of(scorebox, outcome), option
        without = scorebox(*arguments, "--json", exit=None)
        assert without.returncode == 2 or settings_of(scorebox, json.loads(without.stdout)["run_id"]) != settings, (
            option
        )


@pytest.mark.parametrize("command", ["resume", "report", "sync", "calibrate"])
def test_a_function_takes_the_flags_of_its_command(scorebox, script, command):
    code = f"import inspect, scorebox; report(names=list(inspect.signature(scorebox.{command}).parameters))"
    keywords = set(script(code)["names"]) - {"run", "more", "scorers", "predict_fn", "user"}
    renamed = {option.flags[0]: option.key for option in OPTIONS if option.key in ("limits", "mlflow", "tags")}
    assert keywords == {renamed.get(flag, flag[2:].replace("-", "_")) for flag in flags_of(scorebox, command)}


def test_a_suite_takes_functions_and_rows_besides_its_own(scorebox, script):
    scorebox.write("evals/rows.jsonl", ROWS)
    scorebox.write("evals/suite.toml", SUITE + SCORERS)
    facts = script("""
        import pathlib, scorebox
        def short(outputs): return len(outputs) < 2
        results = [scorebox.evaluate(pathlib.Path("evals/suite.toml"), [short], only=["exact_match", "short"]),
                   scorebox.evaluate([{"outputs": "a", "expected_response": "b"}], suite="evals/suite.toml")]
        report(metrics=[result.metrics for result in results], passed=[result.passed for result in results])
    """)
    assert facts["metrics"] == [{"exact_match/mean": 1, "short/mean": 1}, {"exact_match/mean": 0, "non_empty/mean": 1}]
    assert facts["passed"] == [True, True]


def test_the_verdict_is_the_engines(scorebox, script):
    scorebox.write("rows.jsonl", [*ROWS, {"outputs": "b", "expected_response": "a"}])
    facts = script("""
        import scorebox
        results = {"failed": scorebox.evaluate("rows.jsonl", ["exact_match"]),
                   "gated": scorebox.evaluate("rows.jsonl", ["exact_match"], gates="exact_match >= 0.8"),
                   "skipped": scorebox.evaluate("rows.jsonl", ["safety"], skip_unavailable=True),
                   "unscored": scorebox.evaluate("rows.jsonl", [lambda outputs: None])}
        for case, result in results.items():
            loaded = scorebox.load_run(result)
            assert (loaded.passed, loaded.reason) == (result.passed, result.reason)
            report(**{case: [result.passed, result.reason, result.run_id]})
    """)
    verdicts = {
        case: (passed, reason.partition("\n")[0], scorebox.json("show", run)["verdict"])
        for case, (passed, reason, run) in facts.items()
    }
    assert verdicts == {
        "failed": (False, "no_failed_rows: 1 of 5 rows failed a check", "gate_failed"),
        "gated": (True, "", "passed"),
        "skipped": (True, "", "passed"),
        "unscored": (False, "no_failed_rows: no row was scored", "incomplete"),
    }
    scorebox("run", "rows.jsonl", "-s", "safety", "--skip-unavailable")
    scorebox("run", "rows.jsonl", "-s", "exact_match")
    scorebox("run", "rows.jsonl", "-s", "exact_match", "--gate", "no_failed_rows", exit=1)
    scorebox("run", "rows.jsonl", "-s", "exact_match", "--gate", "no_failed_rows", "--limit", 4)
