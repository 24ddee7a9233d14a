"""Packages that take long to import are imported once, and the interpreter's memory is kept."""

import json
from pathlib import Path

from conftest import ROOT, public_data
from python_support import run_file, values_of, wheel

SLOW = """
import ctypes, signal
TOTAL = sum(number % 7 for number in range(2_000_000)) + ctypes.sizeof(ctypes.c_long)
signal.signal(signal.SIGALRM, print)
signal.alarm(5)
"""
SOURCE = """
# /// script
# dependencies = ["boxslow"]
# ///
import datetime, os, random, time
started = time.perf_counter()
import boxslow
IMPORT_SECONDS = time.perf_counter() - started
LIMIT, NOW, CHANCE = os.environ.get("LIMIT"), datetime.datetime.now().isoformat(), random.random()
from scorebox import scorer
@scorer
def f(outputs):
    print("printing needs a stream that the image lacks")
    return str([boxslow.TOTAL, IMPORT_SECONDS < 0.01, LIMIT, os.path.exists("tables/a.txt") if outputs else None])
@scorer
def moment(): return f"{NOW} {CHANCE}"
"""


def test_an_image_holds_the_packages_and_nothing_of_the_file_or_the_run(scorebox):
    scorebox("build", ROOT / "examples/languages/python/scorer.py", "-o", "warm.wasm")
    wheel(scorebox.folder / "wheels", "boxslow", {"boxslow.py": SLOW})
    scorebox.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(scorebox.folder / "wheels")}
    total = sum(number % 7 for number in range(2_000_000)) + 4
    run_file(scorebox, SOURCE, [{"outputs": ""}])
    assert values_of(scorebox, "f") == [str([total, True, None, None])]
    first = values_of(scorebox, "moment")[0].split()

    scorebox.env["LIMIT"] = "5"
    edited = run_file(scorebox, SOURCE + "# An edit", [{"outputs": ""}], "--allow", "s.py:env=LIMIT", "--seed", "9")
    assert "Compiling" not in edited.stderr and values_of(scorebox, "f") == [str([total, True, "5", None])]
    assert not set(first) & set(values_of(scorebox, "moment")[0].split())

    scorebox.write("tables/a.txt", "")
    run_file(scorebox, SOURCE, [{"outputs": "look"}], "--allow", "s.py:env=LIMIT", "--allow", "s.py:read=tables")
    assert values_of(scorebox, "f") == [str([total, False, "5", True])]


def test_math_verify_runs_unpatched_in_the_sandbox(scorebox):
    data = public_data("math-answers/answers.jsonl")
    summary = scorebox.json("run", data, "-s", ROOT / "examples/math/math_scorer.py")
    expected = [json.loads(line)["tags"]["math_verify"] for line in Path(data).read_text().splitlines()]
    assert [str(value).lower() for value in values_of(scorebox, "is_correct")] == [str(tag).lower() for tag in expected]
    assert summary["confined"] == [] and len(expected) == 400
