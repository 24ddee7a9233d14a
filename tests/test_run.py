"""`run` as a user meets it: flags, suite files, exit codes and refusals."""

import json
import shutil
import subprocess

import jsonschema
import pytest
import tomllib
import xxhash
from conftest import BINARY, ROOT


def answers(right, wrong, **tags):
    outputs = ["Paris"] * right + ["Lyon"] * wrong
    return [
        {"inputs": {"n": n}, "outputs": output, "expectations": {"expected_response": "paris"}, "tags": tags}
        for n, output in enumerate(outputs)
    ]


@pytest.fixture
def data(scorebox):
    return scorebox.write("data.jsonl", answers(3, 1, topic="cities"))


def test_the_quickstart_passes_its_gate_with_some_failing_rows(scorebox):
    summary = scorebox.json("run", ROOT / "examples/quickstart/suite.toml")
    assert summary["metrics"] == pytest.approx(
        {"contains/mean": 10 / 12, "response_length/mean": 11 / 12, "pii_detection/mean": 11 / 12}
    )
    assert [gate["passed"] for gate in summary["gates"]] == [True]
    assert [row["row"] for row in scorebox.rows("latest", "--failed")] == [2, 6, 7, 9]


def test_init_writes_a_suite_that_runs_and_fits_its_schema(scorebox):
    scorebox("init", "evals")
    assert scorebox.json("run", "evals/suite.toml")["rows"] == 12
    schema = json.loads((scorebox.folder / "evals/suite.schema.json").read_text())
    suite = tomllib.loads((scorebox.folder / "evals/suite.toml").read_text())
    jsonschema.validate(suite, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(suite | {"gate": []}, schema)
    assert "already exists" in scorebox("init", "evals", exit=2).stderr


def test_json_output_has_the_documented_shape(scorebox, data):
    summary = scorebox.json("run", data, "-s", "exact_match", "--slice", "topic", "--gate", "exact_match/mean >= 0.5")
    assert (summary["status"], summary["rows"], summary["mlflow_run_id"]) == ("finished", 4, None)
    assert summary["metrics"] == {"exact_match/mean": 0.75}
    assert summary["feedback"]["exact_match"].items() >= {"scored": 4, "skipped": 0, "errors": 0}.items()
    assert summary["slices"]["topic"]["cities"]["rows"] == 4
    assert summary["gates"][0].items() >= {"gate": "exact_match/mean >= 0.5", "passed": True, "reason": None}.items()
    assert scorebox.json("show") == summary


def test_flags_add_to_a_suites_lists_and_override_the_rest(scorebox):
    scorebox.write("evals/data.jsonl", answers(3, 1))
    suite = (
        '\ufeffdata = "data.jsonl"\r\nlimit = 2\r\ngates = ["exact_match/mean >= 0.9"]\r\nscorers = ["exact_match"]\r\n'
    )
    scorebox.write("evals/suite.toml", suite)
    assert scorebox.json("run", "evals/suite.toml")["metrics"] == {"exact_match/mean": 1}
    summary = scorebox.json(
        "run", "evals/suite.toml", "-s", "non_empty", "--limit", 4, "--gate", "non_empty > 0", exit=1
    )
    assert summary["metrics"] == {"exact_match/mean": 0.75, "non_empty/mean": 1}
    assert [gate["passed"] for gate in summary["gates"]] == [False, True]


def test_host_keys_rename_aggregate_and_set_a_pass_mark(scorebox, data):
    overlap = 'token_overlap(name="overlap", aggregations=["min", "max"], pass_if=">= 0.7")'
    summary = scorebox.json(
        "run", data, "-s", overlap, "-s", "token_overlap", "-s", "contains", "--only", "overlap,token_overlap"
    )
    assert summary["metrics"] == {"overlap/min": 0, "overlap/max": 1, "token_overlap/mean": 0.75}
    assert [row["row"] for row in scorebox.rows("latest", "--failed")] == [3]


def test_feedback_that_two_scorers_declare_goes_behind_the_renamed_one(scorebox, data):
    metrics = scorebox.json("run", data, "-s", "rouge", "-s", 'rouge(name="ascii", tokenizer="ascii")')["metrics"]
    assert metrics["rouge1/mean"] == metrics["ascii/rouge1/mean"] == 0.75


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-s", "exact_mach"], "did you mean `exact_match`?"),
        (["-s", "response_length(max_lenght=3)"], "did you mean `max_length`?"),
        (["-s", 'exact_match(aggregations=["avg"])'], "`aggregations`: unknown variant `avg`"),
        (["-s", "exact_match(limts={fuel=1})"], "did you mean `limits`?"),
        (["-s", "exact_match", "-s", "exact_match"], "rename one"),
        (["-s", "exact_match", "--only", "exact_mach"], "did you mean `exact_match`?"),
        (["-s", "exact_match", "--allow", "nobody:llm"], "--allow names `nobody`"),
        (["-s", "exact_match", "--gate", "exact_mach/mean > 0"], "exact_match"),
        (["-s", "exact_match", "--repeat", "0"], "from 1 to 1000"),
        (["-s", "exact_match", "--baseline", "nothing"], "no run `nothing`"),
        (["-s", "missing.wasm"], "missing.wasm"),
        (["-s", "chat"], "--predict"),
        ([], "add a scorer"),
    ],
)
def test_bad_usage_is_refused_before_a_run_starts(scorebox, data, arguments, message):
    refused = scorebox("run", data, *arguments, "--json", exit=2)
    assert message in refused.stderr
    assert refused.stdout == ""
    assert scorebox.json("runs") == []


