"""Scorers in a Python file."""

import sys
import uuid
from collections.abc import Iterator
from dataclasses import replace

import rows
from harness import (
    FEW_ROWS,
    REFERENCE_SCORERS,
    ROOT,
    Bench,
    Dataset,
    Timing,
    cores,
    process,
    require,
    require_same,
    run_once,
)
from peers import importing, plain
from report import Line, faster, sooner

EXAMPLE = ROOT / "examples" / "languages" / "python" / "scorer.py"
SPECS = [f'{EXAMPLE}#{name}_python(name="{name}")' for name in REFERENCE_SCORERS]


def measure(bench: Bench) -> Iterator[Line]:
    pool = rows.reference(bench)
    data, few = rows.write(bench, pool, 200_000), rows.write(bench, pool, FEW_ROWS)
    sandboxed = bench.run(data, SPECS)

    native = bench.folder / "native.py"
    native.write_text(f"import ssl\n{EXAMPLE.read_text()}")
    confined = bench.run(data, [spec.replace(str(EXAMPLE), str(native)) for spec in SPECS])
    require(len(confined.json["confined"]) == len(SPECS), "the scorers did not run confined")
    loop = bench.median(lambda: plain.loop(data))
    for level, ours in [("Sandboxed", sandboxed), ("Confined", confined)]:
        require_same(ours, loop)
        yield faster(f"{level} on all cores", ours, "A bare loop on one", loop, 1.2)
    with cores(1):
        yield faster("Sandboxed on one core", bench.run(data, SPECS), "A bare loop on one", loop)

    def edit_and_run() -> Timing:
        name, script = f"edit_{uuid.uuid4().hex}", bench.folder / "edited.py"
        script.write_text(EXAMPLE.read_text().replace("token_overlap_python", name))
        timing = run_once(few, [str(script)])
        require(f"{name}/mean" in timing.metrics, "the run did not see the edit")
        return timing

    ours, waiting = bench.median(edit_and_run), bench.median(importing.import_mlflow)
    yield sooner(f"From an edit to the result, {few.rows} rows", ours, importing.NAME, waiting, 2)

    if bench.data and (answers := bench.data.resolve().parent / "math-answers" / "answers.jsonl").exists():
        yield with_math_verify(bench, Dataset(answers, len(answers.read_text().splitlines())))


def with_math_verify(bench: Bench, answers: Dataset) -> Line:
    """Both are timed as whole processes, imports included."""
    ours = bench.run(answers, [str(ROOT / "examples" / "math" / "math_scorer.py")])
    packages = bench.folder / "math-verify"
    process(sys.executable, "-m", "pip", "install", "--quiet", "--target", packages, "math-verify==0.9.0")
    peer = ROOT / "benches" / "peers" / "math_loop.py"
    native = bench.median(lambda: process(sys.executable, "-S", peer, packages, answers.path, rows=answers.rows))
    require_same(ours, replace(native, metrics=native.json))
    return sooner(f"math-verify in the sandbox, {answers.rows} answers", ours, "Natively, on one core", native, 1)
