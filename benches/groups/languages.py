"""The scorers of `examples/languages`, one at a time."""

import os
from collections.abc import Iterator

import rows
from harness import (
    BINARY,
    FEW_ROWS,
    REFERENCE_SCORERS,
    ROOT,
    TOOLS,
    Bench,
    Dataset,
    cores,
    process,
    require_same,
    run_once,
)
from report import Line, figure

# Each language's folder, and enough rows to outweigh its start-up.
LANGUAGES = {
    "Rust": ("rust", 50_000),
    "C": ("c", 50_000),
    "Go": ("go", 15_000),
    "Python": ("python", 50_000),
    "TypeScript": ("ts", 20_000),
}


def measure(bench: Bench) -> Iterator[Line]:
    os.environ["CARGO_TARGET_DIR"] = str(TOOLS / "guest-target")
    pool = rows.reference(bench)
    few = rows.write(bench, pool, FEW_ROWS)

    def microseconds(data: Dataset, spec: str, built_in: str) -> float:
        """The time of each row after the first few, with its reading and storing."""
        require_same(run_once(few, [spec]), run_once(few, [built_in]))
        with cores(1):
            start_up, whole = bench.run(few, [spec]), bench.run(data, [spec])
        return (whole.seconds - start_up.seconds) / max(1, data.rows - few.rows) * 1e6

    many = rows.write(bench, pool, 100_000)
    built_ins = [microseconds(many, name, name) for name in REFERENCE_SCORERS]
    for language, (folder, count) in LANGUAGES.items():
        process(BINARY, "build", ROOT / "examples" / "languages" / folder, "-o", f"{folder}.wasm")
        data = rows.write(bench, pool, count)
        costs = [
            microseconds(data, f'{folder}.wasm#{name}_{folder}(name="{name}")', name) for name in REFERENCE_SCORERS
        ]
        ratio = f"{figure(sum(costs) / sum(built_ins))}x the time"
        yield Line(language, listed(costs), "Built-ins", listed(built_ins), ratio)


def listed(costs: list[float]) -> str:
    return f"{' + '.join(map(figure, costs))} µs"
