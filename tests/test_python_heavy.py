"""Packages that take long to import are imported once, and the interpreter's memory is kept."""

from conftest import ROOT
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
    # A reference, the same in another form, and something else.
    forms = [
        (r"\frac{3}{4}", "0.75", "0.7"),
        (r"\frac{2}{6}", r"\dfrac13", r"\frac{1}{6}"),
        ("x^2+4x+4", "(x+2)^2", "(x-2)^2"),
        (r"2\sqrt{2}", r"\sqrt{8}", r"\sqrt{6}"),
        (r"5\pi", r"\pi \cdot 5", "15"),
        ("1200", "1,200", "120"),
        (r"\{1,2,3\}", r"\{3,2,1\}", r"\{1,2\}"),
        (r"[0,\infty)", r"\left[0, \infty\right)", r"(0,\infty)"),
        (r"\begin{pmatrix}1\\2\end{pmatrix}", r"\begin{bmatrix}1\\2\end{bmatrix}", r"\begin{pmatrix}2\\1\end{pmatrix}"),
    ]
    rows = [
        {"outputs": rf"After 2 steps, it is $\boxed{{{answer}}}$.", "expected_response": reference}
        for reference, *answers in forms
        for answer in answers
    ]
    summary = scorebox.json("run", scorebox.write("rows.jsonl", rows), "-s", ROOT / "examples/math/math_scorer.py")
    assert values_of(scorebox, "is_correct") == [True, False] * len(forms)
    assert summary["confined"] == []