@pytest.mark.parametrize(
    ("suite", "messages"),
    [
        ('data = "data.jsonl"\n\nscorer = ["contains"]', ["suite.toml, line 3", "did you mean `scorers`?"]),
        ('data = "data.jsonl"\n[[scorers]]\nuse = "contains"\npass_if = 3', ["suite.toml, line 2", "`pass_if`"]),
        ('data = "data.jsonl"\n[[scorers]]\nname = "x"', ["suite.toml, line 2", "`use` is missing"]),
        ('data = "data.jsonl"\nslices = topic', ["suite.toml, line 2"]),
        ('scorers = ["contains"]', ["there is no data"]),
    ],
)
def test_a_mistake_in_a_suite_is_located(scorebox, data, suite, messages):
    stderr = scorebox("run", scorebox.write("suite.toml", suite), exit=2).stderr
    assert all(message in stderr for message in messages), stderr


def test_a_late_malformed_line_fails_the_run_without_metrics(scorebox, data):
    scorebox("run", data, "-s", "exact_match")
    lines = [json.dumps(row) for row in answers(5000, 0)]
    lines[3000] = lines[4000] = '{"outputs": '
    scorebox.write("torn.jsonl", "\n".join(lines))
    assert "line 3001" in scorebox("run", "torn.jsonl", "-s", "exact_match", "--jobs", 8, exit=2).stderr
    failed = scorebox.json("runs")[0]
    assert (failed["status"], failed["metrics"]) == ("failed", {})
    assert scorebox.json("show")["run_id"] == failed["run_id"]
    assert "start a new one" in scorebox("resume", failed["run_id"], exit=2).stderr


def test_a_run_is_found_by_id_prefix_name_and_folder(scorebox, data):
    first = scorebox.json("run", data, "-s", "exact_match", "--name", "first", "--tag", "team=search")["run_id"]
    second = scorebox.json("run", "-", "-s", "non_empty", input=(scorebox.folder / data).read_text())["run_id"]
    shutil.copytree(scorebox.folder / ".scorebox/runs" / first, scorebox.folder / "copy")
    assert {scorebox.json("show", name)["run_id"] for name in [first, first[:8], "first", "copy"]} == {first}
    assert [(run["run_id"], run["tags"]) for run in scorebox.json("runs")] == [
        (second, {}),
        (first, {"team": "search"}),
    ]
    assert "exact_match/mean" in scorebox("runs").stdout
    assert "did you mean `first`?" in scorebox("show", "frist", exit=2).stderr


def test_a_closed_pipe_keeps_the_exit_code(scorebox, data):
    process = scorebox.start("run", data, "-s", "exact_match", "--gate", "exact_match > 0.9")
    process.stdout.close()
    process.stderr.close()
    assert process.wait() == 1


def test_runs_at_once_in_one_folder_do_not_disturb_each_other(scorebox):
    data = scorebox.write("data.jsonl", answers(3000, 1000))
    processes = [scorebox.start("run", data, "-s", "exact_match", "--json") for _ in range(4)]
    assert [json.loads(process.communicate()[0])["metrics"] for process in processes] == [
        {"exact_match/mean": 0.75}
    ] * 4
    assert len(scorebox.json("runs")) == 4


def test_the_manifest_records_the_commit_and_a_checkable_digest(scorebox, data):
    git = ["git", "-C", scorebox.folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    folder = scorebox.folder / ".scorebox/runs" / scorebox.json("run", data, "-s", "contains")["run_id"]
    manifest = json.loads((folder / "manifest.json").read_text())
    assert manifest["git_commit"] == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert manifest["dataset"]["digest"] == xxhash.xxh3_128_hexdigest((folder / "rows.jsonl").read_bytes())
    assert subprocess.check_output([*git, "status", "--porcelain"], text=True) == "?? data.jsonl\n"


def test_scorers_lists_the_builtins_and_describes_one(scorebox):
    listing = scorebox("scorers").stdout
    assert all(name in listing for name in ["exact_match", "correctness", "chat", "command"])
    described = scorebox("scorers", "correctness").stdout
    assert "asks for     llm" in described and "expectations.expected_response" in described


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "powershell"])
def test_completions_know_the_flags(shell):
    assert "max-errors" in subprocess.check_output([BINARY, "completions", shell], text=True)
