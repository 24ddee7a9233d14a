"""Results depend on the data alone: not on the number of workers, a kill, a full disk or a Ctrl-C."""

import json
import resource
import shutil
import signal
import subprocess
import time

import pytest
from conftest import BINARY, FIXTURES

STATEFUL = """
import random, time
from mlflow.genai import scorer

seen = []

@scorer
def position(outputs):
    seen.append(outputs)
    return len(seen)

@scorer
def dice(outputs):
    return random.random()
"""

RUNAWAY = """
from mlflow.genai import scorer

@scorer
def spins(inputs):
    while inputs["n"] >= 5 and inputs["n"] != 15:
        pass
    return True
"""


def rows(count):
    return [{"inputs": {"n": n}, "outputs": f"answer {n % 7}", "expected_response": "answer 3"} for n in range(count)]


def run_folder(scorebox, known=()):
    """Waits for a new run to have stored some results."""
    deadline = time.monotonic() + 300
    while time.monotonic() < deadline:
        for log in scorebox.folder.glob(".scorebox/runs/*/results.log"):
            if log.parent.name not in known and log.stat().st_size > 20_000:
                return log.parent
        time.sleep(0.002)
    raise AssertionError("no run started")


@pytest.fixture
def stateful(scorebox):
    return [
        scorebox.write("data.jsonl", rows(20_000)),
        "-s",
        scorebox.write("stateful.py", STATEFUL),
        "-s",
        "exact_match",
    ]


@pytest.mark.parametrize(("isolation", "most_seen"), [("", 20_000), ('(isolation="chunk")', 1024)])
def test_results_are_the_same_with_any_workers_and_after_kills(scorebox, stateful, isolation, most_seen):
    stateful[2] += isolation
    one = scorebox.json("run", *stateful, "--jobs", 1)
    expected = scorebox.rows()
    assert max(row["position/value"] for row in expected) == most_seen
    assert len({row["dice/value"] for row in expected}) == len(expected)
    eight = scorebox.json("run", *stateful, "--jobs", 8)
    assert (scorebox.rows(), eight["metrics"], eight["feedback"]) == (expected, one["metrics"], one["feedback"])

    process = scorebox.start("run", *stateful, "--jobs", 3)
    folder = run_folder(scorebox, known=[one["run_id"], eight["run_id"]])
    process.kill()
    process.wait()
    assert scorebox.json("runs")[0]["status"] == "interrupted"
    process = scorebox.start("resume")
    time.sleep(0.05)
    process.kill()
    process.wait()
    resumed = scorebox.json("resume", folder.name)
    assert (scorebox.rows(), resumed["metrics"], resumed["status"]) == (expected, one["metrics"], "finished")


def test_the_seed_decides_a_scorers_randomness(scorebox, stateful):
    means = [
        scorebox.json("run", *stateful, "--limit", 4, "--seed", seed)["metrics"]["dice/mean"] for seed in [1, 1, 2]
    ]
    assert means[0] == means[1] != means[2]


def test_ctrl_c_stops_cleanly_and_says_how_to_resume(scorebox, stateful):
    process = scorebox.start("run", *stateful, "--jobs", 1, "--gate", "exact_match >= 0", "--json")
    folder = run_folder(scorebox)
    process.send_signal(signal.SIGINT)
    stdout, stderr = process.communicate()
    summary = json.loads(stdout)
    assert (process.returncode, summary["status"], summary["gates"][0]["passed"]) == (3, "interrupted", False)
    assert f"scorebox resume {folder.name}" in stderr
    assert scorebox.json("resume")["feedback"]["exact_match"]["scored"] == 20_000


def run_with_full_disk(scorebox, *arguments):
    """No file can grow past 1.5 MB, as if the disk were full."""

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))

    scorebox("run", *arguments, "--limit", 1)
    command = [BINARY, "run", *arguments]
    return subprocess.run(
        command, cwd=scorebox.folder, env=scorebox.env, preexec_fn=limit_files, capture_output=True, text=True
    )


def test_a_full_disk_loses_nothing(scorebox):
    arguments = [scorebox.write("data.jsonl", rows(30_000)), "-s", "exact_match"]
    stopped = run_with_full_disk(scorebox, *arguments)
    assert stopped.returncode == 3 and "rows.jsonl" in stopped.stderr and "scorebox resume" in stopped.stderr
    resumed, after = scorebox.json("resume"), scorebox.rows()
    assert (resumed["metrics"], after) == (scorebox.json("run", *arguments)["metrics"], scorebox.rows())


