"""`compare` and `show --failed` on large runs."""

import math
from collections.abc import Iterator
from dataclasses import replace

import rows
from harness import BINARY, REFERENCE_SCORERS, Bench, process, require, run_once
from report import Line, sooner


def measure(bench: Bench) -> Iterator[Line]:
    pool = rows.reference(bench)
    improved = [
        row if index % 10 else row | {"outputs": row["expectations"]["expected_response"]}
        for index, row in enumerate(pool)
    ]
    run_once(rows.write(bench, pool, 1))
    runs = []
    for name, answers in [("base", pool), ("candidate", improved)]:
        data = rows.write(bench, answers, 1_000_000, ids=True)
        runs.append(run_once(data, REFERENCE_SCORERS, "--name", name))
        data.path.unlink()
    base, candidate = runs
    peer = min(runs, key=lambda run: run.seconds)
    # `median` empties the store of its bench, so it gets another.
    reading = replace(bench, folder=bench.folder / "reading")

    compared = reading.median(lambda: process(BINARY, "compare", "base", "candidate", "--json"))
    change = candidate.metrics["token_overlap/mean"] - base.metrics["token_overlap/mean"]
    require(compared.json["paired"] == base.rows, "some rows were not paired")
    require(math.isclose(compared.json["feedback"]["token_overlap"]["delta"], change), "the change is not the runs'")
    yield sooner(f"`compare`, two runs of {base.rows:,} rows", compared, "The faster of the runs", peer, 1)

    shown = reading.median(lambda: process(BINARY, "show", "base", "--failed"))
    require("exact_match" in shown.printed, "no failed row was shown")
    yield sooner(f"`show --failed`, {base.rows:,} rows", shown, "The faster of the runs", peer, 1)
