"""Misbehaving plugins and bad plugin files, through the real binary. `host/sandbox/tests` has each guard in detail."""

import resource
import subprocess
import time

import pytest
from conftest import BINARY, ROOT, Scorebox


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """A plugin whose scorer `obey` does what each row's output says."""
    scorebox = Scorebox(tmp_path_factory.mktemp("hostile"))
    scorebox("build", ROOT / "tests" / "guests" / "hostile", "-o", "hostile.wasm")
    return scorebox.folder / "hostile.wasm"


def obey(scorebox, spec, orders, *flags, exit=None):
    """Each row's error code, or else its value. A built-in runs beside the plugin, and must score every row."""
    data = scorebox.write("orders.jsonl", [{"outputs": order} for order in orders])
    scorebox("run", data, "-s", spec, "-s", "non_empty", *flags, exit=exit)
    rows = scorebox.rows()
    assert [row["non_empty/value"] for row in rows] == [True] * len(orders)
    return [row.get("obey/error_code", row.get("obey/value")) for row in rows]


def test_each_misdeed_costs_only_its_row(scorebox, hostile):
    misdeeds = {
        "spin": "FUEL_EXHAUSTED",
        "hoard 300": "MEMORY_LIMIT",
        "sleep 86400": "TIMEOUT",
        "ramble 5000000": "OUTPUT_LIMIT",
        "exit": "TRAP",
        "crash": "TRAP",
        "claim": "SCORER_ERROR",
        "chat": "DENIED",
        "flood": True,
    }
    # The honest rows in front make the chunks large enough for a misdeed to share its instance with others.
    orders = ["behave"] * 200 + [order for misdeed in misdeeds for order in (misdeed, "behave")]
    expected = [misdeeds.get(order, True) for order in orders]
    for jobs in [1, 8]:
        assert obey(scorebox, hostile, orders, "--fuel", 200_000_000, "--jobs", jobs, exit=3) == expected


def test_the_default_limits_stop_a_loop(scorebox, hostile):
    stopped, scored = obey(scorebox, hostile, ["spin", "behave"], exit=3)
    assert stopped in ["FUEL_EXHAUSTED", "TIMEOUT"]
    assert scored is True


@pytest.mark.parametrize(
    ("order", "key", "too_low", "enough", "code"),
    [
        ("count 1000000", "fuel", 1_000_000, 100_000_000, "FUEL_EXHAUSTED"),
        ("hoard 300", "memory", "200MiB", "400MiB", "MEMORY_LIMIT"),
        ("sleep 60", "timeout", "30s", "2m", "TIMEOUT"),
        ("ramble 20000", "output", "10KiB", "30KiB", "OUTPUT_LIMIT"),
    ],
)
def test_an_error_names_the_setting_that_cures_it(scorebox, hostile, order, key, too_low, enough, code):
    def spec(value):
        return f"{hostile}(limits = {{ {key} = {value!r} }})"

    assert obey(scorebox, spec(too_low), [order], exit=3) == [code]
    message = scorebox.rows()[0]["obey/error_message"]
    assert f"limits = {{ {key} =" in message
    assert obey(scorebox, spec(enough), [order], exit=0) == [True]
    if key != "output":
        assert f"--{key}" in message
        assert obey(scorebox, hostile, [order], f"--{key}", enough, exit=0) == [True]


def test_a_scorer_that_always_loops_is_abandoned(scorebox, hostile):
    for jobs in [1, 8]:
        results = obey(scorebox, hostile, ["behave"] * 5 + ["spin"] * 3000, "--fuel", 1_000_000, "--jobs", jobs, exit=3)
        assert results == [True] * 5 + ["FUEL_EXHAUSTED"] * 20 + ["ABANDONED"] * 2980


def test_a_plugin_sees_no_variable_and_no_file(scorebox, hostile):
    scorebox.env["OPENAI_API_KEY"] = "sk-test-not-a-real-key"
    scorebox.write(".env", "FROM_FILE=1\n")
    orders = ["getenv OPENAI_API_KEY", "getenv FROM_FILE", "read .env", f"read {scorebox.folder}/.env", "write made"]
    assert obey(scorebox, hostile, orders, exit=0) == [False] * len(orders)
    assert not (scorebox.folder / "made").exists()


