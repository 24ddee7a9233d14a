"""Scorers in a Python file."""

import uuid
from collections.abc import Iterator

import rows
from harness import FEW_ROWS, REFERENCE_SCORERS, ROOT, Bench, Timing, require, require_same, run_once
from peers import evals, importing
from report import Line, faster, sooner

EXAMPLE = ROOT / "examples" / "languages" / "python" / "scorer.py"
SPECS = [f'{EXAMPLE}#{name}_python(name="{name}")' for name in REFERENCE_SCORERS]


def measure(bench: Bench) -> Iterator[Line]:
    pool = rows.reference(bench)
    data, sample, few = (rows.write(bench, pool, count) for count in (200_000, 3000, FEW_ROWS))
    peer = bench.median(lambda: evals.evaluate(sample))
    require_same(run_once(sample, SPECS), peer)
    yield faster("The reference job", bench.run(data, SPECS), evals.NAME, peer, 5)

    def edit_and_run() -> Timing:
        name, script = f"edit_{uuid.uuid4().hex}", bench.folder / "edited.py"
        script.write_text(EXAMPLE.read_text().replace("token_overlap_python", name))
        timing = run_once(few, [str(script)])
        require(f"{name}/mean" in timing.metrics, "the run did not see the edit")
        return timing

    ours, waiting = bench.median(edit_and_run), bench.median(importing.import_mlflow)
    yield sooner(f"From an edit to the result, {few.rows} rows", ours, importing.NAME, waiting, 2)
