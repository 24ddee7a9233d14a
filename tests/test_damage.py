"""Damage to a run folder is reported, and nothing that is left of the run is lost to it."""

import json
import random
import shutil

import pytest
from conftest import FIXTURES

ROWS = [{"inputs": {"n": n}, "outputs": f"answer {n % 3}", "expected_response": "answer 1"} for n in range(12)]
LOGS = ["rows.jsonl", "rows.log", "results.log"]


def finished_run(scorebox, *flags):
    run_id = scorebox.json("run", scorebox.write("data.jsonl", ROWS), "-s", "exact_match", *flags)["run_id"]
    return scorebox.folder / ".scorebox/runs" / run_id


def interrupt(folder):
    """Leaves `folder` as a full disk does, in the middle of its last result."""
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"status": "running"}))
    (folder / "results.log").write_bytes((folder / "results.log").read_bytes()[:-3])


def files_of(folder):
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path.stat().st_size)
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def flipped(content, byte, bit=0):
    return content[:byte] + bytes([content[byte] ^ (1 << bit)]) + content[byte + 1 :]


def flip(path, byte):
    path.write_bytes(flipped(path.read_bytes(), byte))


@pytest.mark.parametrize("is_interrupted", [False, True])
@pytest.mark.parametrize("log", ["rows.log", "results.log"])
def test_a_wrong_length_is_not_taken_for_a_torn_tail(scorebox, model, log, is_interrupted):
    folder = finished_run(scorebox, "-s", "safety(cache=false)")
    if is_interrupted:
        interrupt(folder)
    flip(folder / log, 3)
    before = files_of(folder)
    assert f"{log} is damaged" in scorebox("resume", exit=2).stderr
    assert (files_of(folder), len(model.requests)) == (before, len(ROWS))

    flip(folder / log, 3)
    assert scorebox.json("resume")["feedback"]["safety"]["scored"] == len(ROWS)
    assert len(model.requests) <= len(ROWS) + is_interrupted


@pytest.mark.parametrize("kind", ["finished", "interrupted", "first format"])
def test_resume_destroys_nothing_after_any_flipped_bit_or_cut(scorebox, kind):
    folder = scorebox.folder / "stored"
    if kind == "first format":
        shutil.copytree(FIXTURES / "run-format-1", folder)
    else:
        shutil.copytree(finished_run(scorebox), folder)
    expected = scorebox.rows(folder)
    if kind == "interrupted":
        interrupt(folder)
    whole, draw = files_of(folder), random.Random(kind)

    for name in list(whole) * 6:
        content = whole[name]
        # Half of the draws go to the first frame's header, which no checksum covers.
        place = draw.randrange(draw.choice([8, len(content)]))
        damaged = whole | {name: draw.choice([content[:place], flipped(content, place, draw.randrange(8))])}
        for path, stored in damaged.items():
            (folder / path).write_bytes(stored)
        done = scorebox("resume", folder, exit=None)
        after = files_of(folder)
        if done.returncode == 2:
            assert after == damaged, (name, place, done.stderr)
        elif name == "manifest.json":
            assert all(after[log].startswith(whole[log][:-60]) for log in LOGS), place
        else:
            assert scorebox.rows(folder) == expected, (name, place)


def test_a_damaged_manifest_is_not_written_back_without_its_scorers(scorebox):
    folder = finished_run(scorebox, "--gate", "exact_match >= 0.1")
    interrupt(folder)
    whole = (folder / "manifest.json").read_text()
    for old, new in [('"gates"', '"gatds"'), (">= 0.1", ">= 0.0"), ('"repeat": 1', '"repeat": 3')]:
        (folder / "manifest.json").write_text(whole.replace(old, new))
        before = files_of(folder)
        assert "manifest.json" in scorebox("resume", exit=2).stderr
        assert files_of(folder) == before
    assert scorebox.json("resume", "--trust")["feedback"]["exact_match"]["scored"] == 3 * len(ROWS)


def test_changed_rows_are_neither_scored_nor_shown(scorebox):
    folder = finished_run(scorebox)
    whole = (folder / "rows.jsonl").read_text()
    for text in [whole.replace("answer 0", "answer 1", 1), "".join(whole.splitlines(keepends=True)[:-1])]:
        (folder / "rows.jsonl").write_text(text)
        rescore = ["run", f"run:{folder}", "-s", "contains"]
        for command in [rescore, ["show", folder, "--format", "jsonl"], ["resume", folder]]:
            assert "rows.jsonl is damaged" in scorebox(*command, exit=2).stderr


def test_a_finished_run_that_lost_its_retries_does_not_show_the_errors_before_them(scorebox):
    scorebox("run", scorebox.write("data.jsonl", ROWS), "-s", "exact_match", "--fuel", 10, exit=3)
    (log,) = scorebox.folder.glob(".scorebox/runs/*/results.log")
    first_try = log.read_bytes()
    scorebox("resume", "--errors", "--fuel", 10_000_000)
    log.write_bytes(first_try)
    assert "damaged" in scorebox("show", exit=2).stderr


def test_a_damaged_shared_plugin_does_not_reach_later_runs(scorebox):
    finished_run(scorebox)
    (shared,) = (scorebox.folder / ".scorebox/plugins").iterdir()
    whole = shared.read_bytes()
    for damaged in [flipped(whole, 5000), whole[:100]]:
        shared.write_bytes(damaged)
        assert (finished_run(scorebox) / "plugins" / shared.name).read_bytes() == whole
        scorebox("verify")
