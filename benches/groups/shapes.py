"""The reference scorers on data unlike the reference job's."""

from collections.abc import Iterator
from functools import partial

import rows
from harness import Bench, require_same
from peers import fastest
from report import Line, faster


def measure(bench: Bench) -> Iterator[Line]:
    multilingual = rows.multilingual()
    shapes = {
        "Cyrillic, Chinese and emoji as `\\u` escapes": rows.write(bench, multilingual, 50_000, escaped=True),
        "The same as UTF-8": rows.write(bench, multilingual, 50_000),
        "100 KB answers": rows.write(bench, rows.made_up(14_000, count=50), 1000),
        "Answers of about three words": rows.write(bench, rows.short(), 300_000),
    }
    for work, data in shapes.items():
        ours = bench.run(data)
        peers = {name: bench.median(partial(peer, data)) for name, peer in fastest.PEERS.items()}
        for peer in peers.values():
            require_same(ours, peer)
        best = min(peers, key=lambda name: peers[name].seconds)
        yield faster(work, ours, best.partition(",")[0], peers[best], 2)