def test_what_a_plugin_prints_never_drives_the_terminal(scorebox, hostile):
    done = scorebox(
        "run", scorebox.write("rows.jsonl", [{"outputs": "crash"}, {"outputs": "flood"}]), "-s", hostile, exit=3
    )
    shown = done.stdout + done.stderr + scorebox("show", "--failed").stdout
    assert "last words" in shown
    assert "\x1b[2J" not in shown
    assert len(shown) < 20_000


def test_time_is_the_runs_start_and_randomness_follows_the_seed(scorebox, hostile):
    def draws(seed, jobs):
        return obey(scorebox, hostile, ["random"] * 100, "--seed", seed, "--jobs", jobs, exit=0)

    first = draws(1, 1)
    assert len(set(first)) == 100
    assert first == draws(1, 8) != draws(2, 1)
    before = int(time.time())
    [date] = obey(scorebox, hostile, ["date"], exit=0)
    assert before <= date <= time.time()


def test_it_runs_in_a_small_address_space(scorebox, hostile):
    """As under `ulimit -v`, with less than the 4 GiB that one memory usually reserves, and nothing compiled yet."""
    data = scorebox.write("rows.jsonl", [{"outputs": order} for order in ["hoard 100", "hoard 300", *["behave"] * 300]])
    done = subprocess.run(
        [BINARY, "run", data, "-s", f'{hostile}(isolation = "row")', "-s", "non_empty", "--jobs", "2"],
        cwd=scorebox.folder,
        env=scorebox.env | {"SCOREBOX_CACHE_DIR": str(scorebox.folder / "cache")},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 3, done.stderr
    rows = scorebox.rows()
    assert [row.get("obey/error_code") for row in rows] == [None, "MEMORY_LIMIT", *[None] * 300]
    assert all(row["non_empty/value"] for row in rows)


def test_a_cache_that_cannot_be_written_only_costs_time(scorebox, hostile):
    cache = scorebox.folder / "cache"
    scorebox.env["SCOREBOX_CACHE_DIR"] = str(cache)
    # Not even root can make a folder where a file is.
    cache.touch()
    assert obey(scorebox, hostile, ["behave"], exit=0) == [True]

    cache.unlink()
    obey(scorebox, hostile, ["behave"], exit=0)
    for path in [*cache.rglob("*"), cache]:
        path.chmod(0o500)
    # A compilation would now be refused, so this shows that the read-only entry is used.
    scorebox.env["SCOREBOX_COMPILE_TIMEOUT"] = "unreadable"
    assert obey(scorebox, hostile, ["behave"], exit=0) == [True]


def test_runs_may_race_for_a_cold_cache(scorebox, hostile):
    scorebox.env["SCOREBOX_CACHE_DIR"] = str(scorebox.folder / "cache")
    data = scorebox.write("rows.jsonl", [{"outputs": "behave"}])
    for run in [scorebox.start("run", data, "-s", hostile) for _ in range(4)]:
        _, errors = run.communicate()
        assert run.returncode == 0, errors
    assert {path.suffix for path in (scorebox.folder / "cache" / "compiled-v1").iterdir()} == {".cwasm"}


def test_a_file_that_is_no_plugin_is_refused_before_the_run(scorebox, hostile):
    scorebox.env["SCOREBOX_CACHE_DIR"] = str(scorebox.folder / "cache")
    scorebox("scorers", hostile)
    files = {
        "not a WebAssembly file": b"<html>Not found</html>",
        "core WebAssembly module": b"\0asm\x01\0\0\0",
        "does not export `scorebox:eval/setup@1`": b"\0asm\x0d\0\x01\0",
        "not a component that scorebox can run": b"\0asm\x0d\0\x01\0\x01\x02\xff\xff",
        "cut short": hostile.read_bytes()[:5000],
        ".cwasm": next((scorebox.folder / "cache").rglob("*.cwasm")).read_bytes(),
        "128 MiB": hostile.read_bytes().ljust((128 << 20) + 1, b"\0"),
    }
    data = scorebox.write("rows.jsonl", [{"outputs": "behave"}])
    for cause, content in files.items():
        message = scorebox("run", data, "-s", scorebox.write("bad.wasm", content), exit=2).stderr
        assert "bad.wasm" in message
        assert cause in message
    assert not list(scorebox.folder.glob(".scorebox/runs/*"))