def test_resume_refuses_a_dataset_that_has_changed(scorebox):
    data = rows(30_000)
    run_with_full_disk(scorebox, scorebox.write("data.jsonl", data), "-s", "exact_match")
    data[100]["outputs"] = "edited"
    scorebox.write("data.jsonl", data)
    assert "data.jsonl has changed" in scorebox("resume", exit=2).stderr


def test_a_scorer_is_abandoned_after_twenty_limit_errors_in_row_order(scorebox):
    arguments = [
        scorebox.write("data.jsonl", rows(200)),
        "-s",
        scorebox.write("runaway.py", RUNAWAY),
        "-s",
        "non_empty",
    ]
    expected = [None] * 5 + ["FUEL_EXHAUSTED"] * 10 + [None] + ["FUEL_EXHAUSTED"] * 20 + ["ABANDONED"] * 164
    for jobs in [1, 8]:
        summary = scorebox.json("run", *arguments, "--fuel", 3_000_000, "--jobs", jobs, exit=3)
        assert [row.get("spins/error_code") for row in scorebox.rows()] == expected
        assert summary["feedback"]["non_empty"]["scored"] == 200


def test_resume_errors_retries_with_a_higher_limit(scorebox):
    scorebox("run", scorebox.write("data.jsonl", rows(60)), "-s", "token_overlap", "--fuel", 10, exit=3)
    assert scorebox.json("resume", exit=3)["metrics"] == {"token_overlap/error_count": 60}
    summary = scorebox.json("resume", "--errors", "--fuel", 1_000_000)
    assert summary["feedback"]["token_overlap"].items() >= {"scored": 60, "errors": 0}.items()


def test_a_run_folder_from_elsewhere_starts_no_command(scorebox):
    marker = scorebox.folder / "started"
    script = f"touch {marker}; exit 1"
    data = scorebox.write("data.jsonl", rows(1))
    run_id = scorebox.json("run", data, "-s", f'command(run=["sh", "-c", "{script}"])', exit=3)["run_id"]
    marker.unlink()
    scorebox.env["SCOREBOX_CACHE_DIR"] = str(scorebox.folder / "another-users-cache")
    assert "--trust" in scorebox("resume", run_id, "--errors", exit=2).stderr
    assert "no pure scorer" in scorebox("verify", run_id, exit=2).stderr
    assert not marker.exists()
    scorebox("resume", run_id, "--errors", "--trust", exit=3)
    assert marker.exists()


def test_verify_repeats_a_run_from_its_folder_alone(scorebox, stateful):
    run_id = scorebox.json("run", *stateful, "--limit", 300, "--repeat", 2)["run_id"]
    copy = shutil.copytree(scorebox.folder / ".scorebox/runs" / run_id, scorebox.folder / "sent")
    shutil.rmtree(scorebox.folder / ".scorebox")
    (scorebox.folder / "stateful.py").unlink()
    assert scorebox.json("verify", "sent").items() >= {"calls": 1800, "different": 0}.items()

    stored = (copy / "rows.jsonl").read_text()
    (copy / "rows.jsonl").write_text(stored.replace('"outputs":"answer 3"', '"outputs":"answer 4"', 1))
    found = scorebox.json("verify", "sent", exit=1)
    assert found["differences"][0].items() >= {"row": 3, "scorer": "exact_match"}.items()

    next((copy / "plugins").iterdir()).write_bytes(b"swapped")
    assert "digest" in scorebox("verify", "sent", exit=2).stderr


def test_a_run_in_the_first_released_format_opens_whole(scorebox):
    stored = shutil.copytree(FIXTURES / "run-format-1", scorebox.folder / "stored")
    expected = [json.loads(line) for line in (FIXTURES / "run-format-1.rows.jsonl").read_text().splitlines()]
    rows_now = scorebox.rows(stored)
    assert len(rows_now) == 8 and all(now.items() >= then.items() for now, then in zip(rows_now, expected, strict=True))
    recorded = json.loads((stored / "manifest.json").read_text())["metrics"]
    assert scorebox.json("show", stored)["metrics"].items() >= recorded.items()
    assert scorebox.json("verify", stored).items() >= {"calls": 16, "different": 0}.items()
