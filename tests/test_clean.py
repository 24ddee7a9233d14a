"""What runs and the cache take of the disk, and how that is given back."""

import os
import shutil
import time

import pytest

DAY = 24 * 3600
FEW = [{"id": number, "outputs": "yes", "expected_response": "yes" if number else "no"} for number in range(4)]
MANY = [{"id": number, "outputs": f"answer {number} " * 9, "expected_response": "no"} for number in range(2000)]


@pytest.fixture(autouse=True)
def cache(scorebox, tmp_path):
    """One that shares nothing with other tests, as these evict from it."""
    folder = tmp_path / "own-cache"
    scorebox.env["SCOREBOX_CACHE_DIR"] = str(folder)
    return folder


def run(scorebox, rows=FEW, *flags):
    return scorebox.json("run", scorebox.write("cases.jsonl", rows), "-s", "non_empty", *flags)["run_id"]


def listed(scorebox):
    return [run["run_id"] for run in scorebox.json("runs")]


def rows_file(scorebox, run_id):
    return scorebox.folder / ".scorebox" / "runs" / run_id / "rows.jsonl"


def cached_file(cache, name, size, days_ago):
    path = cache / "plugins-v1" / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(bytes(size))
    os.utime(path, (time.time() - days_ago * DAY,) * 2)
    return path


def test_nothing_goes_without_a_flag_or_in_a_dry_run(scorebox):
    ids = [run(scorebox) for _ in range(2)]
    assert "Nothing was removed" in scorebox("clean").stdout
    planned = scorebox.json("clean", "--keep", 0, "--cache", "--dry-run")
    assert sorted(planned["removed_runs"]) == sorted(ids)
    assert planned["freed_cache_bytes"] == scorebox.json("clean")["cache_bytes"] > 0
    assert listed(scorebox) == ids[::-1]


def test_the_newest_runs_are_kept(scorebox):
    ids = [run(scorebox) for _ in range(3)]
    assert scorebox.json("clean", "--keep", 1, "--older-than", "1d")["removed_runs"] == []
    assert scorebox.json("clean", "--keep", 1)["removed_runs"] == [ids[1], ids[0]]
    assert listed(scorebox) == [ids[2]]


def test_a_kept_run_still_shows_its_comparison(scorebox):
    base = run(scorebox, MANY)
    run(scorebox, MANY, "--baseline", base, "--gate", "no_regression(non_empty)")
    before = scorebox.json("show")
    scorebox("clean", "--keep", 1)
    assert scorebox.json("show") == before


def test_a_matrix_stays_whole(scorebox, model):
    scorebox.write("asked.jsonl", [{"inputs": {"question": "Why?"}}])
    suite = 'data = "asked.jsonl"\nscorers = ["non_empty"]\npredict = "chat"\n'
    scorebox.write("suite.toml", suite + '[matrix]\nmodel = ["openai:/small", "openai:/large"]\n')
    single = run(scorebox)
    scorebox("run", "suite.toml")
    assert scorebox.json("clean", "--keep", 1)["removed_runs"] == [single]
    assert len(listed(scorebox)) == 2


def test_only_what_was_not_used_for_long_leaves_the_cache(scorebox, cache):
    run_id = run(scorebox)
    stale, fresh = cached_file(cache, "stale", 100, days_ago=40), cached_file(cache, "fresh", 100, days_ago=2)
    assert scorebox.json("clean", "--older-than", "30d")["freed_cache_bytes"] == 100
    assert (stale.exists(), fresh.exists(), listed(scorebox)) == (False, True, [run_id])

    assert scorebox.json("clean", "--cache")["cache_bytes"] == 0
    assert listed(scorebox) == [run_id]
    scorebox("verify")


def test_a_run_evicts_the_least_recently_used_beyond_the_size(scorebox, cache):
    run(scorebox)
    used = scorebox.json("clean")["cache_bytes"]
    files = [cached_file(cache, f"plugin-{days}", 1000, days) for days in (1, 3, 2)]
    scorebox.env["SCOREBOX_CACHE_SIZE"] = str(used + 1500)
    run(scorebox)
    assert [file.exists() for file in files] == [True, False, False]
    assert scorebox.json("clean")["cache_bytes"] == used + 1000


def test_a_size_that_is_none_is_refused(scorebox):
    scorebox.env["SCOREBOX_CACHE_SIZE"] = "plenty"
    assert "SCOREBOX_CACHE_SIZE" in scorebox("clean", exit=2).stderr


def test_replies_go_only_when_they_are_named(scorebox, model):
    def calls():
        rows = [{"inputs": {"question": "Why?"}, "outputs": "So."}]
        return scorebox.json("run", scorebox.write("one.jsonl", rows), "-s", "safety")["usage"]["safety"][
            "cached_calls"
        ]

    assert calls() == 0
    scorebox("clean", "--cache", "--keep", 0)
    assert calls() == 1
    scorebox("clean", "--replies")
    assert calls() == 0


def test_runs_of_one_dataset_share_its_rows_and_each_stays_whole(scorebox, tmp_path):
    first, second = run(scorebox, MANY), run(scorebox, MANY)
    other = run(scorebox, MANY[1:])
    third = scorebox.json("run", f"run:{second}", "-s", "exact_match")["run_id"]
    inodes = [rows_file(scorebox, run_id).stat().st_ino for run_id in (first, second, third, other)]
    assert inodes[0] == inodes[1] == inodes[2] != inodes[3]

    rows = scorebox.rows(second)
    copy = shutil.copytree(rows_file(scorebox, second).parent, tmp_path / "copy")
    shutil.rmtree(rows_file(scorebox, first).parent)
    assert scorebox.rows(second) == rows
    scorebox("resume", second)
    scorebox("clean", "--keep", 0)
    assert scorebox.rows(copy) == rows
    assert not [path for path in (scorebox.folder / ".scorebox").rglob("*") if path.stat().st_size > 10_000]


def test_damaged_rows_are_not_handed_on(scorebox):
    damaged = rows_file(scorebox, run(scorebox, MANY))
    damaged.write_bytes(damaged.read_bytes().replace(b"answer 7 ", b"answer 8 "))
    assert scorebox.rows(run(scorebox, MANY))[7]["outputs"] == MANY[7]["outputs"]
