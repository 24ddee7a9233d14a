"""The reference job through `scorebox.evaluate()`. The call is timed, and the import is not."""

import importlib
import os
import sys
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow
import rows
from harness import FEW_ROWS, REFERENCE_SCORERS, Bench, Timing, cores, newest_wheel, require_same, timed
from peers import plain
from report import Line, faster


def import_scorebox(bench: Bench) -> Any:
    """The package in the folder `SCOREBOX_PYTHON_PACKAGE`, or else the newest wheel."""
    folder = os.environ.get("SCOREBOX_PYTHON_PACKAGE")
    if folder is None:
        folder = str(bench.folder / "wheel")
        with zipfile.ZipFile(newest_wheel()) as wheel:
            wheel.extractall(folder)
    sys.path.insert(0, folder)
    return importlib.import_module("scorebox")


def exact_match(outputs: str, expected_response: str) -> bool:
    return plain.exact_match(outputs, expected_response)


def token_overlap(outputs: str, expected_response: str) -> float:
    return plain.token_overlap(outputs, expected_response)


def measure(bench: Bench) -> Iterator[Line]:
    scorebox, pool = import_scorebox(bench), rows.reference(bench)

    def evaluate(data: object, count: int, scorers: Sequence[object] = REFERENCE_SCORERS) -> Timing:
        return bench.median(
            lambda: timed(count, lambda: scorebox.evaluate(data=data, scorers=scorers, mlflow=False).metrics)
        )

    evaluate(pool[:1], 1)
    # The targets are for sustained rates, so the lines of few rows have none.
    for count, is_large in [(FEW_ROWS, False), (1_000_000, True)]:
        data, sample = rows.write(bench, pool, count), rows.write(bench, pool, min(count, 50_000))
        command, dicts = bench.run(data), rows.repeated(pool, data.rows)
        for work, source in [("A path", data.path), ("An Arrow table", pyarrow.Table.from_pylist(dicts))]:
            ours = evaluate(source, data.rows)
            require_same(ours, command)
            yield faster(work, ours, "`scorebox run`", command, 0.8 if is_large else None)
        ours, loop = evaluate(dicts, data.rows), bench.median(partial(plain.loop, sample))
        require_same(ours, command)
        require_same(evaluate(dicts[: sample.rows], sample.rows), loop)
        yield faster("A list of dicts", ours, "A bare loop on one core", loop, 2 if is_large else None)

    data = rows.write(bench, pool, 100_000)
    with cores(1):
        ours = evaluate(rows.repeated(pool, data.rows), data.rows, [exact_match, token_overlap])
    loop = bench.median(partial(plain.loop, data))
    require_same(ours, loop)
    yield faster("Your own functions on one core", ours, "A bare loop on one", loop)
