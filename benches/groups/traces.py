"""A scorer that asks which tools an agent called."""

from collections.abc import Iterator
from statistics import fmean

import mlflow
import rows
from harness import Bench, Metrics, cores, require_same, run_once, timed
from mlflow.entities import SpanType, Trace
from report import Line, faster

SPEC = 'tool_sequence(tools=["tool_a"], mode="includes")'


def calls_the_tool(line: str) -> bool:
    return any(span.name == "tool_a" for span in Trace.from_json(line).search_spans(span_type=SpanType.TOOL))


def measure(bench: Bench) -> Iterator[Line]:
    pool = rows.traces(spans=50)
    data, sample = rows.write(bench, pool, 10_000), rows.write(bench, pool, 1000)

    def search() -> Metrics:
        with sample.path.open(encoding="utf-8") as lines:
            return {"tool_sequence/mean": fmean(map(calls_the_tool, lines))}

    with cores(1):
        ours, peer = bench.run(data, [SPEC]), bench.median(lambda: timed(sample.rows, search))
    require_same(run_once(sample, [SPEC]), peer)
    name = f"MLflow {mlflow.__version__}"
    yield faster("`tool_sequence`, 50 spans a trace", ours, name, peer, 10)
