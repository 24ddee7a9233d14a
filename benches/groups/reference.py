"""`exact_match` and `token_overlap` on rows like GSM8K's."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import rows
from harness import BINARY, Bench, cores, process, require_same
from peers import fastest
from report import Line, faster

NATIVE = BINARY.with_name("native-bench")


def measure(bench: Bench) -> Iterator[Line]:
    data = rows.write(bench, rows.reference(bench), 200_000)
    ours = bench.run(data)
    for name, work in fastest.PEERS.items():
        peer = bench.median(partial(work, data))
        require_same(ours, peer)
        yield faster("All cores", ours, name, peer, 3)

    native = bench.median(lambda: process(NATIVE, data.path, bench.store, rows=data.rows))
    require_same(ours, replace(native, metrics=native.json["metrics"]))
    yield faster("All cores", ours, "Native scorers", native)

    with cores(1):
        on_one = bench.run(data)
    with cores(2):
        on_two = bench.run(data)
    require_same(on_two, on_one)
    yield faster("Two cores", on_two, "One core", on_one, 1.8)
