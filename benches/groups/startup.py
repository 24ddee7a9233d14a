"""A small run, from the start of the process to its exit."""

import os
import tempfile
from collections.abc import Iterator

import rows
from harness import FEW_ROWS, Bench, Timing, require_same, run_once
from peers import importing, plain
from report import Line, sooner


def measure(bench: Bench) -> Iterator[Line]:
    data = rows.write(bench, rows.reference(bench), FEW_ROWS)

    def first_use() -> Timing:
        os.environ["SCOREBOX_CACHE_DIR"] = tempfile.mkdtemp(dir=bench.folder)
        return run_once(data)

    peer = bench.median(importing.import_mlflow)
    cold, warm = bench.median(first_use), bench.run(data)
    for work, ours, target in [("Built-in checks", warm, 50), ("The same on first use, with an empty cache", cold, 1)]:
        require_same(ours, plain.loop(data))
        yield sooner(work, ours, importing.NAME, peer, target)
