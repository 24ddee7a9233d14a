"""Whether memory stays flat as an OTLP file grows, when every trace's spans are spread over all of it."""

import json
from collections.abc import Iterator

from harness import Bench, Dataset
from report import Line, figure, memory_growth, rate

SPEC = 'tool_sequence(tools=["look", "look", "look"])'
SPANS_A_TRACE = 4
SPANS_A_LINE = 500
MAX_GROWTH = 1.5


def span(trace: int, step: int) -> str:
    kind = "AGENT" if step == 0 else "TOOL"
    attributes = {"openinference.span.kind": kind, "input.value": f"question {trace}", "output.value": "word " * 320}
    fields = {
        "traceId": f"{trace + 1:032x}",
        "spanId": f"{step + 1:016x}",
        "parentSpanId": f"{min(step, 1):016x}",
        "name": "look",
        "startTimeUnixNano": str(10**18 + step),
        "endTimeUnixNano": str(10**18 + 9),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
    }
    return json.dumps(fields)


def write(bench: Bench, traces: int) -> Dataset:
    """Writes a line at a time, as a child's peak memory counts its parent's."""
    path = bench.folder / f"otlp-{traces}.jsonl"
    with path.open("w", encoding="utf-8") as file:
        for step in range(SPANS_A_TRACE):
            for first in range(0, traces, SPANS_A_LINE):
                spans = ",".join(span(trace, step) for trace in range(first, min(first + SPANS_A_LINE, traces)))
                file.write(f'{{"resourceSpans":[{{"scopeSpans":[{{"spans":[{spans}]}}]}}]}}\n')
    return Dataset(path, traces)


def size(data: Dataset) -> str:
    return f"{figure(data.path.stat().st_size / 1e6)} MB"


def measure(bench: Bench) -> Iterator[Line]:
    small, large = write(bench, bench.scaled(20_000)), write(bench, bench.scaled(80_000))
    few, many = bench.run(small, [SPEC]), bench.run(large, [SPEC])
    yield memory_growth(f"Peak memory, {size(large)} of OTLP", many, f"{size(small)} of OTLP", few, MAX_GROWTH)
    yield Line(f"`tool_sequence`, {many.rows:,} traces of {SPANS_A_TRACE} spans", rate(many))
